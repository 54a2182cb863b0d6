"""Requests a dry run, and proposes to remove what it lists."""

from collections.abc import Iterable, Iterator, Sequence

from django.db import transaction
from django.template.defaultfilters import filesizeformat

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from reviews.evidence.retention.candidates import years_before
from reviews.evidence.retention.holds import in_force_since
from reviews.evidence.retention.models import DryRun, Expiry, Part, Release, Term
from reviews.evidence.retention.tasks.dry_runs import LIST
from reviews.evidence.retention.tasks.expiries import EXPIRE
from reviews.proposals.actions.proposals import lock_decisions, propose
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Proposal, ProposalKind
from reviews.proposals.uploads import Upload
from tieout_engine.text import counted

_NOUNS = {
    Part.FILINGS: "filing",
    Part.RUNS: "run",
    Part.QUARANTINED: "quarantined event",
    Part.ITEM_FILES: "item record file",
    Part.SNAPSHOTS: "snapshot",
}


@transaction.atomic
def request_dry_run(*, actor: User | None) -> DryRun:
    """Queues a dry run, which replaces any earlier one that nobody has proposed."""
    if actor:
        actor.require(Ability.TRY_EXPIRY)
    lock_decisions()
    if unfinished := DryRun.objects.filter(digest="").first():
        raise WrongState(f"{unfinished} is still being worked out.")
    dry_run = DryRun.objects.create(term=Term.objects.last(), made_by=actor)
    request_work(LIST, [dry_run.pk])
    return dry_run


@transaction.atomic
def propose_expiry(dry_run: DryRun, *, reason: str, uploads: Sequence[Upload] = (), actor: User) -> Proposal:
    actor.require(Ability.PROPOSE_EXPIRY)
    lock_decisions()
    dry_run = DryRun.objects.get(pk=dry_run.pk)
    if refusal := why_not_proposable(dry_run):
        raise WrongState(refusal)
    policy = dry_run.policy
    proposal = propose(
        ProposalKind.EXPIRY,
        dry_run.digest,
        title=f"Remove evidence that was past its term on {dry_run.made_at:%Y-%m-%d}",
        reason=reason,
        about=dry_run.get_absolute_url(),
        details=list(_details(dry_run)),
        content={
            "noun": "dry run",
            "dry_run": dry_run.pk,
            "digest": dry_run.digest,
            "policy": {"years": policy.years, "analytics_days": policy.analytics_days},
            "due": {total.part: total.due for total in dry_run.totals},
            "filings": dry_run.due_filings,
        },
        uploads=uploads,
        actor=actor,
    )
    Expiry.objects.create(proposal=proposal, dry_run=dry_run)
    return proposal


def why_not_proposable(dry_run: DryRun) -> str:
    """Returns why the dry run cannot be proposed as an expiry, or "" if it can."""
    if not dry_run.digest:
        return f"{dry_run} is still being worked out."
    if hasattr(dry_run, "expiry"):
        return f"{dry_run} has been proposed already, as expiry {dry_run.expiry.pk}."
    if not dry_run.has_any_due:
        return f"{dry_run} found nothing to remove."
    if DryRun.objects.filter(pk__gt=dry_run.pk).exists():
        return f"A later dry run has replaced {str(dry_run).lower()}."
    if Term.objects.last() != dry_run.term:
        return f"The policy has changed since {str(dry_run).lower()}. Make another."
    return ""


def _details(dry_run: DryRun) -> Iterator[str]:
    """Yields what the approver reads, including all that one person has done since the last expiry to let more go."""
    policy, totals = dry_run.policy, dry_run.totals
    due = _listed((each.part, each.due, each.due_bytes) for each in totals)
    yield f"It permanently removes the evidence of at most {due}."
    cutoff = years_before(dry_run.made_at, policy.years)
    yield f"The policy is {policy}. So what is in scope goes only if it is from before {cutoff:%Y-%m-%d}."
    last = DryRun.objects.filter(expiry__finished_at__isnull=False, pk__lt=dry_run.pk).order_by("pk").last()
    earlier = last.policy if last else Term()
    for term in Term.objects.filter(pk__gt=earlier.pk or 0, pk__lte=policy.pk or 0).select_related("made_by"):
        if term.years < earlier.years or term.analytics_days < earlier.analytics_days:
            yield f"{term.made_by} shortened the policy on {term.made_at:%Y-%m-%d}. It had been {earlier}."
        earlier = term
    if holds := in_force_since(dry_run.made_at).count():
        kept = _listed((each.part, each.held, each.held_bytes) for each in totals)
        yield f"Kept by {counted(holds, 'legal hold')}: {kept}."
    releases = Release.objects.filter(made_at__lt=dry_run.made_at).select_related("made_by")
    for release in releases.filter(made_at__gte=last.made_at) if last else releases:
        yield f"{release.made_by} released hold {release.hold_id} on {release.made_at:%Y-%m-%d}."


def _listed(amounts: Iterable[tuple[Part, int, int]]) -> str:
    named = (
        f"{counted(count, _NOUNS[part])}{f' ({filesizeformat(size)})' if size else ''}"
        for part, count, size in amounts
        if count
    )
    return ", ".join(named) or "nothing"


RULES[ProposalKind.EXPIRY] = Rules(on_approval=lambda proposal, actor: request_work(EXPIRE, [proposal.pk]))
