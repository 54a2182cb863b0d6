"""Works out each proven line again with the engine for `verify --prove`, and compares the result with the pack."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from msgspec import structs

from tieout_client.packs import BadPack, some_of
from tieout_client.packs.consistency import Pack
from tieout_client.packs.lines import BLANK, Line
from tieout_client.packs.premises import PremiseChecker
from tieout_client.packs.row_comparison import differences
from tieout_client.packs.workspaces import MergedTrace, cell_of, workspace_for
from tieout_engine import money
from tieout_engine.bridges import Part, line_verdict
from tieout_engine.hops.single_hop import read_cells
from tieout_engine.prover import prove
from tieout_engine.text import counted
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, Status, Unproven
from tieout_engine.versions import ENGINE
from tieout_engine.walk.state import MAX_DRIFT
from tieout_engine.workspace import Workspace


def prove_again(pack: Pack) -> list[str]:
    """Returns what was found, in sentences. Raises BadPack unless every proven line comes out as it is recorded."""
    merged, refusals, assumptions, every = MergedTrace(pack), [], dict[str, None](), list(pack.lines())
    lines = [merged.add(line) for line in every if line.status == Status.PROVEN]
    with workspace_for(pack) as space:
        premises = PremiseChecker(pack, merged.trace, space.store)
        proofs = prove(merged.trace, [cell_of(line, pack) for line in lines], space)
        answers = {line.code: proof.answer for line, proof in zip(lines, proofs, strict=True) if proof.answer}
        other_rows = differences(pack.rows, answers, merged.trace, space)
        for line, proof in zip(lines, proofs, strict=True):
            try:
                _compare(pack, line, proof, other_rows.get(line.code))
                premises.check(line)
            except Unproven as unproven:
                refusals.append(f"Line {line.code} was not proven again. {unproven}")
            else:
                assumptions |= dict.fromkeys(proof.assumptions)
        of_blanks = list(_read_blanks(pack, every, lines, merged.trace, space))
    total, proven = sum(line.is_traced for line in every), len(lines) - len(refusals)
    told = [
        *_engines(pack),
        *refusals,
        *(f"Assumed: {each}" for each in assumptions),
        *_added_rules(merged.trace),
        *_on_trust(premises),
        *_sources(premises),
        *of_blanks,
    ]
    if others := total - len(lines):
        told.append(f"Lines that the pack does not call proven, and that were not tried: {others:,}.")
    told.append(f"Lines proven again: {proven:,}. Not proven again: {total - proven:,}.")
    if refusals:
        raise BadPack(f"{counted(len(refusals), 'line')} that it calls proven could not be proven again.", told)
    return told


def _added_rules(trace: Trace) -> list[str]:
    hops = (hop for table in trace.tables.values() if (hop := table.hop))
    added = {(hop.job, hop.rule.proposal_id) for hop in hops if hop.rule and hop.rule.proposal_id}
    return [f"The rule of {job} is not in its events. Correction {number} added it." for job, number in sorted(added)]


def _compare(pack: Pack, line: Line, proof: CellProof, other_rows: str | None) -> None:
    """Raises Unproven unless the new proof holds, and has the recorded value, bridge and rows."""
    parts = structs.replace(line, cell=proof).bridge
    if (verdict := line_verdict(proof, parts, line.scale)).status != Status.PROVEN or proof.answer is None:
        raise Unproven(next(_left_out(pack, line), f"It comes out {verdict.status}. {verdict.reason}"))
    if proof.computed != line.computed:
        raise Unproven(f"Its cell holds {proof.computed}, and the pack says {line.computed}.")
    if other_rows:
        raise Unproven(other_rows)
    waiting, stated = (sum(hop.on_their_way for hop in each.hops.values()) for each in (proof, line.cell))
    if waiting != stated:
        raise Unproven(f"It has {counted(waiting, 'row')} on their way, and the pack says {stated:,}.")
    found, recorded = _totals(parts), _totals(line.bridge)
    for part in found | recorded:
        # Floating point can divide the same value a little differently between the parts.
        if abs(money.difference(found[part], recorded[part])) > MAX_DRIFT:
            ours, theirs = line.scale.text(found[part]), line.scale.text(recorded[part])
            raise Unproven(f"Its bridge has {ours} for “{part}”, and the pack says {theirs}.")


def _read_blanks(pack: Pack, every: list[Line], proven: list[Line], trace: Trace, space: Workspace) -> Iterator[str]:
    """Reads the cell of each blank line whose table a proven line also has. Raises BadPack if one has a value."""

    def table_of(line: Line) -> tuple[object, str]:
        return line.definition.dataset, line.trace.tables[line.root].snapshot if line.root else ""

    roots = {table_of(line): line.root for line in proven}
    blanks = [line for line in every if line.status == BLANK and line.definition.dataset]
    read = [line for line in blanks if table_of(line) in roots]
    cells = [structs.replace(cell_of(line, pack), table=roots[table_of(line)]) for line in read]
    for line, found in zip(read, read_cells(trace, cells, space), strict=True):
        if found.computed is not None and structs.replace(line, computed=found.computed).hides_a_value:
            raise BadPack(f"Line {line.code} is called blank, and its cell holds {line.scale.text(found.computed)}.")
        if found.has_figures:
            raise BadPack(f"Line {line.code} is called blank, and its cell is not. {found.verdict.reason}")
    if blanks:
        yield f"Blank lines whose cells were read again: {len(read):,}. Not read again: {len(blanks) - len(read):,}."


def _totals(parts: list[Part]) -> dict[str, Decimal]:
    totals: dict[str, Decimal] = defaultdict(Decimal)
    for part in parts:
        totals[part.description] = money.total([totals[part.description], part.amount])
    return totals


def _left_out(pack: Pack, line: Line) -> Iterator[str]:
    for table in line.trace.tables.values():
        records = table.hop.record_files if table.hop else []
        for name in filter(None, [table.snapshot, *records]):
            listed = pack.filing["snapshots"].get(name, {})
            if not listed.get("member"):
                what = "the snapshot" if name == table.snapshot else "the item records"
                yield f"The pack leaves out {what} of {table.name}. {listed.get('left_out') or 'Ask for a new pack.'}"


def _engines(pack: Pack) -> Iterator[str]:
    if (stated := pack.filing.get("engine")) != ENGINE:
        theirs = f"version {stated}" if stated else "an earlier one"
        yield f"This is version {ENGINE} of the engine, and the pack's server had {theirs}. Their rules can differ."


def _sources(premises: PremiseChecker) -> Iterator[str]:
    """Yields what makes each source a system of record, and last those for which the pack has nothing."""
    sources = sorted(premises.sources.items())
    for (_, name), entry in sources:
        if entry:
            how = "confirmed by a correction" if entry.kind == "tag_set" else "tagged by a pipeline"
            yield f"{name} is a system of record: {how}, in journal entry {entry.number}."
    for (_, name), entry in sources:
        if not entry:
            yield (
                f"Not checked: no entry in the pack makes {name} a system of record. "
                "That is the server's word, and the lines that come from it are proven only if it is one."
            )


def _on_trust(premises: PremiseChecker) -> Iterator[str]:
    """Yields a sentence for each set of datasets, with all that had to be accepted about them."""
    topics = defaultdict(list)
    for topic, names in sorted(premises.on_trust.items()):
        topics[tuple(sorted(names))].append(topic)
    for some, accepted in topics.items():
        yield f"On the server's word, for {some_of(some)}: {', '.join(accepted)}."
