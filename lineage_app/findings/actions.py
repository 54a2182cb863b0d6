"""Opens, closes, assigns, waives and comments on findings."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.hooks import flow
from lineage_app.findings.models import Comment, Finding, FindingKind, FindingOrigin, State
from lineage_app.findings.notifications.actions import notify
from lineage_app.journal import actions as journal
from tieout_engine.errors import BadInput
from tieout_engine.money import DOLLAR
from tieout_engine.text import quoted

_JOURNALLED = (
    "id",
    "kind",
    "origin",
    "subject",
    "message",
    "state",
    "amount",
    "currency",
    "run_id",
    "snapshot",
    "blocks_while_open",
)


@dataclass(frozen=True)
class Cause:
    """One problem that a check found, from which a finding is opened."""

    kind: FindingKind
    subject: str
    message: str
    address: str
    # Tells apart the causes of one kind that one check can find.
    about: str = ""
    run_id: int | None = None
    snapshot: str = ""
    amount: Decimal | None = None
    currency: str = DOLLAR
    blocks_while_open: bool = True
    declaration: dict[str, Any] | None = None


@transaction.atomic
def report_causes(origin: FindingOrigin, causes: Iterable[Cause]) -> None:
    """Opens a finding for each new cause that a check found, and closes those that it no longer finds.

    The checks are Tieout's own, so the journal names no actor.
    """
    found = {origin.key_of(cause.kind, cause.about): cause for cause in causes}
    known = Finding.objects.select_for_update().filter(origin=str(origin)).exclude(state=State.CLOSED)
    for finding in known.order_by("pk"):
        cause = found.pop(finding.key, None)
        if cause is None:
            finding.state, finding.closed_at = State.CLOSED, timezone.now()
            _save("finding_closed", finding)
        elif (finding.message, finding.amount, finding.currency) != (cause.message, cause.amount, cause.currency):
            # A waiver was for what the finding said then.
            finding.message, finding.amount, finding.state = cause.message, cause.amount, State.OPEN
            finding.address, finding.declaration, finding.currency = cause.address, cause.declaration, cause.currency
            _save("finding_updated", finding)
        elif (finding.address, finding.declaration) != (cause.address, cause.declaration):
            finding.address, finding.declaration = cause.address, cause.declaration
            finding.save(update_fields=["address", "declaration"])
    opened = []
    for key, cause in found.items():
        fields = {name: value for name, value in asdict(cause).items() if name != "about"}
        finding = Finding(origin=str(origin), raised_by=origin.check, checked_id=origin.checked_id, key=key, **fields)
        _save("finding_opened", finding)
        notify("finding_opened", f"{finding}, {cause.kind.label}: {cause.subject}", finding.get_absolute_url())
        opened.append(finding.pk)
    if opened:
        flow.findings_opened(opened)


@transaction.atomic
def assign_finding(finding: Finding, *, owner: User | None, due_on: date, actor: User) -> Finding:
    actor.require(Ability.ASSIGN_FINDINGS)
    finding = Finding.objects.select_for_update().get(pk=finding.pk)
    if finding.state == State.CLOSED:
        raise WrongState(f"{finding} is closed.")
    if owner and not owner.can(Ability.ANSWER):
        raise BadInput(f"{quoted(owner)} is not an active engineer, preparer or risk officer.", field="owner")
    finding.owner, finding.due_on, finding.is_assigned = owner, due_on, True
    finding.save(update_fields=["owner", "due_on", "is_assigned"])
    facts = {"id": finding.pk, "owner": owner and owner.username, "due_on": due_on}
    journal.record("finding_assigned", facts, actor=actor, about=[finding])
    if owner:
        text = f"{actor} gave {finding} to {owner}, due on {due_on}: {finding.subject}"
        notify("finding_assigned", text, finding.get_absolute_url(), {owner} - {actor})
    return finding


@transaction.atomic
def comment_on(finding: Finding, *, text: str, actor: User) -> Comment:
    actor.require(Ability.COMMENT)
    entry_id = journal.record("finding_commented", {"id": finding.pk, "text": text}, actor=actor, about=[finding])
    owners = {finding.owner} - {actor} if finding.owner else set()
    notify("finding_commented", f"{actor} commented on {finding}.", finding.get_absolute_url(), owners)
    return finding.comments.create(text=text, entry_id=entry_id, made_by=actor)


def set_waived(finding: Finding, is_waived: bool, *, actor: User | None) -> None:
    """Marks a finding as waived or open again, once a second person has decided. The caller locks it."""
    finding.state = State.WAIVED if is_waived else State.OPEN
    _save("finding_waived" if is_waived else "finding_reopened", finding, actor)
    flow.waiver_changed(finding)


def _save(event: str, finding: Finding, actor: User | None = None) -> None:
    finding.save()
    facts = {name: getattr(finding, name) for name in _JOURNALLED}
    journal.record(event, facts, actor=actor, about=[finding])
