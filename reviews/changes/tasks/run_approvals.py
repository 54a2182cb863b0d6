"""Background work: checks each successful run in scope against its job's approvals."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache

from django.db.models import Exists, OuterRef, QuerySet

from lineage_app.core.work.actions import NotYet, request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.core.work.siblings import Siblings
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Finding, FindingCheck, FindingKind, FindingOrigin
from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset, Job, ManualTag, Run, RunInput, RunOutput, RunState
from lineage_app.graph.scope.models import Root, ScopedRun
from lineage_app.graph.streams import is_plain_code, plain_batches
from lineage_app.graph.traces import trace_of_run
from lineage_app.graph.workbooks import has_outdated_version
from reviews.changes import queries
from reviews.changes.corrections.queries import correction_behind
from reviews.changes.logic import UNKNOWN_LOGIC, has_known_logic
from reviews.changes.models import Candidate
from reviews.changes.superseded import first_runs, why_superseded
from reviews.changes.tasks.mapping_tables import REVIEW_REFERENCE, may_be_a_mapping
from reviews.changes.unapproved_runs import journal_approval
from reviews.changes.validation import provenance
from reviews.proposals.models import Proposal, State
from tieout_engine.sql.fingerprint import PERIOD
from tieout_engine.text import quoted
from tieout_engine.traces import Table, Trace

CHECK_RUN = "changes.check_run"


def check_runs_of_job(job_key: str) -> None:
    request_work(CHECK_RUN, queries.runs_in_scope(job_key).values_list("pk", flat=True))


@handles(CHECK_RUN, blocks=Blocks.FILINGS_ON_RUN)
def check_run(work: Work, lease: HeldLease) -> None:
    """Records which approval covers a run, and opens or closes the findings about that.

    Only a run that succeeded is checked: another may not have reported all of its fingerprint, and feeds no trace.
    """
    run = Run.objects.select_related("job", "version", "script").get(pk=work.key)
    scoped, causes, trace = ScopedRun(run=run, fingerprint=run.version.fingerprint), [], Trace()
    if has_outdated_version(run):
        scoped.save()  # without any approval that it had as code
        raise NotYet
    if run.state == RunState.COMPLETE:
        trace = trace_of_run(run)
        candidates, (first, last) = list(queries.candidates_of(run.job.key)), queries.times_of(run)
        if (correction := correction_behind(run)) and correction.state == State.APPROVED:
            _set_approval(scoped, correction, first)
        elif approved := queries.approvals_of(run, candidates):
            _set_approval(scoped, approved[0].proposal, first)
            causes = _tag_causes(run, trace, approved)
            if reason := why_superseded(approved, candidates, run.parameters.get(PERIOD), first, last):
                causes.append(_cause(run, reason, "superseded"))
        else:
            causes = [_unapproved(run, candidates), *_input_causes(run, trace)]
        if run.job.retired_at and last > run.job.retired_at:
            what = "ran" if run.first_event_at > run.job.retired_at else "reported this run"
            causes.append(_cause(run, f"The job {what} after it was retired.", "retired"))
    with lease.atomic():
        scoped.save()
        report_causes(FindingOrigin(FindingCheck.APPROVAL, run.pk), causes)
        if run.state == RunState.COMPLETE:
            journal_approval(scoped, [each.message for each in causes if each.kind == FindingKind.UNAPPROVED_VERSION])
        mappings = (table for table in trace.tables.values() if may_be_a_mapping(table.tags) and not table.hop)
        request_work(REVIEW_REFERENCE, (table.dataset_pk for table in mappings))
    if scoped.proposal_id and not (causes or scoped.is_ratified or run.script) and plain_batches([run.pk]).exists():
        _check_alike(run, lease)


def _check_alike(batch: Run, lease: HeldLease) -> None:
    """Records the approval of other batches that wait for this check, and in which it has nothing to report."""
    waiting = Siblings(CHECK_RUN)
    job, trace = Job.objects.get(pk=batch.job_id), trace_of_run(batch)
    if job.retired_at or any(may_be_a_mapping(table.tags) for table in trace.tables.values()):
        return
    candidates, runs_of = list(queries.candidates_of(job.key)), cache(lambda key: first_runs(key)[key])
    has_other_tags = cache(lambda approved: bool(_tag_causes(batch, trace, list(approved))))
    in_order: dict[Proposal, list[str]] = defaultdict(list)
    for run in _described_alike(batch, map(int, waiting.keys)):
        run.job, run.version, (first, last) = job, batch.version, queries.times_of(run)
        if not (approved := queries.approvals_of(run, candidates)) or has_other_tags(tuple(approved)):
            continue
        is_ratified = (approved[0].proposal.approved_at or last) > first
        if not (is_ratified or why_superseded(approved, candidates, run.parameters.get(PERIOD), first, last, runs_of)):
            in_order[approved[0].proposal].append(str(run.pk))
    with lease.atomic():
        for proposal, keys in in_order.items():
            approval = {
                "proposal_id": proposal.pk,
                "approved_by": proposal.approved_by,
                "approved_at": proposal.approved_at,
            }
            scoped = ScopedRun.objects.filter(pk__among=map(int, waiting.finish(keys)))
            scoped.update(fingerprint=batch.version.fingerprint, **approval)


def _described_alike(batch: Run, run_ids: Iterable[int]) -> QuerySet[Run]:
    """Returns those that have the batch's version and say the same of their datasets, and were never unapproved."""
    runs = Run.objects.filter(is_plain_code(), pk__among=run_ids, version=batch.version_id, state=RunState.COMPLETE)
    findings = Finding.objects.filter(raised_by=FindingCheck.APPROVAL, checked_id=OuterRef("pk"))
    runs = runs.filter(~Exists(findings), scoped__is_ratified=False)
    for model in (RunInput, RunOutput):
        others = model.objects.filter(run=OuterRef("pk"))
        for dataset, description in model.objects.filter(run=batch).values_list("dataset", "description"):
            others = others.exclude(dataset=dataset, description=description)
        runs = runs.filter(~Exists(others))
    return runs


