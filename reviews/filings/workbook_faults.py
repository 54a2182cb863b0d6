"""Raises a filing's findings about the cells of workbooks that its lines depend on."""

from collections.abc import Iterable, Iterator

from lineage_app.findings.actions import Cause
from lineage_app.findings.models import FindingKind
from reviews.filings import declarations
from reviews.filings.models import Filing, Proof
from tieout_engine.digests import digest_of
from tieout_engine.text import shortened
from tieout_engine.traces import Table
from tieout_engine.workbooks.shapes import CellFault


def causes_in(filing: Filing, unproven: Iterable[Proof]) -> Iterator[Cause]:
    """Yields a cause for each fault, at the first line that it weakens. A waiver covers no later workbook."""
    seen: set[tuple[str, int]] = set()
    found: dict[tuple[str, CellFault], Cause] = {}
    for proof in unproven:
        for key, tested in proof.cell.hops.items():
            if tested.faults and (key, id(tested)) not in seen:  # lines share their equal proofs of a hop
                seen.add((key, id(tested)))
                for fault in (each for each in tested.faults if (key, each) not in found):
                    table = proof.trace.tables[key]
                    if not (fault.constant and table.hop and table.hop.declaration_of(fault.constant)):
                        address = f"{proof.line.get_absolute_url()}?unfolded=1&step={key}#cells"
                        found[key, fault] = _cause(filing, table, fault, address)
    yield from found.values()


def _cause(filing: Filing, table: Table, fault: CellFault, address: str) -> Cause:
    assert table.hop
    return Cause(
        FindingKind.WORKBOOK_FAULT,
        f"{shortened(fault.cell, 200)} of {shortened(table.name, 200)} in {filing}",
        f"{fault.kind.label}. {fault.reason}",
        address,
        digest_of(table.dataset_key, table.snapshot, fault.kind, fault.cell, fault.constant),
        table.hop.run_pk,
        declaration=declarations.of_hop(table.hop, "constant", fault.constant, "") if fault.constant else None,
    )
