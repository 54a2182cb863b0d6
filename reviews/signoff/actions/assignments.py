"""Gives a report's schedules their own preparer and reviewer. Taking a reviewer away takes a second person."""

from collections.abc import Sequence

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.hooks import flow
from lineage_app.journal import actions as journal
from reviews.filings.models import Report
from reviews.proposals.actions.proposals import lock_decisions, propose
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Proposal, ProposalKind
from reviews.signoff.models import Assignment
from reviews.signoff.schedules import people_of
from tieout_engine.errors import BadInput
from tieout_engine.text import counted, quoted


@transaction.atomic
def assign_schedules(
    report: Report,
    *,
    schedules: Sequence[str],
    preparer: User | None,
    reviewer: User | None,
    reason: str = "",
    actor: User,
) -> Proposal | None:
    """Gives the schedules these two people, or nobody. Returns a proposal instead, if one would lose its reviewer."""
    actor.require(Ability.ASSIGN_SCHEDULES)
    lock_decisions()
    _check_people(preparer, reviewer)
    now = _in_force(report)
    known = {each.code for each in report.form.schedules if each.code} | (set() if reviewer else now.keys())
    if unknown := [code for code in schedules if code not in known]:
        raise BadInput(f"{report} has no schedule {quoted(unknown[0])}.", field="schedules")
    people = {code: (each.preparer, each.reviewer) for code, each in now.items()}
    codes = [code for code in dict.fromkeys(schedules) if people.get(code, (None, None)) != (preparer, reviewer)]
    losses = [
        f"Schedule {code} is reviewed by {reviewer or 'nobody'} in place of {now[code].reviewer}."
        for code in codes
        if code in now and now[code].reviewer != reviewer
    ]
    preparer_id, reviewer_id = (each.pk if each else None for each in (preparer, reviewer))
    if not losses:
        _assign(report, codes, preparer_id, reviewer_id, actor)
        return None
    if not reason.strip():
        needs = "Taking a reviewer away needs a second person. Give a reason, and it is proposed."
        raise WrongState(f"{needs} {' '.join(losses[:3])}", field="reason")
    return propose(
        ProposalKind.REASSIGNMENT,
        (report.slug, sorted(codes)),
        title=f"Who signs off {counted(len(codes), 'schedule')} of {report}",
        reason=reason,
        about=report.get_absolute_url(),
        details=[*losses, *([f"{preparer} prepares and {reviewer} reviews {', '.join(codes)}."] if reviewer else [])],
        content={
            "slug": report.slug,
            "replaces": {code: now[code].pk if code in now else None for code in codes},
            "preparer": preparer_id,
            "reviewer": reviewer_id,
        },
        actor=actor,
    )


def _check_people(preparer: User | None, reviewer: User | None) -> None:
    if preparer is None and reviewer is None:
        return
    needs = {"preparer": (preparer, Ability.PREPARE_FILINGS), "reviewer": (reviewer, Ability.REVIEW_FILINGS)}
    for field, (person, ability) in needs.items():
        if person is None:
            raise BadInput("Name both a preparer and a reviewer, or neither.", field=field)
        if not person.can(ability):
            raise BadInput(f"A schedule's {field} needs the {ability.role_names} role. {person} lacks it.", field=field)
    if preparer == reviewer:
        raise BadInput("A schedule is prepared and reviewed by two people.", field="reviewer")


def _in_force(report: Report) -> dict[str, Assignment]:
    return {each.schedule: each.assignment for each in people_of(report) if each.assignment}


def _assign(report: Report, codes: list[str], preparer: int | None, reviewer: int | None, actor: User) -> None:
    if not codes:
        return
    people = {"preparer_id": preparer, "reviewer_id": reviewer}
    names = dict(User.objects.filter(pk__in=filter(None, people.values())).values_list("pk", "username"))
    facts = {"slug": report.slug, "schedules": codes, **people}
    facts |= {"preparer": names.get(preparer or 0), "reviewer": names.get(reviewer or 0)}
    entry_id = journal.record("schedules_assigned", facts, actor=actor, about=[report])
    Assignment.objects.bulk_create(
        Assignment(report=report, schedule=code, entry_id=entry_id, made_by=actor, **people) for code in codes
    )
    flow.owners_changed()


def _check_unchanged(proposal: Proposal) -> None:
    now = _in_force(Report.objects.get(slug=proposal.content["slug"]))
    if any((now[code].pk if code in now else None) != pk for code, pk in proposal.content["replaces"].items()):
        raise WrongState("These schedules were assigned again since this was proposed. Reject it, and propose afresh.")


def _reassign(proposal: Proposal, actor: User) -> None:
    content = proposal.content
    report = Report.objects.get(slug=content["slug"])
    _assign(report, sorted(content["replaces"]), content["preparer"], content["reviewer"], actor)


RULES[ProposalKind.REASSIGNMENT] = Rules(_reassign, _check_unchanged)
