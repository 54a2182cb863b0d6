"""python -m benchmarks.scale [--events N] [--peer PYTHON] [PART…]

It starts its own PostgreSQL, with fsync on, and Redis. Every answer is checked as well as timed.
"""

import argparse
import os
import shutil
import statistics
import sys

from benchmarks.harness import largest_process
from benchmarks.scale.acknowledgement import measure_acknowledgement
from benchmarks.scale.bank import Bank, bank
from benchmarks.scale.filed_line import file_a_line, measure_line
from benchmarks.scale.history import measure_age
from benchmarks.scale.peer import Peer
from benchmarks.scale.traces import measure_trace
from benchmarks.scale.workload import Workload
from tests.support import services

PARTS = ("ingest", "acknowledgement", "trace", "line", "age", "wide-trace", "revised-trace")
REPEAT_DAYS, ROUNDS, REVISIONS = 3, 3, 5


def measure_ingest(ours: Bank, workload: Workload, peer: Peer | None) -> None:
    repeats = [(1 + REPEAT_DAYS * number, REPEAT_DAYS) for number in range(ROUNDS)]
    for name, rounds, target in (("new structure", [(0, 1)], 3), ("repeat runs", repeats, 5)):
        rates = [
            (ours.take_in(workload.events(*days)), peer and peer.take_in(workload.events(*days))) for days in rounds
        ]
        rate, size = statistics.median(each for each, _ in rates), len(next(workload.events(0, 1)))
        print(f"events of {size:,} bytes into the graph, {name}: {rate:,.0f}/s", end="", flush=True)
        if peer:
            theirs = statistics.median(each for _, each in rates)
            print(f", {rate / theirs:.1f}× Data.Rentgen's {theirs:,.0f}/s; target {target}×", end="")
        print(flush=True)
    assert ours.count("graph_columnedge") == workload.edge_count


def main(parts: list[str], events: int, peer_python: str) -> None:
    if not (programs := services.postgresql_programs()) or not shutil.which("redis-server"):
        sys.exit("This benchmark needs PostgreSQL and Redis to be installed.")
    workload = Workload(200_000)
    with services.postgresql(programs, is_durable=True) as postgresql, services.redis() as redis:
        with bank(postgresql, redis) as ours:
            if "ingest" in parts:
                measure_ingest(ours, workload, Peer(peer_python, postgresql) if peer_python else None)
            else:
                ours.take_in(workload.events(0, 1))
            if "acknowledgement" in parts:
                measure_acknowledgement(ours, workload, first_day=20)
            if "trace" in parts:
                measure_trace(ours, workload, target=4)
            if "line" in parts:
                measure_line(ours, file_a_line(ours))
            print(f"the largest process, outside replay: {largest_process(ours.live)}; target 500 MB", flush=True)
        if "age" in parts:
            with bank(postgresql, redis) as young, bank(postgresql, f"{redis.rpartition('/')[0]}/1") as old:
                measure_age(young, old, workload, events)
        if "wide-trace" in parts:
            with bank(postgresql, redis) as ours:
                ours.take_in((workload := Workload(500_000)).events(0, 1))
                measure_trace(ours, workload, target=3)
                print(f"  the largest process: {largest_process(ours.live)}; target 500 MB", flush=True)
        if "revised-trace" in parts:
            with bank(postgresql, redis) as ours:
                for day in range(REVISIONS):
                    ours.take_in((workload := Workload(200_000, revision=day)).events(day, 1))
                print(f"with {REVISIONS} versions of every job,", end=" ")
                measure_trace(ours, workload, target=4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--events", type=int, default=1_000_000, help="the history at its longest")
    parser.add_argument("--peer", default=os.environ.get("RENTGEN_PYTHON", ""), help="a Python that has Data.Rentgen")
    asked = parser.parse_args()
    if unknown := set(asked.parts) - set(PARTS):
        parser.error(f"There is no part {min(unknown)}.")
    main(asked.parts or list(PARTS), asked.events, asked.peer)
