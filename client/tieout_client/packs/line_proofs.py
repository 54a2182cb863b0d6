"""Works out each proven line again with the engine for `verify --prove`, and compares the result with the pack."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from msgspec import structs

from tieout_client.packs import BadPack
from tieout_client.packs.consistency import Pack
from tieout_client.packs.lines import Line
from tieout_client.packs.premises import PremiseChecker
from tieout_client.packs.rows import first_difference
from tieout_client.packs.workspaces import MergedTrace, cell_of, extract, workspace_for
from tieout_engine import money
from tieout_engine.bridges import Part, line_verdict
from tieout_engine.prover import prove
from tieout_engine.text import counted
from tieout_engine.verdicts import CellProof, Status, Unproven
from tieout_engine.versions import ENGINE
from tieout_engine.walk.state import MAX_DRIFT
from tieout_engine.workspace import Workspace, on_failure

MAX_NAMES_SHOWN = 5


def prove_again(pack: Pack) -> list[str]:
    """Returns what was found, in sentences. Raises BadPack unless every proven line comes out as it is recorded."""
    merged, refusals, assumptions = MergedTrace(pack), [], dict[str, None]()
    lines = [(listed["rows"], merged.add(line)) for listed, line in pack.lines() if line.status == Status.PROVEN]
    with workspace_for(pack) as space:
        premises = PremiseChecker(pack, merged.trace, space.store)
        proofs = prove(merged.trace, [cell_of(line, pack) for _, line in lines], space)
        for (rows, line), proof in zip(lines, proofs, strict=True):
            try:
                _compare(pack, line, rows, proof, space)
                premises.check(line)
            except Unproven as unproven:
                refusals.append(f"Line {line.code} was not proven again. {unproven}")
            else:
                assumptions |= dict.fromkeys(proof.assumptions)
    total, proven = len(pack.filing["lines"]), len(lines) - len(refusals)
    told = [
        *_engines(pack),
        *refusals,
        *(f"Assumed: {each}" for each in assumptions),
        *_on_trust(premises),
        *_sources(premises),
    ]
    if others := total - len(lines):
        told.append(f"Lines that the pack does not call proven, and that were not tried: {others:,}.")
    told.append(f"Lines proven again: {proven:,}. Not proven again: {total - proven:,}.")
    if refusals:
        raise BadPack(f"{counted(len(refusals), 'line')} that it calls proven could not be proven again.", told)
    return told


def _compare(pack: Pack, line: Line, rows: str, proof: CellProof, space: Workspace) -> None:
    """Raises Unproven unless the new proof holds, and has the recorded value, bridge and rows."""
    parts = structs.replace(line, cell=proof).bridge_in(pack.filing)
    if (
        verdict := line_verdict(proof, parts, line.scale_in(pack.filing))
    ).status != Status.PROVEN or proof.answer is None:
        raise Unproven(next(_left_out(pack, line), f"It comes out {verdict.status}. {verdict.reason}"))
    if proof.computed != line.computed:
        raise Unproven(f"Its cell holds {proof.computed}, and the pack says {line.computed}.")
    with on_failure("Its rows could not be compared."):
        listed = extract(pack, rows, space.folder / "rows.csv")
        if difference := first_difference(listed, proof.answer, line.trace, space):
            raise Unproven("Its rows are not those in the pack. They differ at row {1} of {0}.".format(*difference))
    found, recorded = _totals(parts), _totals(line.bridge_in(pack.filing))
    for part in found | recorded:
        # Floating point can divide the same value a little differently between the parts.
        if abs(money.difference(found[part], recorded[part])) > MAX_DRIFT:
            ours, theirs = money.dollars(found[part]), money.dollars(recorded[part])
            raise Unproven(f"Its bridge has {ours} for “{part}”, and the pack says {theirs}.")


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
        rest = f" and {len(some) - MAX_NAMES_SHOWN:,} more" if len(some) > MAX_NAMES_SHOWN else ""
        yield f"On the server's word, for {', '.join(some[:MAX_NAMES_SHOWN])}{rest}: {', '.join(accepted)}."
