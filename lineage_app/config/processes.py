"""The command lines of the web server, the workers and the scheduler."""

import logging
import os
import socket
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from django.conf import settings
from django.core.management import CommandError, CommandParser

from lineage_app.config.operations.load_limits import THREADS
from lineage_app.core.database.schema_check import describe_database, require_migrated
from tieout_engine.versions import RELEASE

QUEUES = ("ingest", "seal", "replay")
REPLAYS_AT_ONCE = 2
FINISHING_SECONDS = 8
# -P: a folder in the working directory must not shadow an installed package.
_PYTHON = (sys.executable, "-P", "-m")
_CELERY = (*_PYTHON, "celery", "--quiet", "--app=lineage_app.config.background")
SCHEDULER_COMMAND = [*_CELERY, "beat", "--scheduler=celery.beat:Scheduler"]

logger = logging.getLogger("tieout.start")


def add_address_arguments(parser: CommandParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8000, help="the port to listen on (default: %(default)s)")


def web_command(host: str, port: int, processes: int = 1) -> list[str]:
    return [
        *(*_PYTHON, "granian", "--interface=wsgi", "--no-ws", "--log-level=error"),
        *(f"--host={_free_address(host, port)}", f"--port={port}", f"--workers={processes}"),
        *(f"--blocking-threads={THREADS}", f"--workers-kill-timeout={FINISHING_SECONDS}"),
        "lineage_app.config.wsgi:application",
    ]


def worker_command(queues: Sequence[str], at_once: int = REPLAYS_AT_ONCE) -> list[str]:
    # One more thread, for notices.
    pool = ["--pool=threads", f"--concurrency={at_once + 1}"] if "replay" in queues else ["--pool=solo"]
    alone = ("--without-gossip", "--without-mingle", "--without-heartbeat")
    return [*_CELERY, "worker", *alone, *pool, f"--queues={','.join(queues)}", f"--hostname={queues[0]}@%h"]


def check_heartbeat_file() -> None:
    folder = Path(settings.TIEOUT_PULSE_FILE).parent
    if settings.TIEOUT_PULSE_FILE and not os.access(folder, os.W_OK):
        raise CommandError(f"TIEOUT_PULSE_FILE: {folder} is not a folder that can be written to.")


def exec_process(what: str, command: list[str]) -> NoReturn:
    """Replaces this process with the command, so that a signal reaches the server itself."""
    require_migrated()
    check_heartbeat_file()
    broker = "a folder" if settings.CELERY_BROKER_URL.startswith("filesystem") else "Redis"
    logger.info("Tieout %s starts %s, with %s and %s.", RELEASE, what, describe_database(), broker)
    os.execv(command[0], command)


def _free_address(host: str, port: int) -> str:
    """Returns the address to listen on, or raises CommandError. Granian would share a port that is in use."""
    if not 0 < port < 65536:
        raise CommandError(f"--port must be between 1 and 65535, not {port}.")
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return str(probe.getsockname()[0])
    except OSError as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port.") from error
