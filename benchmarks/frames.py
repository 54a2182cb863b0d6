"""What the decorator for frames adds to a call, beside writing those frames as Parquet and hashing the files.

Usage: python -m benchmarks.frames [ROWS]
"""

import hashlib
import logging
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy
import pandas
import polars

from benchmarks.harness import timed
from tieout_client import Client
from tieout_client.emit.outbox import close_outboxes

KINDS = [f"kind {n}" for n in range(40)]


def frames_of(rows: int) -> list[pandas.DataFrame]:
    """Returns a step's two inputs and its output."""
    random = numpy.random.default_rng(1)
    loans = pandas.DataFrame(
        {
            "id": numpy.arange(rows),
            "account": pandas.Series(random.integers(0, 10**9, rows)).astype(str),
            "kind": pandas.Series(KINDS).take(random.integers(0, len(KINDS), rows)).array,
            "booked_at": pandas.to_datetime(random.integers(1_700_000_000, 1_790_000_000, rows), unit="s"),
            "balance": random.integers(0, 10**8, rows) / 100,
        }
    )
    weights = pandas.DataFrame({"kind": KINDS, "weight": random.random(len(KINDS))})
    return [loans, weights, loans.merge(weights).groupby("kind", as_index=False).balance.sum()]


def write_and_hash(frames: list[Any], folder: Path) -> None:
    """As a pipeline would by hand, with its library's own writer."""
    for frame in frames:
        path = Path(tempfile.mktemp(dir=folder))
        frame.to_parquet(path) if isinstance(frame, pandas.DataFrame) else frame.write_parquet(path)
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")


def compare(frames: list[Any], rounds: int) -> tuple[float, float]:
    """Returns the median seconds of a decorated call that does no work, and of the bare writes."""
    with tempfile.TemporaryDirectory() as folder:
        client, results = Client(url="", spool=Path(folder, "spool")), iter(frames[-1:] * (rounds + 1))

        @client.frames("benchmark", rule="SELECT kind, sum(balance) AS balance FROM loans GROUP BY kind")
        def report(loans: Any, weights: Any, reporting_date: str) -> Any:
            return next(results)

        pairs = [
            (
                timed(lambda: report(*frames[:2], "2026-09-30"))[1],
                timed(lambda: write_and_hash(frames, Path(folder)))[1],
            )
            for _ in range(rounds + 1)
        ]
        close_outboxes()
    decorated, bare = zip(*pairs[1:], strict=True)
    return statistics.median(decorated), statistics.median(bare)


def main(largest: int = 2_000_000) -> None:
    logging.getLogger("tieout_client").setLevel(logging.ERROR)
    for rows, rounds in ((100, 100), (20_000, 20), (largest, 5)):
        frames = frames_of(rows)
        for library, held in (("pandas", frames), ("Polars", list(map(polars.from_pandas, frames)))):
            decorated, bare = compare(held, rounds)
            times = f"{decorated * 1000:,.1f} ms, and {bare * 1000:,.1f} ms to write and hash"
            print(f"{library}, {rows:,} rows: {times}: {decorated / bare:.2f}× (target 1)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
