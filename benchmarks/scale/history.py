"""The same pages from two servers, one with ten times the history. They take turns, so that drift cancels out."""

import statistics
from functools import partial

from benchmarks.harness import largest_process, timed
from benchmarks.scale.bank import Bank
from benchmarks.scale.filed_line import file_a_line
from benchmarks.scale.traces import STARTS, trace_path
from benchmarks.scale.workload import JOBS, Workload

LISTS = ("/", "/runs", "/events", "/datasets", "/jobs", "/findings", "/search?q=t1234", "/api/v1/status")
TURNS = 31


def measure_age(young: Bank, old: Bank, workload: Workload, events: int) -> None:
    [line] = {_fill(young, workload, events // 10), _fill(old, workload, events)}
    trace = trace_path(workload, STARTS[0])
    paths = {"a trace": trace, "a trace as of a date": f"{trace}&as_of=2025-01-20", "a filed line": line}
    paths |= {"a job": "/jobs/100", "a dataset": "/datasets/1000", **{path: path for path in LISTS}}
    with young.connect(young.sign_in()) as first, old.connect(old.sign_in()) as second:
        for name, path in paths.items():
            turns = [[timed(partial(each.send, "GET", path))[1] for each in (first, second)] for _ in range(TURNS)]
            before, after = (1000 * statistics.median(times) for times in zip(*turns, strict=True))
            print(f"  {name}: {before:.1f} ms, then {after:.1f} ms: {after / before:.2f}×; target 1.2×")
    size = "SELECT pg_database_size(current_database())"
    each = (old.value(size) - young.value(size)) / (old.count("graph_run") - young.count("graph_run"))
    print(f"  the younger database is {young.value(size) / 1e6:,.0f} MB, and a repeat run adds {each:,.0f} bytes")
    print(f"  the largest process, outside replay: {largest_process(old.live)}; target 500 MB", flush=True)


def _fill(bank: Bank, workload: Workload, events: int) -> str:
    """Returns a filed line's page."""
    bank.take_in(workload.events(0, 1))
    line, day = file_a_line(bank), 1
    while (missing := events - bank.count("graph_run")) > 0:
        days = min(10, missing // len(JOBS) + 1)
        rate, day = bank.take_in(workload.events(day, days)), day + days
    print(f"{bank.count('graph_run'):,} events; the last went in at {rate:,.0f}/s", flush=True)
    bank.rest()
    return line
