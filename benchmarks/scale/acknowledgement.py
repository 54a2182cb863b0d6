"""Durable acknowledgement, beside bare DRF views on the same web server and database."""

import statistics
import sys
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

from benchmarks.scale.bank import Bank
from benchmarks.scale.load import in_batches, post_all
from benchmarks.scale.workload import Workload
from tests.support.services import background, eventually, free_port, is_listening

ROUNDS = 3
# What is sent in a round, by how many at once, to which of Tieout's routes and the bare one, and the target.
WAYS = {
    "single events": (2000, 8, "/api/v1/lineage", "/one", "a half"),
    "batches of 500": (6000, 2, "/api/v1/lineage/batch", "/batch", "a third"),
}


def measure_acknowledgement(bank: Bank, workload: Workload, first_day: int) -> None:
    bank.database.execute("CREATE TABLE bare_event (id bigserial PRIMARY KEY, sha256 bytea, content bytea)")
    bank.database.execute("ALTER TABLE bare_event ALTER content SET STORAGE EXTERNAL")  # it is faster uncompressed
    port, events = free_port(), workload.events(first_day, days=1000)
    conditions = {
        "with the workers elsewhere": bank.workers_paused,
        "with them building the graph on the same cores": nullcontext,
        "with Redis silent": bank.redis_paused,
    }
    server = [sys.executable, "-m", "granian", "--interface=wsgi", "--no-ws", "--blocking-threads=8", f"--port={port}"]
    with background(
        [*server, "views:application"],
        cwd=Path(__file__).with_name("bare"),
        env={"DATABASE_URL": bank.live.env["DATABASE_URL"]},
    ):
        eventually(lambda: is_listening(port), "the bare server")
        for name, (count, senders, ours, theirs, target) in WAYS.items():
            rates: dict[str, list[float]] = {name: [] for name in ("bare", *conditions)}
            for condition in [*conditions] * ROUNDS:
                some, before = list(islice(events, count)), bank.count("journal_entry")
                bodies = in_batches(some) if "batch" in ours else some
                bank.settle()
                rates["bare"].append(count / post_all(port, bank.token, theirs, bodies, senders=senders))
                with conditions[condition]():
                    rates[condition].append(count / post_all(bank.live.port, bank.token, ours, bodies, senders=senders))
                assert bank.count("journal_entry") >= before + count
            bare = statistics.median(rates["bare"])
            print(f"{name}: bare {bare:,.0f} events/s; target {target} of that")
            for condition in conditions:
                rate = statistics.median(rates[condition])
                print(f"  {condition}: {rate:,.0f}/s, {rate / bare:.2f}×", flush=True)
    bank.database.execute("DROP TABLE bare_event")
