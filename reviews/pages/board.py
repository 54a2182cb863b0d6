"""The board's page: how much is proven, for each report and entity, over time."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponseBase
from django.template.loader import render_to_string

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.core.batches import grouped
from lineage_app.core.web.listings import Column, Listing, render_page
from reviews.filings import queries
from reviews.filings.models import ATTESTED, Filing
from reviews.incidents.queries import misstating
from reviews.pages.proven_shares import Proven, Share, proven_shares
from tieout_engine import money

PERIODS = 12
BAR_HEIGHT = 24
ShareOf = Callable[[Proven], Share]


class Series(NamedTuple):
    """One report of one entity."""

    # One for each period, latest first. An attested filing counts, and not the draft that would amend it.
    periods: list[Proven]

    @property
    def latest(self) -> Proven:
        return self.periods[0]


def board(request: HttpRequest) -> HttpResponseBase:
    shows_all = request.GET.get("periods") == "all"
    filings, has_earlier = _standing_filings(signed_in(request), None if shows_all else PERIODS)
    rows = proven_shares(filings)
    series = [
        Series([min(same, key=attrgetter("filing.pk")) for same in grouped(own, attrgetter("filing.period")).values()])
        for own in grouped(rows, attrgetter("filing.report_id", "filing.entity")).values()
    ]
    latest = [
        Column("Report", "latest.filing.title"),
        Column("Entity", "latest.filing.entity"),
        Column("Period", "latest.filing.period", "day", link="latest.filing"),
        Column("Signed", lambda each: _signed(each.latest), "status"),
        Column("By count", lambda each: _percent(each.latest.lines), "figure"),
        Column("Over time", partial(_bars, attrgetter("lines"), "count")),
        Column("By value", lambda each: _percent(each.latest.value), "figure"),
        Column("Over time", partial(_bars, attrgetter("value"), "value")),
    ]
    empty = "Nothing has been filed yet. A preparer starts a filing from its report’s page."
    context = {
        "latest": Listing(request, "latest", "Latest period", series, latest, has_controls=False, empty=empty),
        "periods": Listing(request, "proven", "How much is proven, by period", rows, _COLUMNS, page_size=500),
        "misstated": misstating(signed_in(request), filing__among=[each.pk for each in filings]),
        "shows_all": shows_all,
        "has_earlier": has_earlier,
        "period_count": PERIODS,
    }
    return render_page(request, "pages/board.html", context)


def _standing_filings(reader: User, periods: int | None) -> tuple[list[Filing], bool]:
    """Returns those of each report's and entity's last periods, latest first, and whether any is left out."""
    standing = queries.visible_filings(reader).filter(~queries.is_replaced())
    listed: Any = list(standing.order_by("-period").values_list("pk", "period", "report", "entity", named=True))
    ids = []
    for own in grouped(listed, attrgetter("report", "entity")).values():
        kept = list(dict.fromkeys(each.period for each in own))[:periods]
        ids += [each.pk for each in own if each.period >= kept[-1]]
    filings = standing.filter(pk__among=ids).select_related("progress", "freeze").defer("named_runs")
    return list(filings.order_by("report__title", "report", "entity", "-period", "-pk")), len(ids) < len(listed)


def _signed(row: Proven) -> str:
    return row.filing.progress.signed_as or "not signed"


def _percent(share: Share) -> str:
    return "–" if share.percent is None else f"{share.percent}%"


def _bars(share_of: ShareOf, measure: str, series: Series) -> str:
    width = max(min(140 // len(series.periods), 9), 3)
    bars: list[dict[str, Any]] = [
        {
            "x": number * width + 1,
            "height": (height := round(BAR_HEIGHT * float(share_of(row).percent or 0) / 100, 1)),
            "y": round(BAR_HEIGHT - height, 1),
            "is_attested": row.filing.progress.signed_as == ATTESTED,
            "words": f"{row.filing.period}, {_signed(row)}: {_percent(share_of(row))}",
        }
        for number, row in enumerate(reversed(series.periods))
    ]
    context = {
        "bars": bars,
        "measure": measure,
        "bar_width": width - 2,
        "width": width * len(bars),
        "height": BAR_HEIGHT,
    }
    return render_to_string("pages/bars.html", context)


def _period(row: Proven) -> str:
    return f"{row.filing.period}{', amendment' * bool(row.filing.amends_id)}"


def _lines(row: Proven) -> str:
    return f"{row.lines.proven:,} of {row.lines.total:,}"


def _value(row: Proven) -> str:
    return money.accounting(row.value.proven, places=0, symbol=money.symbol_of(row.filing.currency))


_COLUMNS = [
    Column("Report", "filing.title"),
    Column("Entity", "filing.entity"),
    Column("Period", "filing.period", "day", link="filing", on_page=_period),
    Column("Signed", _signed, "status"),
    Column("Lines proven", lambda row: int(row.lines.proven), "figure", on_page=_lines),
    Column("By count", "lines.percent", "figure", on_page=lambda row: _percent(row.lines)),
    Column("Value proven", "value.proven", "figure", on_page=_value),
    Column("By value", "value.percent", "figure", on_page=lambda row: _percent(row.value)),
    Column("Lines", lambda row: int(row.lines.total), is_shown=False),
    Column("Value", "value.total", is_shown=False),
    Column("Currency", "filing.currency", is_shown=False),
    Column("Still being tested", "filing.progress.pending", is_shown=False),
    Column("Version", lambda row: "Amendment" if row.filing.amends_id else "Original", is_shown=False),
    Column("Filing", "filing.pk", is_shown=False),
]
