from collections import Counter
from dataclasses import replace
from decimal import Decimal
from functools import partial
from operator import attrgetter

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, is_asked_for, render_page
from lineage_app.findings.queries import find_finding
from reviews.filings.adjustments import adjustments_on
from reviews.filings.digests import filing_digest, stored_line_digests
from reviews.filings.ledger.queries import Ledger
from reviews.filings.ledger.ties import State as TieState
from reviews.filings.models import Filing
from reviews.filings.queries import find_filing, find_line, has_been_replaced
from reviews.filings.views.filings import SOURCE_COLUMNS
from reviews.proposals.forms import ReasonForm
from reviews.proposals.models import Policy
from reviews.proposals.queries import visible_proposals
from reviews.proposals.views import proposal_form_page
from reviews.signoff import queries, schedule_views
from reviews.signoff.actions import amendments, line_reviews
from reviews.signoff.actions.signatures import check_may_sign, sign_filing
from reviews.signoff.actions.waivers import propose_waiver
from reviews.signoff.amendment_comparison import UNDERWAY, Causes, Compared, compare_with_amended
from reviews.signoff.assumptions import assumptions_of, traces_of
from reviews.signoff.blockers import ACCEPTED, blockers_of
from reviews.signoff.forms import AmendmentRequestForm, SignatureForm, TextForm
from reviews.signoff.listings import schedules_listing, value_column
from reviews.signoff.models import SIGNERS, STATEMENTS, Meaning, Waiver
from reviews.signoff.standing import Standing
from tieout_engine import money
from tieout_engine.errors import BadInput, Refused

BLOCKERS_A_PAGE, COMPARED_A_PAGE = 10, 100


