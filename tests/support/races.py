"""Makes two transactions overlap in a chosen order, on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

from django.db import connection, transaction

from tests.support.services import eventually


def overlap(first, second):
    """Runs `first`, and commits it only once `second` waits for its locks. Returns or raises what `second` does."""

    def on_its_own_connection():
        try:
            return second()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        first()
        outcome = pool.submit(on_its_own_connection)
        eventually(lambda: outcome.done() or _is_anyone_waiting(), "the second transaction to wait", seconds=30)
        assert not outcome.done(), f"The second transaction did not wait for the first: {outcome.exception()}"
    return outcome.result()


def _is_anyone_waiting():
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
        return cursor.fetchone()
