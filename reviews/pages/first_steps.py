"""The guide from an empty installation to its first attested filing. It only advises: signing checks for itself."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from lineage_app.accounts.models import Token, User
from lineage_app.accounts.roles import Ability, Role
from lineage_app.findings.models import Finding, FindingKind
from lineage_app.findings.models import State as FindingState
from lineage_app.graph.aliases import find_datasets
from lineage_app.graph.models import Run, RunState
from lineage_app.graph.writers import last_writes
from lineage_app.ingest import queries as intake
from lineage_app.snapshots.queries import snapshot_statuses
from reviews.changes.corrections.sources import sources_behind
from reviews.filings.findings import findings_on
from reviews.filings.models import ATTESTED, Filing, Progress, Report
from reviews.filings.offers import offered_lines
from reviews.proposals.models import Proposal, ProposalKind, State
from reviews.proposals.queries import deciders, visible_proposals
from reviews.signoff import queries as signoff
from reviews.signoff.blockers import Blocker, Blockers
from tieout_engine.text import counted, quoted

MAX_LINKS = 5
OFFICERS_NEEDED = 2


class Link(NamedTuple):
    label: str
    address: str
    note: str = ""


@dataclass
class Step:
    """One step of the guide. Its explanation is in the template, under `key`."""

    key: str
    title: str
    who: str
    people: list[User]
    is_done: bool
    # Pages for `people` alone, and pages that anyone can read.
    actions: list[Link] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    # Work in the background may yet settle it.
    is_temporary: bool = False


@dataclass
class Guide:
    steps: list[Step]

    @property
    def done(self) -> int:
        return sum(step.is_done for step in self.steps)

    @property
    def next(self) -> Step:
        """Returns the step to do now. Adding people comes first only when that step has nobody to do it."""
        people, *work = self.steps
        step = next(step for step in work if not step.is_done)
        return step if step.people or people.is_done else people


def first_steps(reader: User, shared: Blockers) -> Guide | None:
    if reader.is_limited or Progress.objects.filter(signed_as=ATTESTED).exists():
        return None
    everyone = list(User.objects.filter(is_active=True).order_by("username"))
    engineers, preparers, officers = (
        [person for person in everyone if person.can(ability)]
        for ability in (Ability.SEND_LINEAGE, Ability.PREPARE_FILINGS, Ability.REVIEW_FILINGS)
    )
    drafts = signoff.unfinished_filings(reader).select_related("progress").prefetch_related("report", "signatures")
    filing = drafts.alias(is_unsigned=Q(freeze=None)).order_by("is_unsigned", "-pk").first()
    report = filing.report if filing else Report.objects.order_by("pk").last()
    blockers = shared.load([filing])[filing.pk] if filing else []
    has_run = Run.objects.filter(state=RunState.COMPLETE).exists()
    correctors = [person for person in everyone if person.can(Ability.CORRECT_LINEAGE)]
    steps = [
        _people(engineers, preparers, officers, [person for person in everyone if person.can(Ability.MANAGE_PEOPLE)]),
        _token(engineers, has_run),
        _run(engineers, has_run),
        _report(preparers, report),
        _snapshots(engineers, report),
        _sources(correctors, report, filing, reader),
        _filing(preparers, report, filing),
        _baseline(engineers, filing, blockers, reader),
        _findings(preparers, filing, blockers),
        _signatures(everyone, preparers, filing),
    ]
    if filing and not blockers:  # what is still undone has been waived
        steps = [step for step in steps if step.is_done or step.key in ("people", "signatures")]
    return Guide(steps)


def _people(engineers: list[User], preparers: list[User], officers: list[User], admins: list[User]) -> Step:
    # Whoever prepares the filing cannot be one of its two officers.
    others = max((len(set(officers) - {preparer}) for preparer in preparers), default=len(officers))
    lacking = [Role.ENGINEER] * (not engineers) + [Role.PREPARER] * (not preparers)
    lacking += [Role.RISK_OFFICER] * (OFFICERS_NEEDED - others)
    step = Step("people", "Add the people", "Whoever runs the server", admins, not lacking)
    step.commands = [f"tieout add-user NAME --role {role}" for role in lacking]
    step.actions = [Link("See who has an account", reverse("people"))]
    return step


def _token(engineers: list[User], has_run: bool) -> Step:
    usable = Token.objects.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()), revoked_at=None)
    is_done = has_run or usable.filter(user__in=engineers).exists()
    actions = [Link("Create a token", reverse("tokens"))]
    return Step("token", "Give the pipeline a token", "An engineer", engineers, is_done, actions)


def _run(engineers: list[User], has_run: bool) -> Step:
    step = Step("run", "Run the pipeline", "An engineer", engineers, has_run)
    if not has_run:
        step.is_temporary = intake.pending().exists()
        if refused := intake.quarantined().order_by("pk").last():
            step.links.append(Link(f"{refused} could not be understood", refused.get_absolute_url(), refused.reason))
        if run := Run.objects.order_by("pk").last():
            note = "Its outcome is unknown." if run.is_silent else f"It is {run.get_state_display().lower()}."
            step.links.append(Link("The last run has not succeeded", run.get_absolute_url(), note))
    return step


def _report(preparers: list[User], report: Report | None) -> Step:
    step = Step("report", "Define the report", "A preparer", preparers, report is not None)
    if report is None:
        for title in list(offered_lines())[:MAX_LINKS]:
            address = reverse("new-report", query={"offered": title})
            step.actions.append(Link(f"Define {title} from the pipeline’s lines", address))
        step.actions.append(Link("Define a report", reverse("new-report")))
    return step


def _snapshots(engineers: list[User], report: Report | None) -> Step:
    lacking = list(_without_snapshots(report))[:MAX_LINKS] if report else []
    is_done = report is not None and not lacking
    return Step("snapshots", "Send snapshots of its tables", "An engineer", engineers, is_done, links=lacking)


def _without_snapshots(report: Report) -> Iterator[Link]:
    """Yields the report's own datasets that lack a snapshot. What lacks one further upstream becomes a finding."""
    names = sorted({line.dataset for line in report.lines if line.dataset})
    datasets = find_datasets(names)
    writes = last_writes(datasets.values())
    snapshots = snapshot_statuses([write.snapshot for write in writes.values()])
    for name in names:
        if not (write := writes.get(datasets[name].pk) if name in datasets else None):
            note = f"No run has written it in {quoted(name.namespace)}. Check its spelling in the report."
            yield Link(name.name, report.get_absolute_url(), note)
        elif not snapshots[write.snapshot].is_stored:
            note = "Its snapshot has not been uploaded." if write.snapshot else "Its last run took no snapshot."
            yield Link(name.name, write.run.get_absolute_url(), note)


