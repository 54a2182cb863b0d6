"""A 12-hop column trace over HTTP, beside a level-by-level walk of a bare table of integers."""

import statistics
from urllib.parse import urlencode

import msgspec

from benchmarks.harness import timed
from benchmarks.scale.bank import Bank
from benchmarks.scale.workload import COLUMNS, JOBS, LEVELS, Column, Workload

STARTS = [(table, 0) for table in JOBS[-5:]]


def trace_path(workload: Workload, start: Column) -> str:
    query = dict(zip(("namespace", "name", "field"), workload.name(start), strict=True))
    return f"/api/v1/trace?{urlencode(query)}&depth={LEVELS}"


def measure_trace(bank: Bank, workload: Workload, target: int) -> None:
    _load_bare_table(bank, workload)
    bank.rest()
    ours, bare = [], []
    with bank.connect() as connection:
        for start in STARTS:
            reply = msgspec.json.decode(connection.send("GET", trace_path(workload, start)))
            found = sorted((reply["columns"][source], reply["columns"][to]) for source, to, _ in reply["edges"])
            assert found == sorted((workload.name(a), workload.name(b)) for a, b in workload.edges_behind(start))
            assert _bare_walk(bank, start) == len(reply["columns"])
        for start in STARTS * 5:
            bare.append(timed(lambda start=start: _bare_walk(bank, start))[1])
            ours.append(timed(lambda start=start: connection.send("GET", trace_path(workload, start)))[1])
    bank.database.execute("DROP TABLE bare_edge")
    mine, theirs = (1000 * statistics.median(each) for each in (ours, bare))
    print(f"a trace of {len(reply['columns']):,} columns over {workload.edge_count:,} edges:", end=" ")
    print(f"{mine:.0f} ms, {mine / theirs:.1f}× the bare walk's {theirs:.0f} ms; target {target}×", flush=True)


def _number(column: Column) -> int:
    return column[0] * COLUMNS + column[1]


def _load_bare_table(bank: Bank, workload: Workload) -> None:
    bank.database.execute("CREATE TABLE bare_edge (target integer, source integer, PRIMARY KEY (target, source))")
    with bank.database.cursor().copy("COPY bare_edge FROM STDIN") as copy:
        for target, sources in workload.inputs.items():
            for source in sources:
                copy.write_row((_number(target), _number(source)))


def _bare_walk(bank: Bank, start: Column) -> int:
    seen, frontier = {_number(start)}, [_number(start)]
    for _ in range(LEVELS):
        level = bank.database.execute("SELECT source, target FROM bare_edge WHERE target = ANY(%s)", [frontier])
        frontier = list({source for source, _ in level.fetchall()} - seen)
        seen.update(frontier)
    return len(seen)
