"""Sends reads of the graph to a streaming replica, without ever serving stale data.

A request goes there only once the replica has replayed all that the primary had committed when the request began.
"""

import logging
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, InterfaceError, OperationalError, connection, connections
from django.http import HttpRequest, HttpResponseBase

REPLICA = "replica"
CATCH_UP_SECONDS = 0.05
COOLDOWN_SECONDS = 10
View = Callable[..., HttpResponseBase]

logger = logging.getLogger(__name__)
_is_on_replica: ContextVar[bool] = ContextVar("is_on_replica", default=False)
_cooldown_until = 0.0


class Router:
    def db_for_read(self, model: object, **hints: Any) -> str:
        return REPLICA if _is_on_replica.get() and not connection.in_atomic_block else DEFAULT_DB_ALIAS

    def db_for_write(self, model: object, **hints: Any) -> str:
        _is_on_replica.set(False)  # the rest of the request has to see this write
        return DEFAULT_DB_ALIAS

    def allow_relation(self, first: object, second: object, **hints: Any) -> bool:
        return True

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool:
        return db == DEFAULT_DB_ALIAS


def on_replica(view: View) -> View:
    """Runs a read-only view's GET on the replica. If that is behind or fails, the primary answers."""

    @wraps(view)
    def routed(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method != "GET" or REPLICA not in settings.DATABASES or time.monotonic() < _cooldown_until:
            return view(request, *args, **kwargs)
        committed, token = _primary_lsn(), _is_on_replica.set(True)
        try:
            if _has_replayed(committed):
                return view(request, *args, **kwargs)
        except (OperationalError, InterfaceError) as error:
            _start_cooldown(error)
        finally:
            _is_on_replica.reset(token)
        return view(request, *args, **kwargs)

    return routed


def _primary_lsn() -> str:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_current_wal_flush_lsn()::text")
        return str(cursor.fetchone()[0])


def _has_replayed(position: str) -> bool:
    with connections[REPLICA].cursor() as cursor:
        deadline = time.monotonic() + CATCH_UP_SECONDS
        while time.monotonic() < deadline:
            cursor.execute("SELECT pg_is_in_recovery() AND pg_last_wal_replay_lsn() >= %s::pg_lsn", [position])
            if cursor.fetchone()[0]:
                return True
            time.sleep(CATCH_UP_SECONDS / 10)
    return False


def _start_cooldown(error: Exception) -> None:
    global _cooldown_until
    _cooldown_until = time.monotonic() + COOLDOWN_SECONDS
    logger.warning("The replica failed, so the primary answers for %d seconds: %s", COOLDOWN_SECONDS, error)
