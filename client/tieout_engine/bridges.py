"""Builds a line's bridge, and gives the line its status.

source rows + declared constants + rounding + approved adjustments + untraced + unexplained = filed value
"""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from tieout_engine import money
from tieout_engine.choices import Choices
from tieout_engine.text import counted, quoted
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof, Status, Verdict, weakest

# More parts with one subject are shown as one.
MAX_ALIKE = 4


class PartKind(Choices):
    SOURCE = "source"
    CONSTANT = "constant"
    ROUNDING = "rounding"
    ADJUSTMENT = "adjustment"
    UNTRACED = "untraced"
    UNEXPLAINED = "unexplained"


class Part(NamedTuple):
    kind: PartKind
    amount: Decimal
    description: str
    # Whether it lies between the source rows and the computed value, rather than between that and the filed one.
    is_computed: bool = True
    proposal_id: int | None = None
    # What it has in common with the parts for other days, and how many source rows it is of.
    subject: str = ""
    rows: int = 0


class Adjusted(Struct):
    proposal_id: int
    amount: Decimal
    reason: str
    approved_by: str


def bridge(filed: Decimal, rounding: Decimal, cell: CellProof, trace: Trace, adjustments: list[Adjusted]) -> list[Part]:
    """Returns the parts that add up to a line's filed value, from its source rows to what is unexplained."""
    if cell.computed is None and not (cell.is_blank and adjustments):
        if cell.verdict.status == Status.BROKEN or cell.is_blank:
            return [Part(PartKind.UNEXPLAINED, filed, "No computed value supports the filed one", is_computed=False)]
        return [Part(PartKind.UNTRACED, filed, "The computed value is not known", is_computed=False)]
    adjusted = money.total([cell.computed or money.ZERO, *(each.amount for each in adjustments)])
    rounded = money.to_nearest(adjusted, rounding)
    unit = money.plain(rounding, places=0, separators=True)
    parts = [] if cell.computed is None else _up_to_computed(cell.computed, cell, trace)
    for each in adjustments:
        description = f"Adjustment {each.proposal_id}, approved by {each.approved_by}: {each.reason}"
        parts.append(Part(PartKind.ADJUSTMENT, each.amount, description, False, each.proposal_id))
    parts.append(Part(PartKind.ROUNDING, money.difference(rounded, adjusted), f"Rounding to the nearest {unit}", False))
    if rest := money.difference(filed, rounded):
        parts.append(Part(PartKind.UNEXPLAINED, rest, "Nothing explains this part of the filed value", False))
    return parts


def as_shown(parts: list[Part], computed: Decimal | None) -> list[Part]:
    """Returns a bridge for people to read, without the noise of floating point and the parts that hold only that."""
    shown = []
    for part in _merged(parts) if len(parts) > MAX_ALIKE else parts:
        # What is unexplained decides the line's status however small it is, so it is never hidden.
        amount = part.amount if part.kind == PartKind.UNEXPLAINED else money.without_noise(part.amount, computed)
        if amount or not (part.kind == PartKind.ROUNDING and part.is_computed):
            shown.append(part if amount is part.amount else part._replace(amount=amount))
    return shown


def _merged(parts: list[Part]) -> Iterator[Part]:
    """Yields the parts, with one in place of the many that daily builds give for a dataset, a job or a constant."""
    alike = defaultdict(list)
    for part in parts:
        alike[part.kind, part.subject].append(part)
    for part in parts:
        some = alike[part.kind, part.subject]
        if not part.subject or len(some) <= MAX_ALIKE:
            yield part
        elif part is some[0]:
            rows = sum(each.rows for each in some)
            words = f"{part.subject}, in {len(some):,} {'snapshots' if rows else 'runs'}"
            description = f"{counted(rows, 'row')} of {words}" if rows else words
            yield part._replace(amount=money.total(each.amount for each in some), description=description, rows=rows)


