"""Measures what each fast path around Django saves, in CPU time per acknowledged event. One must save a fifth to stay.

On SQLite:      python -m benchmarks.fast_paths
On PostgreSQL:  python -m tests.support.services python -m benchmarks.fast_paths
"""

import io
import queue
import statistics
import time
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any
from unittest import mock

from django.core.management import call_command
from django.db import connection
from django.test import RequestFactory

from benchmarks.scale.workload import Workload
from lineage_app.accounts.actions.tokens import add_token
from lineage_app.accounts.actions.users import add_user
from lineage_app.accounts.models import Token
from lineage_app.config.wsgi import application
from lineage_app.ingest.models import Intake

ROUNDS, EVENTS_A_ROUND = 20, 100
AS_SHIPPED = "as shipped"


def token_by_the_orm(secret_sha256: str) -> Token:
    return Token.objects.select_related("user").get(secret_sha256=secret_sha256, revoked_at=None, user__is_active=True)


def fetch_by_djangos_cursor(sql: str, parameters: list[Any]) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        return list(cursor.execute(sql, parameters).fetchall())


VARIANTS: dict[str, Any] = {
    AS_SHIPPED: nullcontext(),
    "without the compiled token look-up": mock.patch(
        "lineage_app.accounts.authentication._usable_token", token_by_the_orm
    ),
    "without the prepared insert, which only PostgreSQL has": mock.patch(
        "lineage_app.journal.drafts.fetch_prepared", fetch_by_djangos_cursor
    ),
    "without the middleware shortcut": mock.patch("lineage_app.config.operations.shortcut.EVENT_ROUTES", ()),
}


def cpu_seconds() -> float:
    """Returns the CPU time of this process, plus that of the PostgreSQL backends that serve it."""
    if connection.vendor != "postgresql":
        return time.process_time()
    backends = fetch_by_djangos_cursor("SELECT pid FROM pg_stat_activity WHERE backend_type = %s", ["client backend"])
    nanoseconds = sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for (pid,) in backends)
    return time.process_time() + nanoseconds / 1e9


def cost_per_event(events: Iterator[bytes], token: str) -> float:
    """Posts one round of events to the WSGI application, and returns the CPU seconds that each took."""
    factory = RequestFactory(headers={"Authorization": f"Bearer {token}", "Host": "localhost"})
    requests = [
        factory.post("/api/v1/lineage", body, "application/json").environ | {"wsgi.input": io.BytesIO(body)}
        for body in islice(events, EVENTS_A_ROUND)
    ]
    before = cpu_seconds()
    for environ in requests:
        response: Any = application(environ, lambda *head: io.BytesIO().write)
        response.close()
    return (cpu_seconds() - before) / EVENTS_A_ROUND


def main() -> None:
    call_command("migrate", verbosity=0)
    engineer = add_user("pipeline", roles=["engineer"], password="a benchmark's passphrase", actor=None)
    token, events = add_token(engineer, actor=None), Workload(200_000).events(0, days=1000)
    costs: dict[str, list[float]] = {name: [] for name in VARIANTS}
    for number in range(ROUNDS):
        for name in reversed(VARIANTS) if number % 2 else VARIANTS:  # in both orders, since the tables grow
            with VARIANTS[name]:
                costs[name].append(cost_per_event(events, token))
    assert Intake.objects.count() == ROUNDS * len(VARIANTS) * EVENTS_A_ROUND, "every event has to be kept"
    shipped = costs.pop(AS_SHIPPED)
    print(f"{connection.vendor}, {AS_SHIPPED}: {1000 * statistics.median(shipped):.2f} ms of CPU an event")
    for name, rounds in costs.items():
        saved = statistics.median(1 - ours / theirs for ours, theirs in zip(shipped, rounds, strict=True))
        print(f"  {name}: {1000 * statistics.median(rounds):.2f} ms, so it saves {saved:.0%}")


if __name__ == "__main__":
    with mock.patch("lineage_app.core.work.wakeups._outbox", queue.SimpleQueue):  # there is no worker to wake
        main()
