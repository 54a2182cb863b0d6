"""Tries generated pipelines on the engine, and exits 1 if any proof is false: `python -m tests.generated 20000`."""

import argparse
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context

from tests.generated.oracle import Amount, SourceRow, readings
from tests.generated.pipelines import PipelineKind, literal
from tests.generated.trials import Tally, pause_gc, tally_of, trials

BATCH = 25
SECONDS_BETWEEN_REPORTS = 10


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.generated", description=__doc__)
    parser.add_argument("count", nargs="?", type=positive, default=1000, help="how many pipelines (default: 1000)")
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="the first seed (default: 0)")
    parser.add_argument("--processes", type=positive, default=os.cpu_count(), help="default: one for each core")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one pipeline's SQL, rows, oracle and verdicts")
    options = parser.parse_args()
    if options.show is not None:
        return show(options.show)
    return run(range(options.first, options.first + options.count), options.processes)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it has to be 1 or more")
    return int(text)


def run(seeds: range, processes: int) -> int:
    tally, started = Tally(), time.monotonic()
    reported = started
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    with ProcessPoolExecutor(processes, get_context("spawn"), initializer=pause_gc) as pool:
        for batch in pool.map(tally_of, batches):
            tally.add(batch)
            print_reasons(batch.false)  # at once, since a long run may be stopped
            if time.monotonic() - reported > SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                done = f"{tally.kinds.total():,} of {len(seeds):,} in {reported - started:,.0f} s"
                print(f"{done}, {tally.false_proofs:,} false", file=sys.stderr)
    kinds = ", ".join(f"{tally.kinds[kind]:,} {kind}" for kind in PipelineKind)
    print(f"{len(seeds):,} pipelines in {time.monotonic() - started:,.0f} s: {kinds}")
    print(f"False proofs: {tally.false_proofs:,}")
    print_reasons(tally.false)
    print(f"Honest pipelines proven: {tally.honest_share:.1%}")
    print_reasons(tally.refused, 12)
    return int(tally.false_proofs > 0)


def print_reasons(seeds_by_reason: dict[str, list[int]], most: int | None = None) -> None:
    for reason, seeds in sorted(seeds_by_reason.items(), key=lambda each: -len(each[1]))[:most]:
        print(f"{len(seeds):7,}  {reason}  [seed {', '.join(map(str, seeds[:3]))}]")


def show(seed: int) -> int:
    [trial] = trials([seed])
    pipeline = trial.pipeline
    print(f"Seed {seed}, {pipeline.kind}, {pipeline.amount_type}: {', '.join(pipeline.steps)}")
    if len(pipeline.outcomes) > 1:
        print(f"A tie can fall in {len(pipeline.outcomes)} ways. The tables show the first.")
    sources = {name: [(r.id, r.k, r.amount.value) for r in rows] for name, rows in pipeline.sources.items()}
    for name, rows in (sources | {"rates": pipeline.rates}).items():
        print(f"\n{name}:", ", ".join(f"({', '.join(map(literal, row))})" for row in rows))
    for job in pipeline.jobs:
        print(f"\n{job.name}: {job.sql}")
        if job.doctored_sql:
            print(f"  really: {job.doctored_sql}")
        for row in pipeline.outcomes[0].get(job.name, []):
            print(f"  {row.id}, {literal(row.k)}, {literal(row.amount.value)} = {make_up(row.amount)}")
    for line in trial.lines:
        verdict = f"FALSE PROOF, {line.falsehood}" if line.falsehood else "not proven" if line.refusal else "proven"
        print(f"\nLine {line.id}, {line.proof.computed}: {verdict}. {line.proof.not_a_sum}")
        for name, each in {"cell": line.proof, **line.proof.hops, **line.proof.sources}.items():
            print(f"  {name}: {each.verdict.status} {each.verdict.reason} {each.verdict.detail}".rstrip())
        for (table, key), contribution in line.listed.items():
            print(f"  {table}[{key}] contributes {contribution}")
    return int(any(line.falsehood for line in trial.lines))


def make_up(amount: Amount) -> str:
    def term(part, weight):
        name = f"{part.table}[{part.key}]" if isinstance(part, SourceRow) else f"typed {literal(part.amount)}"
        return f"{name} × {literal(weight)}"

    ways = (" + ".join(sorted(term(*each) for each in weights.items())) for weights in islice(readings(amount), 6))
    return "  or  ".join(sorted(way or "no row" for way in ways))


if __name__ == "__main__":
    sys.exit(main())