def line_verdict(cell: CellProof, parts: list[Part], scale: money.Scale) -> Verdict:
    """Returns a line's status and the reason for it: the weakest of its proof's verdicts, and of its bridge."""
    verdicts = cell.verdicts
    if cell.is_blank and any(part.kind == PartKind.ADJUSTMENT for part in parts):
        by_hand = Verdict(Status.RECORDED, "Its cell is blank, and its whole value is adjusted by hand.")
        verdicts = [by_hand, *(each for each in verdicts if each != cell.verdict)]
    if amount := unexplained(parts):
        verdicts.append(Verdict(Status.BROKEN, unexplained_in_words(amount, scale)))
    if any(part.kind == PartKind.UNTRACED for part in parts):
        verdicts.append(Verdict(Status.RECORDED, "Part of the computed value cannot be traced to rows."))
    status = weakest({verdict.status for verdict in verdicts})
    return next(verdict for verdict in verdicts if verdict.status == status)


def unexplained(parts: list[Part]) -> Decimal:
    return money.total(part.amount for part in parts if part.kind == PartKind.UNEXPLAINED)


def unexplained_in_words(amount: Decimal, scale: money.Scale) -> str:
    return f"{scale.text(amount, exact=True)} of the filed value is unexplained."


def _up_to_computed(computed: Decimal, cell: CellProof, trace: Trace) -> list[Part]:
    if cell.answer is None:
        return [Part(PartKind.UNTRACED, computed, "The rows behind the computed value cannot be reached")]
    written = list(_constants(cell, trace))
    if unlisted := money.difference(cell.constants, money.total(part.amount for part in written)):
        written.append(Part(PartKind.UNTRACED, unlisted, "Amounts written into the SQL"))
    if cell.not_a_sum:
        worked_out = money.difference(computed, cell.constants)
        return [
            Part(PartKind.SOURCE, worked_out, f"Worked out from {counted(cell.row_count, 'row')}, and not their sum"),
            *written,
        ]
    parts = list(_sources(cell, trace)) or [Part(PartKind.SOURCE, money.ZERO, "No source row flows into the line")]
    for key, table in trace.tables.items():
        if table.hop and cell.hops[key].rounding:
            within = f"Rounding within {table.hop.job}"
            parts.append(Part(PartKind.ROUNDING, cell.hops[key].rounding, within, subject=within))
    if cell.drift:
        parts.append(Part(PartKind.ROUNDING, cell.drift, "Lost to floating point"))
    return parts + written


def _sources(cell: CellProof, trace: Trace) -> Iterator[Part]:
    read_for = trace.read_for()
    for key, table in trace.tables.items():
        if (source := cell.sources.get(key)) and source.rows:
            dataset, when = f"{table.name} in {table.namespace}", read_for[key] and f", as read for {read_for[key]}"
            description = f"{counted(source.rows, 'row')} of {dataset}{when}"
            yield Part(PartKind.SOURCE, source.amount, description, subject=dataset, rows=source.rows)


def _constants(cell: CellProof, trace: Trace) -> Iterator[Part]:
    """Yields a part for each constant in the SQL. One within a ratio or a rate has no amount, and so no part."""
    for key, proof in cell.hops.items():
        for constant in proof.constants:
            hop = trace.tables[key].hop
            assert hop
            if constant.amount is None:
                continue
            noun = "row or group" if constant.rows == 1 else "rows or groups"
            kind, what, proposal_id = PartKind.UNTRACED, f"The undeclared constant {quoted(constant.sql)}", None
            if declared := hop.declaration_of(constant.sql):
                kind, proposal_id = PartKind.CONSTANT, declared.proposal_id
                what = f"{declared.value}, approved by {declared.approved_by},"
            subject = f"{what} in {hop.job}"
            description = f"{subject}, applied to {constant.rows:,} {noun}"
            yield Part(kind, constant.amount, description, proposal_id=proposal_id, subject=subject)
