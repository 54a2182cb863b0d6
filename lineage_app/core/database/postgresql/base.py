"""Django's PostgreSQL backend, with a pool that recovers at once from a restart of the server."""

import atexit
import select
from typing import Any

import psycopg
from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> psycopg.Connection[Any]:
        # The pool's own check costs every request a round trip, and waits ever longer between dead connections.
        while _has_hung_up(connection := super().get_new_connection(conn_params)) and self.pool:
            connection.close()
            self.pool.putconn(connection)
        return connection  # type: ignore[no-any-return]


def _has_hung_up(idle: psycopg.Connection[Any]) -> bool:
    """Returns whether the server has closed an idle connection, which is the only time that it writes to one."""
    incoming = select.poll()
    incoming.register(idle, select.POLLIN)
    return bool(incoming.poll(0))


@atexit.register
def _close_pools() -> None:
    """Closes the pools at exit, while their threads can still be stopped."""
    for pool in DatabaseWrapper._connection_pools.values():  # type: ignore[attr-defined]
        pool.close(timeout=1)
