"""Sets the policy. An admin tightens it at once, and proposes whatever would loosen it."""

from decimal import Decimal
from typing import Any

import msgspec
from django.db import transaction
from django.urls import reverse

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.journal import actions as journal
from reviews.proposals.actions.proposals import lock_decisions, propose
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import OPEN, Policy, Proposal, ProposalKind
from reviews.proposals.queries import open_policy_proposals
from tieout_engine import money
from tieout_engine.errors import BadInput

_LABELS = {
    "threshold": "The threshold for two approvers",
    "currency": "The threshold’s currency",
    "days_to_decide": "The number of days to decide on a proposal",
    "days_to_ratify": "The number of days to ratify an emergency change",
    "days_to_file": "The number of days to file",
    "requires_line_review": "The review of every line",
    "material_amount": "The amount from which a misstatement is material",
    "material_percent": "The percentage from which a misstatement is material",
    "material_line": "The line that it is a percentage of",
}
_MATERIAL_LIMITS = ("material_amount", "material_percent")
_MATERIALITY = (*_MATERIAL_LIMITS, "material_line")
_NUMBERS = ("threshold", *_MATERIAL_LIMITS)


@transaction.atomic
def set_policy(*, actor: User, **values: Any) -> Proposal | None:
    """Saves the values that do not loosen the policy, and returns a proposal for any that do."""
    actor.require(Ability.SET_POLICY)
    policy = lock_decisions()
    values = _values_of(policy) | values | {"currency": values.get("currency") or policy.currency}
    _check(values)
    looser = [name for name, value in values.items() if name not in _MATERIALITY and _loosens(policy, name, value)]
    looser += [*_MATERIALITY, "currency"] if _loosens_materiality(policy, values) else []
    before = {name: getattr(policy, name) for name in looser}
    if not before or values | before != _values_of(policy):
        _apply(policy, values | before, actor)
    if not before:
        return None
    content = msgspec.to_builtins(
        {"noun": "policy", "before": before, "after": {name: values[name] for name in before}}
    )
    if same := next((each for each in open_policy_proposals() if each.content == content), None):
        return same
    return propose(
        ProposalKind.POLICY,
        "policy",
        title="Loosen the policy",
        reason="An admin saved a looser policy.",
        about=reverse("policy"),
        details=[
            f"{_LABELS[name]} goes from {_shown(name, _values_of(policy))} to {_shown(name, values)}."
            for name, old in before.items()
            if old != values[name]
        ],
        content=content,
        effect=Decimal(0),  # so that a bank with one risk officer can undo a threshold
        actor=actor,
    )


def _check(values: dict[str, Any]) -> None:
    for name in _NUMBERS:
        if values[name] is not None and values[name] < 0:
            raise BadInput("A threshold is zero or more.", field=name)
    if (values["material_percent"] or 0) > 100:
        raise BadInput("A percentage is 100 at most.", field="material_percent")
    codes = Policy(material_line=values["material_line"]).material_codes
    if (values["material_percent"] is None) == bool(codes):
        missing = "material_percent" if codes else "material_line"
        raise BadInput("Give both the percentage and the code of its line, or neither.", field=missing)


def _loosens_materiality(policy: Policy, new: dict[str, Any]) -> bool:
    """Returns whether the new rule could call immaterial what the old one does not. Without a rule, nothing is."""
    if all(new[name] is None for name in _MATERIAL_LIMITS):
        return False
    return (
        all(getattr(policy, name) is None for name in _MATERIAL_LIMITS)
        or any(_loosens(policy, name, new[name]) for name in _MATERIAL_LIMITS)
        or policy.material_line not in ("", new["material_line"])
        or (policy.material_amount is not None and new["currency"] != policy.currency)
    )


def _loosens(policy: Policy, name: str, new: Any) -> bool:
    old = getattr(policy, name)
    if name == "currency":  # effects in the new one could then pass as small
        return policy.threshold is not None and new != old
    if isinstance(old, bool):
        return old and not new
    return old is not None and (new is None or new > old)


def _shown(name: str, values: dict[str, Any]) -> str:
    if isinstance(value := values[name], bool):
        return "required" if value else "optional"
    if isinstance(value, Decimal):
        is_percent = name == "material_percent"
        return f"{money.plain(value, places=0)}%" if is_percent else money.in_currency(value, values["currency"])
    return "none" if value in (None, "") else str(value)


def _values_of(policy: Policy) -> dict[str, Any]:
    return {name: getattr(policy, name) for name in _LABELS}


def _read(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: Decimal(value) if name in _NUMBERS and value else value for name, value in stored.items()}


def _apply(policy: Policy, values: dict[str, Any], actor: User) -> None:
    for name, value in values.items():
        setattr(policy, name, value)
    journal.save_with_history(policy, actor=actor)
    journal.record("policy_set", _values_of(policy), actor=actor, about=[policy])
    # A laxer policy does not reach back to what is already open.
    for proposal in Proposal.objects.filter(state__in=OPEN):
        if (needed := policy.approvers_for(proposal)) > proposal.approvers_needed:
            proposal.approvers_needed = needed
            proposal.save(update_fields=["approvers_needed"])
            facts = {"id": proposal.pk, "approvers_needed": needed}
            journal.record("second_approver_required", facts, actor=actor, about=[proposal])


def _check_is_unchanged(proposal: Proposal) -> None:
    if not _read(proposal.content["before"]).items() <= _values_of(Policy.current()).items():
        raise WrongState("The policy has changed since this was proposed. Reject it, and have it proposed again.")


def _loosen(proposal: Proposal, actor: User) -> None:
    _apply(lock_decisions(), _read(proposal.content["after"]), actor)


RULES[ProposalKind.POLICY] = Rules(on_approval=_loosen, check=_check_is_unchanged)
