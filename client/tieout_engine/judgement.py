"""Applies the rules for a line's status that need no rows, so that a confirmation or an approval replays nothing."""

from collections.abc import Sequence

from msgspec import structs

from tieout_engine import money
from tieout_engine.checks.periods import find_mismatches
from tieout_engine.tables.cells import Cell
from tieout_engine.tags import TagKey
from tieout_engine.text import counted, quoted
from tieout_engine.traces import MAX_HOPS, Ending, Hop, Table, Trace
from tieout_engine.verdicts import CellProof, Constant, HopProof, SourceProof, Status, Verdict

_ENDINGS = {
    Ending.EXPORT: "The export {name} and its original have not been reconciled. {completeness}",
    Ending.UNCONFIRMED: "No job writes {name}, and nobody has confirmed that it is a system of record. "
    "Confirm it, or send the run that writes it.",
    Ending.GAP: "A job writes {name}, and no successful run of it is known to have written what was read here.",
    Ending.LOOP: "What was read from {name} depends on the run that read it.",
    Ending.TOO_LONG: f"The trace was cut at {{name}}, after {MAX_HOPS:,} hops.",
}


def judge_all(proofs: Sequence[CellProof], trace: Trace, cells: Sequence[Cell]) -> list[CellProof]:
    """Returns the cells' proofs with the verdicts that follow from a trace that has the tables of them all.

    It can be given proofs that it has judged before. A hop that they share is judged once, and stays shared.
    """
    mismatches: dict[object, dict[str, str]] = {}
    hops: dict[object, HopProof] = {}
    judged = []
    for proof, cell in zip(proofs, cells, strict=True):
        if (mismatched := mismatches.get(root := (cell.table, cell.period, cell.entity))) is None:
            mismatched = mismatches[root] = {each.table: each.reason for each in reversed(find_mismatches(trace, cell))}
        own = {}
        for key, hop in proof.hops.items():
            if (case := (id(hop), key, mismatched.get(key))) not in hops:
                hops[case] = _judge_hop(hop, trace.tables[key], mismatched.get(key))
            own[key] = hops[case]
        sources = {key: _judge_source(source, trace.tables[key]) for key, source in proof.sources.items()}
        judged.append(structs.replace(proof, hops=own, sources=sources))
    return judged


def _judge_hop(proof: HopProof, table: Table, mismatch: str | None) -> HopProof:
    assert table.hop
    tested = proof.tested or proof.verdict
    if mismatch and tested.status != Status.BROKEN:
        return structs.replace(proof, verdict=Verdict(Status.BROKEN, mismatch), tested=tested)
    if tested.status == Status.PROVEN and proof.repeated_keys:
        return structs.replace(proof, verdict=Verdict(Status.RECORDED, repeats_in_words(table, proof)), tested=tested)
    undeclared = undeclared_constants(proof, table.hop)
    if tested.status != Status.PROVEN or not undeclared:
        return structs.replace(proof, verdict=tested, tested=None)
    advice = " ".join(dict.fromkeys(each.advice for each in undeclared if each.advice))
    reason = (
        f"In {quoted(table.hop.job)}, the amounts from {' and from '.join(map(_in_words, undeclared))} come from no "
        f"row. If that is meant, declare {'each' if undeclared[1:] else 'it'} as a constant. {advice}"
    )
    return structs.replace(proof, verdict=Verdict(Status.RECORDED, reason.strip()), tested=tested)


def undeclared_constants(proof: HopProof, hop: Hop) -> list[Constant]:
    return [each for each in proof.constants if not hop.declaration_of(each.sql)]


def _in_words(constant: Constant) -> str:
    if constant.amount is None:
        return quoted(constant.sql)
    return f"{quoted(constant.sql)}, {money.plain(money.without_noise(constant.amount), separators=True)} in all,"


def _judge_source(proof: SourceProof, table: Table) -> SourceProof:
    assert table.ending
    verdict = Verdict(Status.PROVEN)
    if table.ending not in (Ending.SYSTEM_OF_RECORD, Ending.EMPTY):
        reason = _ENDINGS[table.ending].format(name=quoted(table.name), completeness=table.completeness).strip()
        verdict = Verdict(Status.BROKEN if table.ending in (Ending.GAP, Ending.LOOP) else Status.RECORDED, reason)
    elif proof.repeated_keys:
        verdict = Verdict(Status.RECORDED, repeats_in_words(table, proof))
    return proof if verdict == proof.verdict else structs.replace(proof, verdict=verdict)


def repeats_in_words(source: Table, proof: HopProof | SourceProof) -> str:
    """Returns the reason for a table with repeated keys. It gives row numbers, since a key may be personal data."""
    key = " and ".join(map(quoted, sorted(source.tagged(TagKey.ROW_KEY))))
    example = " and ".join(f"{number:,}" for number in proof.repeated_in_rows)
    if isinstance(proof, HopProof):
        return (
            f"Rows {example} of {quoted(source.name)} have the same {key}, which is empty in whole or in part. A merge "
            "never matches such a row, and adds it again at each build, so a transaction may be counted twice. "
            "Give every row a key, and build the table afresh."
        )
    return (
        f"{quoted(source.name)} has {counted(proof.repeated_keys, 'key')} in more than one row, such as the {key} of "
        f"rows {example}, so a transaction may be counted twice. "
        "Correct the source, or tag the columns that really identify a row `row_key`."
    )
