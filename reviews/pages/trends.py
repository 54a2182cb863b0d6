"""A filing's lines, beside what was filed for them in the periods before."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.template.loader import render_to_string
from django.urls import reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.listings import Column, Listing, render_page
from reviews.filings import queries
from reviews.filings.definitions import MAX_LINES
from reviews.filings.models import FiledLine, Filing
from reviews.pages.filings import period_column, style_of
from tieout_engine import money
from tieout_engine.text import shortened

PERIODS = 8
SPARK_WIDTH, SPARK_HEIGHT = 72, 16


@dataclass
class Trend:
    line: FiledLine
    # One for each period, oldest first and ending with the line itself. A blank is None, and not a zero.
    filed: list[FiledLine | None]

    @property
    def before(self) -> Decimal | None:
        prior = self.filed[-2] if len(self.filed) > 1 else None
        return prior.filed if prior else None

    @property
    def movement(self) -> Decimal | None:
        return None if self.before is None else money.difference(self.line.filed_or_zero, self.before)

    @property
    def movement_in_units(self) -> Decimal | None:
        return None if self.movement is None else money.in_units(self.movement, self.line.filing.unit)

    @property
    def percent(self) -> Decimal | None:
        if self.movement is None or not self.before:
            return None
        return Decimal(f"{100 * self.movement / abs(self.before):.2f}")

    @property
    def points(self) -> list[tuple[int, int]]:
        """Returns a sparkline's points. It spans at least half the line's size, so a small movement looks small."""
        known = {number: each.filed_or_zero for number, each in enumerate(self.filed) if each}
        low, high, last = min(known.values()), max(known.values()), max(len(self.filed) - 1, 1)
        middle, span = (low + high) / 2, max(high - low, abs(low) / 2, abs(high) / 2) or Decimal(1)
        return [
            (SPARK_WIDTH * number // last, round(SPARK_HEIGHT * (middle - value) / span) + SPARK_HEIGHT // 2)
            for number, value in known.items()
        ]


@dataclass
class Trends:
    # Oldest first.
    filings: list[Filing]
    lines: list[Trend]


def trends_of(reader: User, filing: Filing, *, largest: int | None = None) -> Trends:
    """Returns the trend of every line, in the form's order, or of the `largest` by their movement."""
    by_period: dict[date, Filing] = {}
    for each in queries.earlier_filings(reader, filing).select_related("progress")[: 2 * PERIODS]:
        by_period.setdefault(each.period, each)
    earlier, lines = list(by_period.values())[: PERIODS - 1][::-1], list(filing.lines.numbers())
    filed = FiledLine.objects.numbers()
    if largest:
        moved = sorted(_beside(lines, earlier[-1:], filed), key=lambda each: -abs(each.movement or money.ZERO))
        lines = [each.line for each in moved[:largest]]
        filed = filed.filter(code__in=[line.code for line in lines])
    return Trends([*earlier, filing], _beside(lines, earlier, filed))


def _beside(lines: list[FiledLine], earlier: list[Filing], filed: QuerySet[FiledLine]) -> list[Trend]:
    found = {(line.filing_id, line.code): line for line in filed.filter(filing__in=earlier)}
    return [Trend(line, [*(found.get((each.pk, line.code)) for each in earlier), line]) for line in lines]


def trend(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    filing = queries.find_filing(reader, filing_id)
    trends = trends_of(reader, filing)
    columns = [
        Column("Line", "line.label"),
        Column("Code", "line.code", "code"),
        *(_period_column(filing, number, each) for number, each in enumerate(trends.filings)),
        *_movement_columns(reader, filing, percent="Movement (%)"),
    ]
    caption = f"{filing.title}, trend, {filing.unit_in_words}"
    listing = Listing(request, "trend", caption, trends.lines, columns, page_size=MAX_LINES)
    return render_page(
        request, "pages/trend.html", {"filing": filing, "listing": listing}, export_prefix=filing.export_prefix
    )


def movements_listing(request: HttpRequest, trends: Trends) -> Listing:
    """Returns the home page's table of the lines that moved most."""
    *earlier, filing = trends.filings
    title = "No line moved. The first lines" if earlier else "The first lines"
    if any(each.movement for each in trends.lines):
        title = "Largest movements"
    columns = [
        Column(f"{title}, {filing.unit_in_words}", lambda row: shortened(row.line.label, 120)),
        Column(f"{len(trends.filings)} periods", _sparkline, is_shown=bool(earlier)),
        Column("Filed", "line.on_form", "figure", link="line"),
        *(_movement_columns(signed_in(request), filing, percent="%") if earlier else ()),
    ]
    return Listing(request, "movements", f"Lines of {filing}", trends.lines, columns, has_controls=False)


def _sparkline(row: Trend) -> str:
    return render_to_string("pages/sparkline.html", {"trend": row})


def _movement_columns(reader: User, filing: Filing, *, percent: str) -> list[Column]:
    def why(row: Trend) -> str | None:
        return reverse("movement", args=[filing.pk, row.line.code]) if row.movement else None

    return [
        Column("Movement", "movement_in_units", style_of(filing), why if reader.can(Ability.READ_ROWS) else None),
        Column(percent, "percent", "amount"),
    ]


def _period_column(shown: Filing, number: int, filing: Filing) -> Column:
    title = f"{filing.period}{'' if filing.progress.signed_as else ', draft'}"
    return period_column(title, shown, lambda row: row.filed[number])
