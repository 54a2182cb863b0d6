"""Follows a line again on what its hops could just as well have written, and requires the same answer.

A calendar that ends today may be a day longer in another time zone, and a sum in floating point may differ in its last
digits. A stream may have rows of batches that have expired. Whether that matters shows only further on, so the later
hops are run on each alternative.
"""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import partial

from msgspec import msgpack, structs

from tieout_engine import answers
from tieout_engine.backends.recorded_sql import TIME_ZONES
from tieout_engine.tables.cells import Cell
from tieout_engine.text import quoted
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import CellProof, HopProof, Status, Verdict
from tieout_engine.walk.state import MAX_DRIFT, Line, Walk, with_job_name
from tieout_engine.what_if import carry_through
from tieout_engine.workspace import Workspace, together

Follow = Callable[[Trace, Sequence[Cell]], list[CellProof]]
_INEXACT = (
    "The recorded {column} differs from the replay's in its last digits, and the line comes out otherwise on the "
    "replay's. Store the column as the SQL gives it, or work it out in decimals."
)


def try_alternatives(walk: Walk, follow: Follow) -> None:
    """Takes back the proof of each hop whose alternatives change a line."""
    suspects = {key for key, found in walk.found.items() if _has_alternatives(found)}
    doubted = [(line, doubts) for line in walk.lines if suspects and (doubts := _doubts(walk, line, suspects))]
    found = {key: line.proof.hops[key] for line, doubts in doubted for key in doubts}
    for number in range(max((len(each.other_settings) or 1 for each in found.values()), default=0)):
        if not (doubted := [(line, doubts) for line, doubts in doubted if _holds(line.proof)]):
            return
        keys = {key for cohort in {line.cohort for line, _ in doubted} for key in cohort.tables}
        recorded = Trace({key: table for key, table in walk.tables.items() if key in keys})
        others = {id(walk.tables[key]): _other(walk.tables[key], each, number) for key, each in found.items()}
        what_if = carry_through(recorded, partial(_substitute, others), keys, walk.space)
        lines = [line for line, _ in doubted if line.cell.table not in what_if.stopped]
        proofs = follow(what_if.trace, [line.cell for line in lines])
        agreeing = _agreeing({line.number: (line.proof, p) for line, p in zip(lines, proofs, strict=True)}, walk.space)
        taken_back: dict[bytes, HopProof] = {}
        for line, doubts in doubted:
            for key, doubt in doubts.items() if line.number not in agreeing else ():
                hop = structs.replace(line.proof.hops[key], verdict=with_job_name(walk.tables[key], doubt))
                line.proof.hops[key] = taken_back.setdefault(msgpack.encode(hop), hop)


def _has_alternatives(hop: HopProof) -> bool:
    return bool(hop.if_settings_matter or hop.if_older_rows_matter or hop.inexact)


def _holds(proof: CellProof) -> bool:
    return proof.answer is not None and all(each.status == Status.PROVEN for each in proof.verdicts)


def _doubts(walk: Walk, line: Line, suspects: set[str]) -> dict[str, Verdict]:
    """Returns the line's hops that have alternatives, each with its verdict should those change the line."""
    doubts = {}
    for key, hop in line.proof.hops.items() if _holds(line.proof) else ():
        if key not in suspects:
            continue
        used = [walk.content(key).names[n] for n in sorted(line.cohort.used[key])]
        inexact = [name for name in used if name in hop.inexact and key != line.cell.table]
        if (
            doubt := hop.if_settings_matter
            or hop.if_older_rows_matter
            or (inexact and Verdict(Status.RECORDED, _INEXACT.format(column=quoted(inexact[0]))))
        ):
            doubts[key] = doubt
    return doubts


def _other(table: Table, found: HopProof, number: int) -> Table:
    """Returns the table with its hop set to run under one of its other settings, or else just to run again."""
    assert table.hop
    if not found.other_settings:
        return table
    zone, clock = found.other_settings[number % len(found.other_settings)]
    hop = structs.replace(table.hop, parameters=table.hop.parameters | {TIME_ZONES[0]: zone})
    return structs.replace(table, hop=structs.replace(hop, started_at=clock, ended_at=clock) if clock else hop)


def _substitute(others: dict[int, Table], table: Table, trace: Trace) -> Table | None:
    return others.get(id(table))


def _agreeing(pairs: Mapping[int, tuple[CellProof, CellProof]], space: Workspace) -> set[int]:
    """Returns the numbers of the pairs of proofs that have the same value and the same rows."""
    listed = {n: (a.answer, b.answer) for n, (a, b) in pairs.items() if a.answer and b.answer and _is_close(a, b)}

    def with_same_rows(files: Sequence[str], numbers: Sequence[int]) -> set[int]:
        paths = [space.store.derived_path(each) for each in files]
        ours, theirs = (
            answers.relation_of_many({n: listed[n][side] for n in numbers}, path) for side, path in enumerate(paths)
        )
        differs = f"a._row IS NULL OR b._row IS NULL OR abs(a.contribution - b.contribution) > {MAX_DRIFT}"
        both = f"{ours} a FULL JOIN {theirs} b ON a.list = b.list AND a.source = b.source AND a._row = b._row"
        space.open_to_read(paths)
        differing = space.rows(f"SELECT DISTINCT coalesce(a.list, b.list) FROM {both} WHERE {differs}")
        return set(numbers) - {number for (number,) in differing}

    agreeing: set[int] = set()
    for files, numbers in answers.by_files(listed).items():
        agreeing.update(*together(partial(with_same_rows, files), numbers, "The rows could not be compared.")[0])
    return agreeing


def _is_close(proof: CellProof, other: CellProof) -> bool:
    if proof.computed is None or other.computed is None:
        return False
    tolerance = min(MAX_DRIFT, abs(proof.computed) * Decimal("1e-9")) if proof.not_a_sum else MAX_DRIFT
    return abs(proof.computed - other.computed) <= tolerance
