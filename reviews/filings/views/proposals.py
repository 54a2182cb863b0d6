"""The pages that propose an adjustment or a declaration."""

from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponseBase

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.graph.models import Job
from lineage_app.graph.name_lookup import name_in_query
from lineage_app.snapshots import store
from reviews.filings import queries
from reviews.filings.actions.adjustments import propose_adjustment
from reviews.filings.actions.declarations import propose_declaration
from reviews.filings.declarations import find_version
from reviews.filings.draft_forms import AdjustmentForm
from reviews.filings.forms import DeclarationForm
from reviews.proposals.models import Proposal, ProposalKind
from reviews.proposals.queries import find_proposal
from reviews.proposals.uploads import Upload
from reviews.proposals.views import proposal_form_page
from tieout_engine import money
from tieout_engine.text import quoted


def new_adjustment(request: HttpRequest, filing_id: int, code: str) -> HttpResponseBase:
    actor = signed_in(request).require(Ability.PROPOSE_EXCEPTIONS)
    shown = queries.find_line(actor, filing_id, code)
    queries.require_draft(shown.filing)  # before anyone writes a reason
    like = request.GET.get("like", "")
    earlier = find_proposal(actor, int(like)) if like.isdecimal() and len(like) < 19 else None
    initial, kept = (_copy_of(earlier, code), _attached_to(earlier)) if earlier else ({}, [])
    form = AdjustmentForm(shown, request.POST or None, request.FILES or None, initial=initial, kept=kept)
    lede = f"To {shown.label} in {shown.filing}. Once a risk officer approves it, it moves the line and its totals."
    propose = partial(propose_adjustment, shown.filing, actor=actor)
    return proposal_form_page(request, form, propose, shown, heading="Propose an adjustment", lede=lede)


def _copy_of(proposal: Proposal, code: str) -> dict[str, Any]:
    """Returns the form's fields for an entry like an earlier one."""
    entered = proposal.adjustments.filter(is_rolled_up=False).values_list("line__code", "amount")
    typed = {each: money.plain(amount, places=0, separators=True) for each, amount in entered}
    amount = typed.pop(code, "")
    return {"amount": amount, "lines": [" ".join(pair) for pair in typed.items()], "reason": proposal.reason}


def _attached_to(proposal: Proposal) -> list[Upload]:
    """Returns the files that support an earlier adjustment, if the store still has them."""
    files = proposal.attachments.filter(proposal__kind=ProposalKind.ADJUSTMENT)
    return [Upload(each.name, each.stored_as, each.size) for each in files if store.is_intact(each.stored_as)]


def new_declaration(request: HttpRequest) -> HttpResponseBase:
    """Shows the form for a declaration. The address names the version and the kind, and can fill in the fields."""
    actor, asked = signed_in(request).require(Ability.DECLARE), request.GET.dict()
    version = find_version(name_in_query(asked, Job), asked.get("fingerprint", ""))
    form = DeclarationForm(version, asked.get("kind", ""), request.POST or None, request.FILES or None, initial=asked)
    lede = (
        f"For version {version.fingerprint[:12]} of {quoted(version.job)}. "
        "Once a risk officer approves it, the lines that rest on this version are judged again."
    )
    propose = partial(propose_declaration, version, kind=form.kind, actor=actor)
    return proposal_form_page(request, form, propose, version.job, heading=form.heading, lede=lede)
