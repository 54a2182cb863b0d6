"""A filing's lines, beside what was filed for them in the periods before."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.common import money
from lineage_app.web.listings import Column, Listing, render_page
from reviews.filings import queries
from reviews.filings.models import MAX_LINES, FiledLine, Filing
from reviews.filings.views.filings import style_of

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
        return None if self.before is None else money.difference(self.line.filed, self.before)

    @property
    def movement_in_units(self) -> Decimal | None:
        return None if self.movement is None else money.in_units(self.movement, self.line.filing.unit)

    @property
    def movement_on_form(self) -> str:
        return "–" if self.movement is None else self.line.filing.as_on_form(self.movement)

    @property
    def percent(self) -> Decimal | None:
        if self.movement is None or not self.before:
            return None
        return Decimal(f"{100 * self.movement / abs(self.before):.2f}")

    @property
    def points(self) -> list[tuple[int, int]]:
        """Of a small picture. Its height is at least half the line's size, so that a small movement looks small."""
        known = {number: each.filed for number, each in enumerate(self.filed) if each}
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

    def largest(self, count: int) -> list[Trend]:
        """By their movement, and otherwise as on the form."""
        return sorted(self.lines, key=lambda each: -abs(each.movement or money.ZERO))[:count]


def trends_of(reader: User, filing: Filing) -> Trends:
    """An earlier period is shown by the filing that stands for it: an amendment counts once it is signed."""
    earlier = queries.visible_filings(reader).filter(
        ~queries.is_replaced(), report=filing.report_id, entity=filing.entity, period__lt=filing.period
    )
    by_period: dict[object, Filing] = {}
    for each in earlier.order_by("-period", "id")[: 2 * PERIODS]:
        by_period.setdefault(each.period, each)
    filings = [*reversed(list(by_period.values())[: PERIODS - 1]), filing]
    filed: dict[str, dict[int, FiledLine]] = defaultdict(dict)
    for line in FiledLine.objects.filter(filing__in=filings[:-1]).defer("pinned_definition"):
        filed[line.code][line.filing_id] = line
    lines = [
        Trend(line, [*(filed[line.code].get(each.pk) for each in filings[:-1]), line]) for line in filing.lines.all()
    ]
    return Trends(filings, lines)


def trend(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    filing = queries.find_filing(reader, filing_id)
    trends = trends_of(reader, filing)

    def why(row: Trend) -> str | None:
        return reverse("movement", args=[filing.pk, row.line.code]) if row.movement else None

    columns = [
        Column("Line", "line.label"),
        Column("Code", "line.code", "code"),
        *(_period_column(filing, number, each) for number, each in enumerate(trends.filings)),
        Column("Movement", "movement_in_units", style_of(filing), why if reader.can(Ability.READ_ROWS) else None),
        Column("Movement (%)", "percent", "amount"),
    ]
    caption = f"{filing}, trend, {filing.unit_in_words}"
    listing = Listing(request, "trend", caption, trends.lines, columns, page_size=MAX_LINES)
    return render_page(request, "pages/trend.html", {"filing": filing, "listing": listing})


def _period_column(shown: Filing, number: int, filing: Filing) -> Column:
    def value(row: Trend) -> Decimal | None:
        return money.in_units(line.filed, shown.unit) if (line := row.filed[number]) else None

    def link(row: Trend) -> str | None:
        return line.get_absolute_url() if (line := row.filed[number]) else None

    return Column(str(filing.period), value, style_of(shown), link)