def sign_off(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    if request.method == "POST":
        reader.require(Ability.SIGN)
    filing = find_filing(reader, filing_id)
    form = SignatureForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            messages.success(request, f"{sign_filing(filing, **form.cleaned_data, actor=reader)}.")
            return redirect("sign-off", filing.pk)
    meaning, why_not = queries.next_meaning(filing), None
    try:
        check_may_sign(filing, meaning or Meaning.ATTESTED, reader)
    except Refused as refusal:
        why_not = refusal.message
    signatures = {each.meaning: each for each in filing.signatures.prefetch_related("waivers")}
    blockers, signed_under = blockers_of(filing, reader=reader), Waiver.objects.filter(signatures__filing=filing)
    waivers = {*queries.waivers_on(filing), *signed_under.select_related("proposal__proposer")}
    shown = set(visible_proposals(reader).filter(pk__in=[each.pk for each in waivers]).values_list("pk", flat=True))
    standing, traces = Standing(reader, filing), traces_of(filing)
    sources = {step.key: step for steps in traces for step in steps.sources}
    declared = {(step.title, each) for steps in traces for step in steps.hops for each in step.hop.declared}
    context = {
        "filing": filing,
        "digest": filing_digest(filing, stored_line_digests(filing)),
        "meaning": meaning,
        "due_on": queries.due_on(filing, Policy.current()),
        "steps": [(each, STATEMENTS[each], SIGNERS[each], signatures.get(each)) for each in Meaning],
        "has_the_role": meaning and reader.can(queries.ability_for(meaning)),
        "can_be_amended": signatures and not has_been_replaced(filing),
        "blockers": blockers,
        "blocker_page": Paginator(blockers, BLOCKERS_A_PAGE).get_page(request.GET.get("blockers")),
        "is_temporary": any(each.is_temporary for each in blockers),
        "form": form,
        "why_not": why_not,
        "waivers": sorted((each for each in waivers if each.pk in shown), key=lambda each: each.pk),
        "accepted": [each for rule in ACCEPTED for each in rule(reader, filing)],
        "hidden_waivers": len(waivers) - len(shown),
        "adjustments": adjustments_on(filing),
        "ledger": (ledger := Ledger(filing)),
        "ties": _ties(ledger),
        "blanks": [code for code, line in standing.lines.items() if line.is_blank],
        "standing": standing,
        "sources": Listing(request, "sources", "Its sources", list(sources.values()), SOURCE_COLUMNS, page_size=25),
        "assumptions": assumptions_of(filing),
        "declarations": sorted(declared, key=lambda each: each[1].proposal_id),
    }
    if standing.is_short or is_asked_for(request, "lines"):
        context["lines"] = _review_listing(request, filing)
    if not standing.is_short:
        context["schedules"] = schedules_listing(request, standing)
    return render_page(request, "signoff/sign_off.html", context, export_prefix=filing.export_prefix)


def _ties(ledger: Ledger) -> dict[str, object]:
    """Returns the ties that a signer has to read, which are the broken and the typed, and how many others tie."""
    ties = ledger.ties
    notable = sorted((each for each in ties if each.typed or each.state != TieState.TIED), key=lambda each: each.state)
    return {"notable": notable, "others": len(ties) - len(notable)}


def _review_listing(request: HttpRequest, filing: Filing) -> Listing:
    lines = list(filing.lines.with_values().with_statuses())
    ticks = queries.ticks_on(filing, {line.code: line.proof.review_digest for line in lines})
    asked = Counter(queries.questions_on(filing).filter(answers=None).values_list("line__code", flat=True))
    columns = [
        Column("Line", "label", link=lambda line: f"{line.get_absolute_url()}#review"),
        value_column(f"Filed ({money.symbol_of(filing.currency).strip()})", lambda line: line),
        Column("Status", "proof.status", "status"),
        Column("Reviewed by", lambda line: str(ticks[line.code].made_by) if line.code in ticks else ""),
        Column("Open questions", lambda line: asked[line.code] or None, "number"),
    ]
    if any(line.since_signing for line in lines):
        columns.insert(3, Column("Since signing", lambda line: (line.since_signing or line.proof).status, "status"))
    return Listing(request, "lines", f"Lines: {len(ticks)} of {len(lines)} reviewed", lines, columns, page_size=200)


def comparison(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    filing = find_filing(reader, filing_id)
    # An amendment changes few of a long form's lines, so those are shown unless all are asked for.
    is_long = filing.lines.count() > COMPARED_A_PAGE
    only_moved = is_long and not {"all", "lines-export"} & request.GET.keys()
    rows, unit = compare_with_amended(reader, filing, only_moved=only_moved), money.symbol_of(filing.currency).strip()
    signed_unit = next((money.symbol_of(each.old.filing.currency).strip() for each in rows if each.old), unit)
    columns = [
        Column("Line", "line.label", on_page=lambda each: each.line.short_label),
        value_column(f"As signed ({signed_unit})", attrgetter("old"), link="old"),
        value_column(f"Amended ({unit})", attrgetter("new"), link="new"),
        value_column(f"Difference ({unit})", attrgetter("line"), value_of=lambda each: each.difference or None),
        *(_cause_column(name, rows) for name in Causes._fields),
        Column("Status then", "old.proof.status", "status"),
        Column("Status now", "new.proof.status", "status"),
        Column("What changed", lambda each: "; ".join(each.what_changed)),
        Column("Why it is not split", "not_split", is_shown=any(each.not_split for each in rows)),
    ]
    listing = Listing(
        request,
        "lines",
        "The amendment, line by line",
        rows,
        columns,
        page_size=COMPARED_A_PAGE,
        empty="No value differs.",
    )
    context = {"filing": filing, "lines": listing, "moved": sum(each.has_moved for each in rows)}
    context |= {
        "is_pending": filing.progress.pending or any(each.not_split == UNDERWAY for each in rows),
        "only_moved": only_moved,
    }
    return render_page(request, "signoff/comparison.html", context, export_prefix=filing.export_prefix)


def _cause_column(name: str, rows: list[Compared]) -> Column:
    """Returns the column of one cause. All but data, logic and adjustments show only if they have an amount."""

    def amount_of(row: Compared) -> Decimal | None:
        return (row.causes and money.without_noise(getattr(row.causes, name), row.line.filed)) or None

    title = "Data or logic" if name == "unsplit" else name.replace("_", " ").capitalize()
    is_shown = name in ("data", "logic", "adjustments") or any(map(amount_of, rows))
    return replace(value_column(title, attrgetter("line"), value_of=amount_of), is_shown=is_shown)


def request_amendment(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.REVIEW_FILINGS)
    filing, form = find_filing(actor, filing_id), AmendmentRequestForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            finding = amendments.request_amendment(filing, **form.cleaned_data, actor=actor)
            told = f"It is in the queue of {finding.owner}." if finding.owner else "Give it an owner."
            messages.success(request, f"You have asked for an amendment. {told}")
            return redirect(finding)
    lede = "It opens a finding for whoever created the filing, which blocks any further signature on this one."
    context = {"form": form, "heading": "Ask for an amendment", "lede": lede, "button": "Ask", "back": filing}
    return render(request, "proposals/form.html", context)


@require_POST
def tick(request: HttpRequest, filing_id: int, code: str) -> HttpResponseBase:
    """Marks a line as reviewed and goes on to the next, since a review goes down the form."""
    actor = signed_in(request).require(Ability.REVIEW_FILINGS)
    line = find_line(actor, filing_id, code)
    line_reviews.tick_line(line, shown_digest=request.POST.get("digest", ""), actor=actor)
    messages.success(request, f"{line.short_label} is marked as reviewed.")
    return redirect(
        line.filing.lines.with_values().filter(position__gt=line.position).first()
        or reverse("sign-off", args=[filing_id])
    )


@require_POST
def ask_or_answer(request: HttpRequest, filing_id: int, code: str, question_id: int | None = None) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.COMMENT)
    line, form = find_line(actor, filing_id, code), TextForm(request.POST)
    if not form.is_valid():
        raise BadInput(str(form.errors["text"][0]), field="text")
    if question_id is None:
        line_reviews.ask_question(line, **form.cleaned_data, actor=actor)
    else:
        question = get_object_or_404(queries.questions_on_line(line), pk=question_id)
        line_reviews.answer_question(question, **form.cleaned_data, actor=actor)
    return redirect(f"{line.get_absolute_url()}#review")


def new_waiver(request: HttpRequest, finding_id: int) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.PROPOSE_EXCEPTIONS)
    finding = find_finding(actor, finding_id)
    form = ReasonForm(request.POST or None, request.FILES or None)
    lede = f"{finding.message} Once a risk officer approves, it blocks nothing, and is shown beside signatures."
    propose = partial(propose_waiver, finding, actor=actor)
    return proposal_form_page(request, form, propose, finding, heading="Propose a waiver", lede=lede)


_LINE = "filings/<int:filing_id>/lines/<str:code>"
urlpatterns = [
    path("filings/<int:filing_id>/sign-off", sign_off, name="sign-off"),
    path("filings/<int:filing_id>/comparison", comparison, name="comparison"),
    path("filings/<int:filing_id>/request-amendment", request_amendment, name="request-amendment"),
    path("filings/<int:filing_id>/ticks/<path:schedule>", schedule_views.tick_schedule, name="tick-schedule"),
    path("reports/<slug:slug>/assignments", schedule_views.assignments, name="assignments"),
    path(f"{_LINE}/tick", tick, name="tick"),
    path(f"{_LINE}/questions", ask_or_answer, name="ask"),
    path(f"{_LINE}/questions/<int:question_id>", ask_or_answer, name="answer"),
    path("findings/<int:finding_id>/new-waiver", new_waiver, name="new-waiver"),
]
