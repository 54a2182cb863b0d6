"""Proposes and applies waivers. A waiver accepts a finding as it reads, so one that changes is open again."""

from collections.abc import Iterator, Sequence

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.findings.actions import set_waived
from lineage_app.findings.models import Finding, FindingKind, State
from reviews.changes.queries import contributors_to_versions
from reviews.proposals.actions.proposals import lock_decisions, propose
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Proposal, ProposalKind
from reviews.proposals.uploads import Upload
from reviews.signoff.models import Waiver
from tieout_engine.digests import digest_of
from tieout_engine.sql.fingerprint import PERIOD
from tieout_engine.text import shortened


@transaction.atomic
def propose_waiver(finding: Finding, *, reason: str, uploads: Sequence[Upload] = (), actor: User) -> Proposal:
    actor.require(Ability.PROPOSE_EXCEPTIONS)
    lock_decisions()
    finding = _locked(finding.pk)
    _require_open(finding)
    if not finding.may_be_waived:
        raise WrongState("A failed edit cannot be waived. Correct the values, or explain it if it is a quality edit.")
    proposal = propose(
        ProposalKind.WAIVER,
        finding.pk,
        title=f"{finding.get_kind_display()}: {shortened(finding.subject, 200)}",
        reason=reason,
        about=finding.get_absolute_url(),
        details=[finding.message],
        content={"finding": finding.pk, "reading": _finding_digest(finding)},
        effect=finding.amount,
        currency=finding.currency,
        uploads=uploads,
        actor=actor,
    )
    Waiver.objects.create(proposal=proposal, finding=finding)
    return proposal


def _contributors(waivers: list[Proposal]) -> Iterator[set[str]]:
    """Yields those who could not approve a version, since they cannot waive its lack of approval either."""
    on_versions = Finding.objects.filter(kind__in=[FindingKind.UNAPPROVED_VERSION, FindingKind.UNEXPECTED_SOURCE])
    findings = on_versions.filter(pk__among=[each.content["finding"] for each in waivers])
    runs = {each.pk: each.run for each in findings.select_related("run__job", "run__version") if each.run}
    versions = {pk: (run.job.key, run.version.fingerprint, run.parameters.get(PERIOD)) for pk, run in runs.items()}
    hands = contributors_to_versions(versions)
    return (hands.get(each.content["finding"], set()) for each in waivers)


def _finding_digest(finding: Finding) -> str:
    return digest_of(finding.message, finding.amount)


def _locked(finding_id: int) -> Finding:
    return Finding.objects.select_for_update().get(pk=finding_id)


def _require_open(finding: Finding) -> None:
    if finding.state != State.OPEN:
        raise WrongState(f"{finding} is {finding.state}, so there is nothing to waive.")


def _check_is_unchanged(proposal: Proposal) -> None:
    _require_open(finding := proposal.waiver.finding)
    if _finding_digest(finding) != proposal.content["reading"]:
        raise WrongState(f"{finding} has changed since this was proposed. Reject it, so that it is proposed afresh.")


def _waive(proposal: Proposal, actor: User) -> None:
    finding = proposal.waiver.finding = _locked(proposal.waiver.finding_id)
    _check_is_unchanged(proposal)  # again, now that no check can change it
    set_waived(finding, True, actor=actor)


def _reopen(proposal: Proposal, actor: User) -> None:
    finding = _locked(proposal.waiver.finding_id)
    is_replaced = finding.waivers.filter(pk__gt=proposal.pk, proposal__approved_at__isnull=False).exists()
    if finding.state == State.WAIVED and not is_replaced:
        set_waived(finding, False, actor=actor)


RULES[ProposalKind.WAIVER] = Rules(_waive, _check_is_unchanged, on_revocation=_reopen, contributors=_contributors)
