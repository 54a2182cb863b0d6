"""The pages that lay lines out as the form does: one schedule, or what a search finds in all of them."""

from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.addresses import address_with
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import is_asked_for, render_page
from reviews.filings import queries
from reviews.filings.form_layout import lay_out
from reviews.pages.figures import Figures
from reviews.pages.form_search import codes_matching
from reviews.signoff.actions.line_reviews import check_may_review
from reviews.signoff.actions.schedule_signoffs import check_may_sign_off, sign_off_schedule
from reviews.signoff.forms import SignatureForm
from reviews.signoff.models import SCHEDULE_STATEMENTS
from reviews.signoff.schedules import find_schedule
from reviews.signoff.standing import ScheduleStanding, Standing
from tieout_engine.errors import Refused
from tieout_engine.verdicts import Status

# The largest schedule of the Call Report fits on one page. Captions are long, so a page of search results has fewer.
LINES_A_PAGE, FOUND_A_PAGE = 400, 200

KEY = [*(status.value for status in reversed(Status)), "reviewed"]
_AS_LIST = {"page": None, "lines-page": 1}


class Filter(NamedTuple):
    name: str
    label: str
    codes: set[str]


def filters_of(standing: Standing, codes: set[str]) -> list[Filter]:
    """Returns the ways to narrow these lines down."""
    ways = [
        ("", "All", codes),
        ("attention", "Needs attention", standing.needing_attention),
        *((concern.value, concern.label, some) for concern, some in standing.concerns.items()),
        ("blank", "Blank", {code for code, line in standing.lines.items() if line.is_blank}),
        ("unreviewed", "Not reviewed", standing.unreviewed),
    ]
    return [Filter(name, label, codes & some) for name, label, some in ways]


def filing_lines(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    standing = Standing(reader, queries.find_filing(reader, filing_id))
    context = _lines(request, standing, standing.schedules, FOUND_A_PAGE) | {"is_pending": standing.whole.pending}
    return render_page(request, "pages/filing_lines.html", context, export_prefix=standing.filing.export_prefix)


def schedule(request: HttpRequest, filing_id: int, schedule: str) -> HttpResponseBase:
    reader = signed_in(request)
    if request.method == "POST":
        reader.require(Ability.SIGN)
    filing = queries.find_filing(reader, filing_id)
    asked, form = find_schedule(filing, schedule), SignatureForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            messages.success(request, f"{sign_off_schedule(filing, asked, **form.cleaned_data, actor=reader)}.")
            return redirect(request.path)
    standing = Standing(reader, filing)
    at = filing.form.schedules.index(asked)
    shown = standing.schedules[at]
    context = {
        **_lines(request, standing, [shown], LINES_A_PAGE),
        **_sign_off(shown),
        "shown": shown,
        "form": form,
        "before": standing.schedules[:at][-1:],
        "after": standing.schedules[at + 1 :][:1],
        "is_pending": shown.pending,
    }
    prefix = f"{filing.export_prefix}-{asked.code}"
    return render_page(request, "pages/schedule.html", context, export_prefix=prefix)


def _lines(request: HttpRequest, standing: Standing, among: list[ScheduleStanding], size: int) -> dict[str, Any]:
    """Returns the context of pages/form/lines.html."""
    text, figures = request.GET.get("find", "").strip(), Figures(standing)
    codes = {code for each in among for code in each.schedule.lines}
    filters = filters_of(standing, codes & codes_matching(standing.filing, text) if text else codes)
    chosen = next((each for each in filters if each.name == request.GET.get("show")), filters[0])
    placed = [(each, code) for each in among for code in each.schedule.lines if code in chosen.codes]
    context = {
        "filing": standing.filing,
        "prior": figures.prior,
        "text": text,
        "chosen": chosen,
        "filters": [
            (each, address_with(request, show=each.name or None, page=None))
            for each in filters
            if each.codes or each is chosen or each.name in ("", "attention")
        ],
    }
    if is_asked_for(request, "lines"):
        return context | {"lines": figures.listing(request, dict.fromkeys(code for _, code in placed))}
    page = Paginator(placed, size).get_page(request.GET.get("page"))
    found = {each.line.code: each for each in figures.of({code for _, code in page})}
    parts = [
        (part, lay_out(part.schedule.code, ((found[code].line.definition, found[code]) for _, code in some)))
        for part, some in groupby(page, lambda each: each[0])
    ]
    return context | {"page": page, "parts": parts, "key": KEY, "as_list": address_with(request, **_AS_LIST)}


def _sign_off(shown: ScheduleStanding) -> dict[str, Any]:
    """Returns the context of signoff/schedule_signoff.html, and whether the reader can mark the schedule's lines."""
    review, reader, context = shown.review, shown.standing.reader, dict[str, Any]()
    if review:
        signers = zip(SCHEDULE_STATEMENTS.items(), (review.preparer, review.reviewer), strict=True)
        context["steps"] = [(step, said, signer, review.in_force.get(step)) for (step, said), signer in signers]
    if shown.pending:
        return context
    with suppress(Refused):
        check_may_review(shown.standing.filing, [shown.schedule.code], reader)
        context["can_mark"] = shown.reviewed.done < shown.reviewed.total
    if review and review.next_meaning and review.next_signer == reader:
        try:
            check_may_sign_off(review, review.next_meaning, reader)
            context["can_sign"] = True
        except Refused as refusal:
            context["why_not"] = refusal.message
    return context
