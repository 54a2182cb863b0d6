"""Writes the HTML of the tables that have a row for every line. A template would take ten times as long."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from html import escape
from typing import NamedTuple, Self

from django.utils.safestring import SafeString, mark_safe

from lineage_app.core.web.templatetags import display
from reviews.filings.ledger.ties import LineTie
from reviews.filings.models import FiledLine
from tieout_engine.bridges import Part, PartKind, as_shown
from tieout_engine.money import without_noise
from tieout_engine.report_lines import Line

_badge = cache(display.status)
_FAULTS = (PartKind.UNTRACED, PartKind.UNEXPLAINED)


class ShownLine(NamedTuple):
    """What a schedule shows of a line, wherever it stands."""

    definition: Line
    status: str
    # As HTML: what is said under its caption, and its cells from the code on.
    notes: str
    cells: str

    @classmethod
    def of(cls, line: FiledLine) -> Self:
        proof, later = line.proof, line.since_signing
        notes = [proof.reason] if proof.reason else []
        if proof.adjustments:
            numbers = ", ".join(str(each["proposal_id"]) for each in proof.adjustments)
            notes.append(f"Adjusted by {line.scale.text(proof.adjusted_by, exact=True)} (adjustment {numbers}).")
        if later and later.status != proof.status:
            notes.append(f"On evidence that came after signing, it is {later.status}. {later.reason}")
        value = f"<td{'' if line.text else ' class=numeric'}>{escape(line.on_form)}"
        cells = f"<td><code>{escape(line.code)}</code>{value}<td>{_badge(proof.status)}"
        said = "".join(f"<p class=note>{display.sentence(each)}</p>" for each in notes)
        return cls(line.definition, proof.status, said, cells)


def schedule_rows(schedule: str, lines: Iterable[ShownLine]) -> SafeString:
    rows = []
    for line in lines:
        place = line.definition.place_in(schedule)
        column = ": ".join(filter(None, [place.form_column and f"Column {place.form_column}", place.column_title]))
        caption = escape(line.definition.title) + (column and f" <i>{escape(column)}</i>")
        rows.append(f"<tr><td>{escape(place.number)}<td>{caption}{line.notes}{line.cells}\n")
    return mark_safe("".join(rows))


def bridge_rows(line: FiledLine, parts: list[Part], trace: int, notes: Iterable[str]) -> str:
    """Returns a line's entry in the workpaper: its cell, its `notes` in HTML, and its bridge."""
    proof, scale = line.proof, line.scale

    def row(what: str, amount: Decimal, style: str = "") -> str:
        return f"<tr{style}><td>{what}<td class=numeric>{escape(scale.text(amount, exact=True))}"

    def rows(*, are_computed: bool) -> list[str]:
        shown = (part for part in shown_parts if part.is_computed == are_computed)
        return [row(f"<b>{p.kind.label}.</b> " * (p.kind in _FAULTS) + escape(p.description), p.amount) for p in shown]

    shown_parts = as_shown(parts, proof.computed)
    listed = f"Source rows: {proof.cell.row_count:,}" if proof.cell.answer else "Some source rows cannot be reached"
    about = f'{escape(_cell_in_words(line.definition))}. {listed}. <a href="#trace-{trace}">Trace {trace}</a>.'
    heading = f"<b><code>{escape(line.code)}</code> {escape(line.label)}</b><p class=muted>{about}</p>"
    computed = (
        []
        if proof.computed is None
        else [row("Computed by the pipeline", without_noise(proof.computed), " class=total")]
    )
    return "".join(
        [
            f"<tbody><tr><td>{heading}{''.join(f'<p class=note>{each}</p>' for each in notes)}",
            f"<td class=numeric>{_badge(proof.status)}",
            *rows(are_computed=True),
            *computed,
            *rows(are_computed=False),
            row("Left blank" if line.filed is None else "Filed", line.filed_or_zero, " class=total"),
            "</tbody>\n",
        ]
    )


def _cell_in_words(line: Line) -> str:
    column = f"{'The sum of the' if line.total else 'The'} column {line.column} of {line.dataset and line.dataset.name}"
    where = " and ".join(f"{name} is {'empty' if value is None else value}" for name, value in line.where.items())
    return f"{column}, where {where}" if where else column


def tie_rows(ties: Iterable[LineTie]) -> SafeString:
    rows = []
    for tie in ties:
        source = f"<b>{escape(tie.source_in_words)}</b>, not read from the ledger" if tie.typed else tie.source_in_words
        amounts = (tie.value, tie.in_ledger or None, tie.balance, tie.difference, tie.tolerance)
        cells = "".join(f"<td class=numeric>{display.amount(each, tie.balance)}" for each in amounts)
        line = f"<code>{escape(tie.code)}</code> {escape(tie.label)}<p class=muted>{source}</p>"
        rows.append(f"<tr><td>{line}{cells}<td>{_badge(tie.state.label)}\n")
    return mark_safe("".join(rows))
