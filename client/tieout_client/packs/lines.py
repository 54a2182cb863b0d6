"""Defines a line of a pack, as it was signed."""

from decimal import Decimal

from msgspec import Struct, convert, field

from tieout_client.packs import Document
from tieout_engine import report_lines
from tieout_engine.bridges import Adjusted, Part, bridge
from tieout_engine.money import DOLLAR, Scale
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, Check, Status


class Line(Struct):
    definition: Document
    filed: Decimal
    computed: Decimal | None
    status: Status
    adjustments: list[Adjusted]
    cell: CellProof
    # Up to format 2, a line has its own trace and all its hops. Since then it can name those that it shares.
    trace: Trace = field(default_factory=Trace)
    trace_sha256: str = ""
    hops_sha256: str = ""

    @property
    def code(self) -> str:
        return str(self.definition["code"])

    @property
    def replayed_hops(self) -> set[str]:
        """Returns the keys of the hops that are said to give their recorded output."""
        hops = self.cell.hops.items()
        return {key for key, hop in hops if hop.verdict.status == Status.PROVEN or hop.checks.get(Check.OUTPUT)}

    @property
    def proposals(self) -> set[int]:
        """Returns the numbers of the line's adjustments and declarations."""
        declared = (each for table in self.trace.tables.values() if table.hop for each in table.hop.declared)
        return {each.proposal_id for each in self.adjustments} | {each.proposal_id for each in declared}

    def scale_in(self, filing: Document) -> Scale:
        defined = convert(self.definition, report_lines.Line)
        return defined.scale(Decimal(filing["rounding"]), filing.get("currency", DOLLAR), self.filed)

    def bridge_in(self, filing: Document) -> list[Part]:
        return bridge(self.filed, self.scale_in(filing).step, self.cell, self.trace, self.adjustments)