def _sources(correctors: list[User], report: Report | None, filing: Filing | None, reader: User) -> Step:
    step = Step("sources", "Confirm the sources", "An engineer or a preparer", correctors, False)
    if report is None:
        return step
    sources = sources_behind(filing or report, reader)
    unconfirmed = [each for each in sources if not each.is_confirmed]
    step.is_done = bool(sources) and not unconfirmed
    if unasked := sum(not each.awaits for each in unconfirmed):
        address = (
            reverse("filing-sources", args=[filing.pk]) if filing else reverse("report-sources", args=[report.slug])
        )
        step.actions = [Link(f"Confirm {counted(unasked, 'source')}", address)]
    elif corrections := list(dict.fromkeys(each.awaits for each in unconfirmed if each.awaits)):
        _await_decisions(step, corrections[:MAX_LINKS])
    return step


def _await_decisions(step: Step, proposals: list[Proposal]) -> None:
    step.who, step.people, step.actions = "A risk officer", deciders(proposals[0]), []
    step.links = [Link(f"Decide on {str(each).lower()}", each.get_absolute_url(), each.title) for each in proposals]


def _filing(preparers: list[User], report: Report | None, filing: Filing | None) -> Step:
    actions = [Link("Start a draft", reverse("new-filing", args=[report.slug]))] if report else []
    return Step("filing", "Create the filing", "A preparer", preparers, filing is not None, actions)


def _baseline(engineers: list[User], filing: Filing | None, blockers: list[Blocker], reader: User) -> Step:
    step = Step("baseline", "Have the pipeline’s logic approved", "An engineer", engineers, False)
    baselines = visible_proposals(reader, kind=ProposalKind.BASELINE).defer("content")
    if waiting := baselines.filter(state=State.VALIDATED).first():
        _await_decisions(step, [waiting])
    elif any(blocker.is_temporary for blocker in blockers):
        step.is_temporary = True
    elif filing:
        unapproved = Finding.objects.filter(kind=FindingKind.UNAPPROVED_VERSION).exclude(state=FindingState.CLOSED)
        step.is_done = filing.filing_runs.exists() and not findings_on(filing, unapproved).exists()
        step.actions = [Link("Propose a baseline", reverse("new-baseline"))]
        if not step.is_done and baselines.filter(state=State.APPROVED).exists():  # what it left out needs a change
            step.links = [Link(each.what, each.address, each.why) for each in blockers[:MAX_LINKS]]
    else:
        step.is_done = baselines.filter(state=State.APPROVED).exists()
    return step


def _findings(preparers: list[User], filing: Filing | None, blockers: list[Blocker]) -> Step:
    step = Step("findings", "Clear the findings", "A preparer", preparers, filing is not None and not blockers)
    step.is_temporary = any(blocker.is_temporary for blocker in blockers)
    if filing and not step.is_temporary:
        step.links = [Link(each.what, each.address, each.why) for each in blockers[:MAX_LINKS]]
        step.actions = [Link("See all that blocks it", reverse("sign-off", args=[filing.pk]))]
        if not filing.is_frozen:
            step.actions.append(Link("Change its values", reverse("edit-values", args=[filing.pk])))
    return step


def _signatures(everyone: list[User], preparers: list[User], filing: Filing | None) -> Step:
    step = Step("signatures", "Sign it, three times", "A preparer", preparers, False)
    if filing:
        step.people = signoff.next_signers_among(everyone, filing)
        step.who = "A risk officer" if filing.progress.signed_as else step.who
        step.actions = [Link(f"Sign as {signoff.next_meaning(filing)}", reverse("sign-off", args=[filing.pk]))]
    return step
