"""What item tracking costs for each item and hop, and whether a long stream stays in flat memory."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import partial
from operator import itemgetter
from time import process_time
from zlib import crc32

from tieout_client.items import Options, Pipeline

ROWS, HOPS, ROUNDS = 50_000, 4, 9
Row = dict[str, object]
SETTINGS = {
    "Off": None,
    "Fast": Options.fast(),
    "Complete, redacted": Options.complete(redact_data=True),
    "Complete, no snapshots": Options.complete(capture_hop_snapshots=False),
    "Complete": Options.complete(),
}
# The child imports only the client, so that Django's memory cannot hide the pipeline's. Its peak comes from VmHWM,
# because ru_maxrss starts from the parent's.
STREAM = """
import itertools, sys
from pathlib import Path
from tieout_client.items import Options, Pipeline
rows, written = int(sys.argv[1]), itertools.count()
flow = Pipeline("stream", items=Options.fast(sample_every=int(sys.argv[2])), collect=False, item_sinks=[id])
flow.source("read", range(rows), key=str).map("negate", int.__neg__).sink("load", lambda _: next(written)).run()
assert next(written) == rows
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def posted(row: Row) -> bool:
    return row["status"] == "posted"


def convert(row: Row) -> Row:
    return {**row, "currency": "USD"}


def bare(rows: Iterable[Row], write: Callable[[Row], None]) -> None:
    read = (row for row in rows)
    kept = (row for row in read if posted(row))
    for row in (convert(row) for row in kept):
        write(row)


def piped(options: Options | None, rows: Iterable[Row], write: Callable[[Row], None], *, as_json: bool = False) -> None:
    sinks = [lambda record: json.dumps(record.as_json())] if as_json else []
    flow = Pipeline("benchmark", items=options, item_sinks=sinks, collect=False)
    flow.source("read", rows, key=itemgetter("id")).filter("posted", posted).map("usd", convert).sink(
        "load", write
    ).run()


def costs() -> None:
    rows: list[Row] = [{"id": f"E-{n}", "status": "posted", "cents": n, "currency": "EUR"} for n in range(ROWS)]
    unsampled = [row for row in rows if crc32(str(row["id"]).encode()) % Options.fast().sample_every]
    cases = {"Bare generators": (bare, rows)} | {name: (partial(piped, each), rows) for name, each in SETTINGS.items()}
    cases["Fast, unsampled items only"] = (partial(piped, Options.fast()), unsampled)
    for name in ("Complete, no snapshots", "Complete"):
        cases[f"{name}, as JSON"] = (partial(piped, SETTINGS[name], as_json=True), rows[: ROWS // 10])
    best = dict.fromkeys(cases, float("inf"))
    for _ in range(ROUNDS):  # in turns, so that a busy spell falls on every case alike
        for name, (work, given) in cases.items():
            written: list[Row] = []
            started = process_time()
            work(given, written.append)
            best[name] = min(best[name], (process_time() - started) / len(given) * 1e6)
            assert written == [convert(row) for row in given]
    for name, cost in best.items():
        ratio = cost / best["Bare generators"]
        print(f"{name:32} {cost:6.2f} µs an item {cost / HOPS:6.2f} µs a hop {ratio:6.1f}× bare")
    print(f"Tracking an unsampled item: {best['Fast, unsampled items only'] - best['Off']:.2f} µs (target 1)")


def memory() -> None:
    for every in (100, 1):
        for rows in (1_000_000, 10_000_000):
            peak = int(subprocess.check_output([sys.executable, "-c", STREAM, str(rows), str(every)]))
            print(f"{rows:>10,} items, one in {every} tracked: peak RSS {peak / 1024:.1f} MB")


if __name__ == "__main__":
    costs()
    memory()
