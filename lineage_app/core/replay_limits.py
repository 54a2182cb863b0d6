"""Gives the limits of the engine's confined processes, from the settings."""

from django.conf import settings

from tieout_engine.backends.base import Limits


def limits() -> Limits:
    return Limits(seconds=settings.TIEOUT_REPLAY_SECONDS, memory_mb=settings.TIEOUT_REPLAY_MEMORY_MB)
