"""Defines the limits of a query, and the errors with which one can fail."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    seconds: int = 900
    memory_mb: int = 1024
    disk_mb: int = 50 * 1024
    threads: int = 2


class QueryFailed(Exception):
    """The backend refused a statement. The message may quote the data."""


class LimitReached(QueryFailed):
    """The statement was stopped at a limit of time or memory."""
