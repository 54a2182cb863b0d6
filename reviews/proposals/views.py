"""The pages that list, show, edit and decide on proposals, and the policy's page."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import messages
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import refusals_shown_on
from lineage_app.core.web.listings import Column, Listing, render_page
from reviews.proposals import queries
from reviews.proposals.actions import policies, proposals
from reviews.proposals.actions.decisions import check_may_decide, decide
from reviews.proposals.forms import DecisionForm, PolicyForm, ReasonForm
from reviews.proposals.models import Choice, Policy, Proposal, ProposalKind, State
from tieout_engine.errors import Refused


def proposals_listing(request: HttpRequest, rows: QuerySet[Proposal], caption: str, *, empty: str = "None.") -> Listing:
    columns = [
        Column("Proposal", str, link="", sort="id"),
        Column("What", "title"),
        Column("Effect", lambda each: each.effect, "figure", on_page=lambda each: each.effect_text),
        Column("Proposed by", lambda each: each.author or each.proposer.username, sort="proposer__username"),
        Column("Proposed", "proposed_at", "time"),
        Column("Approved by", "approved_by"),
        Column("State", Proposal.get_state_display, "status", sort="state"),
        Column("Currency", lambda each: each.effect_currency, is_shown=False),
    ]
    search = ["kind", "title", "reason", "state", "author", "proposer__username", "approved_by"]
    return Listing(request, "proposals", caption, rows, columns, search, empty=empty)


def proposal_list(request: HttpRequest) -> HttpResponseBase:
    state = request.GET.get("state", "")
    rows = queries.visible_proposals(signed_in(request), state=state)
    listing = proposals_listing(request, rows, "Proposals", empty="Nothing has been proposed.")
    return render_page(request, "proposals/proposals.html", {"listing": listing, "state": state})


def decision_context(proposal: Proposal, reader: User, form: DecisionForm | None = None) -> dict[str, Any]:
    """Returns the context of proposals/decisions.html, which the page of every kind includes."""
    offered, refusals = [], {}
    for choice in Choice:
        try:
            check_may_decide(proposal, choice, reader)
            offered.append(choice.value)
        except Refused as refusal:
            refusals[choice] = refusal.message
    to_take_part = queries.ability_for(proposal, reader)
    needed = to_take_part
    if proposal.kind == ProposalKind.CHANGE:
        needed = Ability.PROPOSE_WORKBOOKS if proposal.content["logic"].get("workbook") else Ability.PROPOSE_CHANGES
    is_asked = proposal.state == State.VALIDATED and reader.can(Ability.DECIDE)
    if not reader.can(to_take_part):  # an author may have any role
        offered.clear()
    if Choice.WITHDRAW in offered and {Choice.REJECT, Choice.REVOKE}.intersection(offered):
        offered.remove(Choice.WITHDRAW)
    return {
        "proposal": proposal,
        "decisions": proposal.decisions.select_related("made_by"),
        "approvals_given": proposal.approvals.count(),
        "is_author_unknown": bool(proposal.author) and len(queries.owners(proposal)) == 1,
        "may_edit": proposal.is_open and reader.can(needed) and queries.is_owner(proposal, reader),
        "offered": offered,
        "why_not": refusals.get(Choice.APPROVE) if is_asked else None,
        "decision_form": form or DecisionForm(proposal, with_dates=offered != [Choice.WITHDRAW]),
    }


def proposal(request: HttpRequest, proposal_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    shown = queries.find_proposal(reader, proposal_id)
    if shown.get_absolute_url() != request.path:
        return redirect(shown)
    return render(request, "proposals/proposal.html", decision_context(shown, reader))


@require_POST
def decision(request: HttpRequest, proposal_id: int) -> HttpResponseBase:
    actor = signed_in(request)
    shown = queries.find_proposal(actor, proposal_id)
    actor.require(queries.ability_for(shown, actor))
    form = DecisionForm(shown, request.POST)
    if form.is_valid():
        with refusals_shown_on(form):
            made = decide(shown, **form.cleaned_data, actor=actor)
            is_first = made.choice == Choice.APPROVE and made.proposal.state != State.APPROVED
            messages.success(request, f"{made}.{' It needs a second approval.' if is_first else ''}")
            return redirect(shown)
    return render(request, "proposals/decide.html", decision_context(shown, actor, form))


def proposal_form_page(
    request: HttpRequest, form: ReasonForm, propose: Callable[..., Proposal], back: Model, **context: object
) -> HttpResponseBase:
    """Shows a form, or redirects to the proposal that `propose` makes of it. Give it a `heading` and a `lede`."""
    if form.is_valid():
        with refusals_shown_on(form):
            return redirect(propose(**form.arguments()))
    return render(request, "proposals/form.html", {"form": form, "back": back, "button": "Propose it", **context})


def edit_proposal(request: HttpRequest, proposal_id: int) -> HttpResponseBase:
    actor = signed_in(request)
    shown = queries.find_proposal(actor, proposal_id)
    actor.require(queries.ability_for(shown, actor))
    if shown.kind == ProposalKind.CHANGE:
        return redirect("edit-change", shown.pk)
    form = ReasonForm(request.POST or None, request.FILES or None, initial={"reason": shown.reason})
    lede = "Editing it voids the approvals given so far. To change what it does, withdraw it and propose another."
    context = {"heading": f"Edit {shown}", "lede": lede, "button": "Submit it again", "returned": shown.last_return}
    return proposal_form_page(request, form, partial(proposals.resubmit, shown, actor=actor), shown, **context)


def attachment(request: HttpRequest, proposal_id: int, attachment_id: int) -> HttpResponseBase:
    return queries.download_attachment(signed_in(request), proposal_id, attachment_id)


def policy(request: HttpRequest) -> HttpResponseBase:
    actor = signed_in(request)
    if request.method == "POST":
        actor.require(Ability.SET_POLICY)
    current = Policy.current()
    form = PolicyForm(request.POST or None, initial=vars(current))
    if form.is_valid():
        with refusals_shown_on(form):
            if proposed := policies.set_policy(**form.cleaned_data, actor=actor):
                messages.info(request, "What loosens the policy waits for a risk officer. Anything else is saved.")
                return redirect(proposed)
            messages.success(request, "Saved.")
            return redirect("policy")
    context = {"form": form, "policy": current, "proposed": queries.open_policy_proposals()}
    return render(request, "proposals/policy.html", context)


urlpatterns = [
    path("proposals", proposal_list, name="proposals"),
    path("proposals/<int:proposal_id>", proposal, name="proposal"),
    path("proposals/<int:proposal_id>/decide", decision, name="decide"),
    path("proposals/<int:proposal_id>/edit", edit_proposal, name="edit-proposal"),
    path("proposals/<int:proposal_id>/attachments/<int:attachment_id>", attachment, name="attachment"),
    path("policy", policy, name="policy"),
]
