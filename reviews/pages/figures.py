"""A filing's lines beside those of the prior period, as the cells of the form and as a table."""

from collections.abc import Collection, Iterable
from decimal import Decimal
from functools import cache, cached_property
from typing import NamedTuple
from urllib.parse import quote

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.http import RFC3986_SUBDELIMS
from django.utils.safestring import mark_safe

from lineage_app.accounts.models import User
from lineage_app.core.web.listings import Column, Listing
from lineage_app.core.web.templatetags.display import shape
from reviews.filings import queries
from reviews.filings.models import FiledLine, Filing
from reviews.filings.values import Value
from reviews.signoff.standing import Concern, Standing
from tieout_engine import money
from tieout_engine.report_lines import LineKind
from tieout_engine.text import shortened
from tieout_engine.verdicts import Status

MAX_TEXT_SHOWN = 120
_BRIEFLY = {Concern.UNCOMMENTED: "Needs a comment"}
_BLANK, _TESTED = mark_safe("<i>blank</i>"), frozenset(Status)


class Figure(NamedTuple):
    """What the form shows of one line."""

    line: FiledLine
    address: str
    status: str
    since_signing: str | None
    concerns: list[Concern]
    is_reviewed: bool
    prior: Value
    # Empty if the prior filing has no such line, or there is none.
    prior_address: str

    @property
    def shown(self) -> str:
        is_awaited = self.status == Status.PENDING and not self.line.is_given
        return shortened(self.line.on_form, MAX_TEXT_SHOWN) or ("…" if is_awaited else "")

    @property
    def prior_shown(self) -> str:
        return shortened(self.line.as_on_form(self.prior), MAX_TEXT_SHOWN)

    @property
    def other_concerns(self) -> list[Concern]:
        """Returns the concerns that its status does not already tell of."""
        return [each for each in self.concerns if each != Concern.NOT_PROVEN]

    @property
    def is_text(self) -> bool:
        return self.line.definition.kind == LineKind.TEXT

    @property
    def styles(self) -> str:
        return "form-value" + " is-text" * self.is_text + " needs-attention" * bool(self.concerns)

    # A page has hundreds of these, and a template takes several times as long over them.

    @property
    def value_html(self) -> str:
        """Returns the value as a link, with a shape for its status and another if it has been reviewed."""
        marks = [self.status] * (self.status in _TESTED) + ["reviewed"] * self.is_reviewed
        link = format_html('<a href="{}">{}</a>', self.address, self.shown or _BLANK)
        return mark_safe(f'<span class="figure">{link}<span>{"".join(map(_mark, marks))}</span></span>')

    @property
    def prior_html(self) -> str:
        if self.prior is None:
            return _BLANK if self.prior_address else ""
        return format_html('<a href="{}">{}</a>', self.prior_address, self.prior_shown)

    @property
    def notes_html(self) -> str:
        notes = [_BRIEFLY.get(each, each.label) for each in self.other_concerns]
        if self.since_signing not in (None, self.status):
            notes.insert(0, f"Since signing: {self.since_signing}")
        return format_html("<em>{}</em>", "; ".join(notes)) if notes else ""


@cache
def _mark(word: str) -> str:
    markup = '<span class="shape shape-{0}" role="img" aria-label="{1}" title="{1}">{2}</span>'
    return format_html(markup, word, word.capitalize(), shape(word))


class Figures:
    def __init__(self, standing: Standing) -> None:
        self.standing, self.filing = standing, standing.filing

    @cached_property
    def prior(self) -> Filing | None:
        return comparable_filings(self.standing.reader, self.filing).first()

    def of(self, codes: Collection[str]) -> list[Figure]:
        """Returns the figures of these lines, in the order given."""
        standing, prior = self.standing, self.prior
        lines = {line.code: line for line in self.filing.lines.filter(code__among=codes)}
        before = values_of([prior], codes)[prior.pk] if prior else {}
        here, there = (each.get_absolute_url() if each else "" for each in (self.filing, prior))
        return [
            Figure(
                lines[code],
                line_address(here, code),
                standing.lines[code].status,
                standing.lines[code].since_signing,
                standing.concerns_of(code),
                code in standing.reviewed,
                before.get(code),
                line_address(there, code) if code in before else "",
            )
            for code in codes
        ]

    def listing(self, request: HttpRequest, codes: Collection[str]) -> Listing:
        """Returns the lines as a table. Its export leaves out the blanks, unless they need attention."""
        filing, rows = self.filing, self.of(codes)
        if "lines-export" in request.GET:
            rows = [row for row in rows if row.line.value is not None or row.concerns]
        defined = [row.line.definition for row in rows]
        columns = [
            *([Column("Line", "line.definition.number")] if any(each.number for each in defined) else ()),
            Column("Caption", "line.definition.title"),
            Column("Code", "line.code", "code"),
            Column(
                str(filing.period),
                lambda row: in_units(row.line, row.line.value),
                "figure",
                lambda row: row.address,
                on_page=lambda row: row.shown or "blank",
            ),
        ]
        if self.prior:
            columns.append(
                Column(
                    f"Prior: {self.prior.period}{self.prior.amended_note}",
                    lambda row: in_units(row.line, row.prior),
                    "figure",
                    lambda row: None if row.prior is None else row.prior_address,
                    on_page=lambda row: row.prior_shown,
                )
            )
        columns.append(Column("Status", "status", "status"))
        if any(row.since_signing for row in rows):
            columns.append(Column("Since signing", lambda row: row.since_signing or row.status, "status"))
        if any(each.schedule for each in defined):
            columns.append(Column("Schedule", "line.definition.schedule"))
        if any(each.form_column for each in defined):
            columns.append(Column("Column", "line.definition.form_column"))
        if not all(row.line.is_amount for row in rows):
            columns.append(Column("Kind", "line.definition.kind", is_shown=False))
        if any(row.other_concerns for row in rows):
            columns.append(Column("Needs attention", lambda row: ", ".join(each.label for each in row.other_concerns)))
        return Listing(request, "lines", f"{filing.title}, {filing.unit_in_words}", rows, columns, page_size=200)


def line_address(filing_address: str, code: str) -> str:
    """Returns a line's address. Reversing the route for each of a page's lines would take longer than all the rest."""
    return f"{filing_address}/lines/{quote(code, safe=RFC3986_SUBDELIMS + '~:@')}"


def comparable_filings(reader: User, filing: Filing) -> QuerySet[Filing]:
    """Returns the filings of earlier periods whose amounts can stand beside this one's, latest first."""
    return queries.earlier_filings(reader, filing).filter(currency=filing.currency)


def values_of(filings: Iterable[Filing], codes: Collection[str] | None = None) -> dict[int, dict[str, Value]]:
    """Returns the values of these lines, or of all, by filing id and then by code."""
    found: dict[int, dict[str, Value]] = {filing.pk: {} for filing in filings}
    lines = FiledLine.objects.filter(filing__among=found, **{} if codes is None else {"code__among": codes})
    for pk, code, filed, text in lines.order_by().values_list("filing", "code", "filed", "text"):
        found[pk][code] = (text or None) if filed is None else filed
    return found


def in_units(line: FiledLine, value: Value) -> Value:
    """Returns one of a line's values as it sorts and is exported. Only an amount is in the filing's unit."""
    return money.in_units(value, line.filing.unit) if isinstance(value, Decimal) and line.is_amount else value
