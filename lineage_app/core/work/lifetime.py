"""A worker's heartbeat, and its request to stop."""

import threading
from pathlib import Path

from django.conf import settings

# Set on SIGTERM. A loop finishes the piece in hand, and leaves the rest to another worker.
stopping = threading.Event()


def heartbeat() -> None:
    if settings.TIEOUT_PULSE_FILE:
        Path(settings.TIEOUT_PULSE_FILE).touch()
