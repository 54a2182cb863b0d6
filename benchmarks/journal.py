"""What sealing costs batch ingest, and verifying a long journal, on PostgreSQL.

python -m tests.support.services python -m benchmarks.journal [ENTRIES]
"""

import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.utils import timezone

from lineage_app.accounts.actions.tokens import add_token
from lineage_app.accounts.actions.users import add_user
from lineage_app.accounts.models import User
from lineage_app.core.database.bulk import insert_rows
from lineage_app.core.work.wakeups import PAUSE_SECONDS
from lineage_app.ingest.models import EVENT
from lineage_app.journal import actions as journal
from lineage_app.journal.drafts import Draft
from lineage_app.journal.models import Entry, Payload, Unsealed
from lineage_app.journal.sealing.actions import seal_entries, seal_pending, sign_checkpoint
from lineage_app.journal.sealing.tree import sealed_size

ROUNDS, BATCHES_A_ROUND, BATCH_EVENTS, COLUMNS = 8, 6, 500, 24
_numbers = count()


def _template() -> bytes:
    """About 5 kB, with its schema and column lineage."""
    names, source = [f"column_{each}" for each in range(COLUMNS)], {"namespace": "warehouse", "name": "source"}
    schema = {"fields": [{"name": name, "type": "DECIMAL(18,2)"} for name in names]}
    lineage = {"fields": {name: {"inputFields": [source | {"field": name}]} for name in names}}
    output = {"namespace": "warehouse", "name": "table", "facets": {"schema": schema, "columnLineage": lineage}}
    heading = {"eventType": "COMPLETE", "eventTime": "2026-10-01T04:00:00Z", "run": {"runId": "run-%d"}}
    ports = {"inputs": [source | {"facets": {"schema": schema}}], "outputs": [output]}
    return json.dumps(heading | {"job": {"namespace": "bank", "name": "job"}} | ports).encode()


TEMPLATE = _template()


class Round(NamedTuple):
    seconds: float
    # Each with its PostgreSQL backend's.
    writer_cpu: float
    sealer_cpu: float = 0
    most_waiting: int = 0
    catching_up: float = 0


