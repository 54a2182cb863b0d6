"""A filing's numbers, beside what was filed for them in the periods before."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from heapq import nlargest
from operator import attrgetter
from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponseBase
from django.template.loader import render_to_string
from django.urls import reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.listings import Column, Listing, render_page
from reviews.filings import queries
from reviews.filings.models import FiledLine, Filing
from reviews.pages.figures import comparable_filings, in_units, line_address, values_of
from tieout_engine import money
from tieout_engine.text import shortened

PERIODS = 8
SPARK_WIDTH, SPARK_HEIGHT = 72, 16


@dataclass
class Trend:
    line: FiledLine
    # One for each period, oldest first and ending with the line's own. A blank is None, and not a zero.
    filed: list[Decimal | None]

    @property
    def before(self) -> Decimal | None:
        return self.filed[-2] if len(self.filed) > 1 else None

    @property
    def movement(self) -> Decimal | None:
        return None if self.before is None else money.difference(self.line.filed_or_zero, self.before)

    @property
    def percent(self) -> Decimal | None:
        if self.movement is None or not self.before:
            return None
        return Decimal(f"{100 * self.movement / abs(self.before):.2f}")

    @property
    def in_words(self) -> str:
        return "; ".join("blank" if each is None else self.line.scale.text(each) for each in self.filed)

    @property
    def points(self) -> list[tuple[int, int]]:
        """Returns a sparkline's points. It spans at least half the line's size, so a small movement looks small."""
        known = {number: each for number, each in enumerate(self.filed) if each is not None}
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
    """Returns the trend of every number, in the form's order, or of the `largest` amounts by their movement."""
    by_period: dict[date, Filing] = {}
    for each in comparable_filings(reader, filing).select_related("progress")[: 2 * PERIODS]:
        by_period.setdefault(each.period, each)
    earlier = list(by_period.values())[: PERIODS - 1][::-1]
    codes = _most_moved(filing, earlier[-1:], largest) if largest else None
    lines = list(filing.lines.numbers().filter(Q() if codes is None else Q(code__among=codes)))
    if codes:
        lines.sort(key=lambda line: codes.index(line.code))
    filed = values_of(earlier, codes).values()

    def numbers_of(line: FiledLine) -> list[Decimal | None]:
        return [*(value if isinstance(value := each.get(line.code), Decimal) else None for each in filed), line.filed]

    return Trends([*earlier, filing], [Trend(line, numbers_of(line)) for line in lines])


def _most_moved(filing: Filing, prior: list[Filing], count: int) -> list[str]:
    """Returns the codes of the amounts that moved most. A count or a ratio cannot be ranked among them."""
    amounts: Any = filing.lines.amounts().values_list("code", "filed")
    before = dict(FiledLine.objects.numbers().filter(filing__in=prior).order_by().values_list("code", "filed"))
    moved = {code: abs(filed - before.get(code, filed)) for code, filed in (amounts if prior else amounts[:count])}
    return nlargest(count, moved, key=moved.__getitem__)


def trend(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    filing = queries.find_filing(reader, filing_id)
    trends = trends_of(reader, filing)
    columns = [
        Column("Line", "line.label", on_page=lambda row: row.line.short_label),
        Column("Code", "line.code", "code"),
        *(_period_column(number, each) for number, each in enumerate(trends.filings)),
        *_movement_columns(reader, filing, percent="Movement (%)"),
    ]
    caption = f"{filing.title}, trend, {filing.unit_in_words}"
    listing = Listing(request, "trend", caption, trends.lines, columns, page_size=100)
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
        Column(f"{title}, {filing.unit_in_words}", lambda row: shortened(row.line.short_label, 120)),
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

    link = why if reader.can(Ability.READ_ROWS) else None
    return [_number_column("Movement", attrgetter("movement"), link), Column(percent, "percent", "amount")]


def _period_column(number: int, filing: Filing) -> Column:
    address = filing.get_absolute_url()

    def link(row: Trend) -> str | None:
        return None if row.filed[number] is None else line_address(address, row.line.code)

    title = f"{filing.period}{filing.amended_note}{'' if filing.progress.signed_as else ', draft'}"
    return _number_column(title, lambda row: row.filed[number], link)


def _number_column(
    title: str, number_of: Callable[[Trend], Decimal | None], link: Callable[[Trend], str | None] | None
) -> Column:
    """Returns a column in which each line's number is in that line's own unit."""
    return Column(
        title,
        lambda row: in_units(row.line, number_of(row)),
        "figure",
        link,
        on_page=lambda row: row.line.as_on_form(number_of(row)) or "–",
    )
