"""Checks the approval that each run in scope shows against the proposals, which were checked against the journal."""

from itertools import groupby

from django.db.models import CharField, Exists, Max, OuterRef, QuerySet, Subquery
from django.db.models.functions import Cast

from lineage_app.core.work.models import Work
from lineage_app.formats.corrections import correction_id_of
from lineage_app.graph.models import Run, RunOutput, RunState
from lineage_app.graph.scope.models import ScopedRun, Survey
from lineage_app.journal.sealing.verification import Altered
from reviews.changes.models import Candidate
from reviews.changes.queries import approvals_of, candidates_of, times_of
from reviews.changes.tasks.run_approvals import CHECK_RUN
from reviews.evidence.integrity.checks.facts import BATCH_SIZE, consistent_read
from reviews.proposals.models import Proposal
from tieout_engine.text import quoted


@consistent_read()
def check_scoped_runs() -> int:
    _check_approvals_were_given()
    by_job = _settled_runs().order_by("job_id", "pk").iterator(BATCH_SIZE)
    for job_key, runs in groupby(by_job, lambda run: run.job.key):
        candidates = list(candidates_of(job_key))
        for run in runs:
            _check_approval(run, candidates)
    return ScopedRun.objects.count()


def _check_approvals_were_given() -> None:
    given = Proposal.objects.filter(
        pk=OuterRef("proposal_id"), approved_by=OuterRef("approved_by"), approved_at=OuterRef("approved_at")
    )
    shown = ScopedRun.objects.exclude(proposal_id=None, approved_by="", approved_at=None)
    if scoped := shown.filter(~Exists(given)).first():
        raise Altered(f"The run {quoted(scoped.run.run_id)} shows an approval that nobody gave.")


def _settled_runs() -> QuerySet[Run]:
    """Returns the runs in scope that the workers have caught up with. The others are about to change."""
    surveyed = Survey.objects.aggregate(last=Max("last_write", default=0))["last"]
    last_write = RunOutput.objects.filter(run=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    waiting = Work.objects.filter(kind=CHECK_RUN, key=Cast(OuterRef("pk"), CharField()))
    runs = Run.objects.alias(last_write=Subquery(last_write)).filter(scoped__isnull=False, last_write__lte=surveyed)
    return runs.filter(~Exists(waiting)).select_related("scoped", "job", "version")


def _check_approval(run: Run, candidates: list[Candidate]) -> None:
    scoped, name = run.scoped, quoted(run.run_id)
    if run.is_manual and scoped.proposal_id in (None, correction_id_of(run.run_id)):
        return
    approvals = approvals_of(run, candidates) if run.state == RunState.COMPLETE else []
    if scoped.proposal_id is None:
        if approvals:
            raise Altered(f"The run {name} shows no approval, and proposal {approvals[0].proposal_id} covers it.")
    elif scoped.proposal_id not in {each.proposal_id for each in approvals}:
        raise Altered(f"The run {name} shows the approval of proposal {scoped.proposal_id}, which does not cover it.")
    elif scoped.approved_at and scoped.is_ratified != (scoped.approved_at > times_of(run)[0]):
        raise Altered(f"The run {name} is wrong about whether its approval came before it.")