def _set_approval(scoped: ScopedRun, proposal: Proposal, began: datetime) -> None:
    assert proposal.approved_at
    scoped.proposal_id, scoped.is_ratified = proposal.pk, proposal.approved_at > began
    scoped.approved_by, scoped.approved_at = proposal.approved_by, proposal.approved_at


def _cause(run: Run, message: str, about: str, kind: FindingKind = FindingKind.UNAPPROVED_VERSION) -> Cause:
    return Cause(kind, run.job.name, message, run.get_absolute_url(), about, run.pk)


def _unapproved(run: Run, candidates: list[Candidate]) -> Cause:
    version = f"version {quoted(run.declared_version)}" if run.declared_version else "a version"
    message = f"The job ran {version} with the fingerprint {run.version.fingerprint[:10]}, and no approval covers it."
    if not (has_known_logic(run) or run.is_manual):
        message = f"The run's logic is not known. {UNKNOWN_LOGIC}"
    for each in candidates:
        is_same = each.is_version(run.version.fingerprint, run.parameters.get(PERIOD))
        if is_same and queries.is_running_in_emergency(each, run.received_at):
            message += f" It is an emergency change, to be ratified by {each.proposal.due_at:%Y-%m-%d}."
    return _cause(run, message, run.version.fingerprint)


def _input_causes(run: Run, trace: Trace) -> Iterator[Cause]:
    approved = queries.candidates_of(run.job.key).filter(proposal__state=State.APPROVED).defer(None)
    known = {name for each in approved for name in each.provenance.inputs}
    for table in trace.tables.values():
        if approved and not table.hop and (name := provenance.label(table)) not in known:
            message = f"The run read {quoted(name)}, which no approved version of the job reads."
            yield _cause(run, message, table.dataset_key, FindingKind.UNEXPECTED_SOURCE)


def _tag_causes(run: Run, trace: Trace, approved: list[Candidate]) -> list[Cause]:
    """Returns a cause if the outputs, or the inputs that no job writes, have other tags or names than approved."""
    datasets = [table.dataset_pk for table in trace.tables.values()]
    written = set(Dataset.objects.filter(aliases.has_a_writer(), pk__in=datasets).values_list("pk", flat=True))
    tables = [table for table in trace.tables.values() if table.hop or table.dataset_pk not in written]
    differences = [[sentence for table in tables for sentence in _tag_changes(each, table)] for each in approved]
    if not all(differences):
        return []
    message = f"Since the version was approved: {' '.join(differences[-1])} Propose it again to have that approved."
    return [_cause(run, message, "tags", FindingKind.UNEXPECTED_SOURCE)]


def _tag_changes(approved: Candidate, table: Table) -> Iterator[str]:
    name, current = provenance.label(table), provenance.approved_tags(table)
    names = aliases.ids_of_each([table.dataset_pk])[table.dataset_pk]
    # A correction that a second person approved needs no other review.
    reviewed = ManualTag.objects.filter(dataset__in=names).exclude(approved_by="").order_by("pk")
    is_removed = {provenance.tag_label(tag.key, tag.field): tag.is_removal for tag in reviewed}
    known = [tag for tag in approved.provenance.tags.get(name, ()) if tag in current or not is_removed.get(tag)]
    known += [tag for tag in current if is_removed.get(tag) is False]
    yield from provenance.tag_changes(name, known, current)
    significant = [other for other, dataset in provenance.symlinks_of(table).items() if _affects_traces(dataset)]
    yield from provenance.name_changes(name, approved.provenance.symlinks.get(name, ()), significant)


def _affects_traces(name: Dataset) -> bool:
    """Returns whether a symlink to this name could repoint a line or borrow an approval. A reader's alias cannot."""
    return (
        name.writers.exists()
        or name.manual_tags.filter(is_removal=False).exclude(approved_by="").exists()
        or Root.objects.filter(dataset_key=name.folded_key or name.key).exists()
    )