def cpu_seconds() -> float:
    """Of this process and the backend that serves it, which is on the same machine."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        [backend] = cursor.fetchone()
    user, system = Path(f"/proc/{backend}/stat").read_text().rpartition(")")[2].split()[11:13]
    return time.process_time() + (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def ingest(client: Client) -> Round:
    bodies = [
        b"[%s]" % b",".join(TEMPLATE % next(_numbers) for _ in range(BATCH_EVENTS)) for _ in range(BATCHES_A_ROUND)
    ]
    cpu, started, waiting = cpu_seconds(), time.perf_counter(), []
    for body in bodies:
        assert client.post("/api/v1/lineage/batch", body, "application/json").status_code == 204
        waiting.append(Unsealed.objects.count())
    return Round(time.perf_counter() - started, cpu_seconds() - cpu, most_waiting=max(waiting))


def seal_when_woken(woken: Event, stopped: Event, spent: "Synchronized[float]") -> None:
    """As the ingest worker does, in a process of its own."""
    before = cpu_seconds()
    while woken.wait() and not stopped.is_set():
        woken.clear()
        seal_pending()
        spent.value = cpu_seconds() - before
        time.sleep(PAUSE_SECONDS)


@contextmanager
def sealer() -> Iterator["Synchronized[float]"]:
    """Gives the CPU time that it has spent so far."""
    forked = multiprocessing.get_context("fork")
    woken, stopped, spent = forked.Event(), forked.Event(), forked.Value("d", 0)
    connection.close()
    connection.close_pool()  # they must not be shared
    process = forked.Process(target=seal_when_woken, args=(woken, stopped, spent), daemon=True)
    process.start()
    with mock.patch.object(journal, "wake_after_commit", side_effect=lambda task: connection.on_commit(woken.set)):
        yield spent
    stopped.set()
    woken.set()
    process.join()


def with_sealing(client: Client, spent: "Synchronized[float]") -> Round:
    before, measured, ended = spent.value, ingest(client), time.perf_counter()
    while Unsealed.objects.exists():
        assert multiprocessing.active_children(), "The sealer has died."
        time.sleep(0.005)
    catching_up = time.perf_counter() - ended
    time.sleep(0.2)  # for the sealer to note its time
    return measured._replace(sealer_cpu=spent.value - before, catching_up=catching_up)


def without_sealing(client: Client) -> Round:
    with mock.patch.object(journal, "QUEUES", []), mock.patch.object(journal, "wake_after_commit"):
        return ingest(client)


def measure_ingest() -> None:
    engineer = add_user("pipeline", roles=["engineer"], password="a benchmark's passphrase", actor=None)
    client = Client(headers={"Authorization": f"Bearer {add_token(engineer, actor=None)}", "Host": "localhost"})
    bare, sealed = [], []
    with sealer() as spent:
        with_sealing(client, spent)  # warms both processes
        for number in range(2 * ROUNDS):
            if number % 4 in (0, 3):  # each goes first as often, since the tables grow
                bare.append(without_sealing(client))
            else:
                sealed.append(with_sealing(client, spent))
    ratios = sorted(one.seconds / other.seconds for one, other in zip(sealed, bare, strict=True))
    events, bare_cpu = BATCHES_A_ROUND * BATCH_EVENTS, sum(each.writer_cpu for each in bare)
    rates = [events / statistics.median(each.seconds for each in rounds) for rounds in (bare, sealed)]
    print(f"events of {len(TEMPLATE):,} bytes: {rates[0]:,.0f} a second without sealing, {rates[1]:,.0f} with it")
    print(
        f"time with sealing: {statistics.median(ratios):.3f}× (from {ratios[0]:.2f} to {ratios[-1]:.2f}); target 1.1×"
    )
    print(f"the writer's CPU time without sealing: {1e6 * bare_cpu / events / ROUNDS:.0f} µs an event")
    print(f"the writer's CPU time with it: {sum(each.writer_cpu for each in sealed) / bare_cpu:.3f}×")
    print(f"the sealer's CPU time: {sum(each.sealer_cpu for each in sealed) / bare_cpu:.3f}× the writer's")
    print(f"at most {max(each.most_waiting for each in sealed):,} entries waited, and the last was sealed", end=" ")
    print(f"{max(each.catching_up for each in sealed):.2f} s after the last batch at most", flush=True)
    insert_rows(Unsealed, ["entry_id"], list(Entry.objects.filter(seal=None, unsealed=None).values_list("pk")))


def grow_to(size: int) -> None:
    """The rows that ingest would write, loaded in bulk. The sealer is the real one."""
    seal_entries()
    sender = User.objects.get().pk
    while (missing := size - sealed_size()) > 0:
        first, now = Entry.objects.latest("pk").pk + 1, timezone.now().isoformat()
        ids = list(range(first, first + min(missing, 5000)))
        drafts = {pk: Draft.of(EVENT, TEMPLATE % next(_numbers), identity=b"%d" % pk) for pk in ids}
        columns = ["id", "kind", "identity", "payload_sha256", "actor_id", "received_at", "secrets_masked"]
        rows = ((pk, EVENT, each.identity, each.payload_sha256, sender, now, False) for pk, each in drafts.items())
        insert_rows(Entry, columns, rows)
        insert_rows(Payload, ["entry_id", "compressed"], ((pk, each.compressed) for pk, each in drafts.items()))
        insert_rows(Unsealed, ["entry_id"], zip(ids))
        seal_entries()
        sign_checkpoint()
    connection.cursor().execute("ANALYZE")  # as autovacuum would have, over the years


def measure_verify(size: int) -> None:
    grow_to(size)
    # GNU time is not everywhere. A small parent gives a peak that is the command's own, and not this process's.
    report = "r = resource.getrusage(resource.RUSAGE_CHILDREN); print(r.ru_utime + r.ru_stime, r.ru_maxrss)"
    parent = f"import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); {report}"
    command, started = (
        [sys.executable, "-c", parent, Path(sys.executable).with_name("tieout"), "verify"],
        time.perf_counter(),
    )
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds, (cpu, peak_kb) = time.perf_counter() - started, map(float, output.split()[-2:])
    assert f"every checkpoint: {sealed_size():,}\n" in output, output
    print(
        f"verifying {sealed_size():,} entries: {seconds:.1f} s, {cpu:.1f} s of CPU, {peak_kb / 1024:.0f} MB", flush=True
    )


def main(size: int) -> None:
    if connection.vendor != "postgresql":
        sys.exit(f"This benchmark needs a throwaway PostgreSQL: {str(__doc__).splitlines()[-1]}")
    call_command("migrate", verbosity=0)
    measure_ingest()
    for each in (size // 10, size):
        measure_verify(each)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
