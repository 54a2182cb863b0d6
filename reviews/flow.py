"""What follows when evidence arrives, in the order in which it happens.

    1. events, a snapshot, a tag  ->  SURVEY extends scope  ->  4
    2. any evidence               ->  FIND_WATCHERS  ->  TRACE_FILING proves the lines  ->  3
    3. a filing is traced         ->  its own checks, TEST_EDITS, FIND_OLD_ROWS, MEASURE and VALIDATE  ->  4
    4. runs need review           ->  FETCH_POINTERS, READ_WORKBOOKS, FIND_RUN_GAPS, REVIEW_RUN,
                                      and CHECK_RUN  ->  REVIEW_REFERENCE
    5. a waiver is decided        ->  REVIEW_REFERENCE
    6. a replay is overturned     ->  2, the only step back
    7. an amendment is signed     ->  FIND_OLD_ROWS in the other filings, and CLOSE for the open incidents
    8. a finding, or a new owner  ->  ROUTE_FINDINGS

The names in capitals are kinds of background work. Each function runs in the transaction that stores its cause, so
neither is stored without the other. Lower packages call them through `lineage_app.core.work.hooks.flow`.
"""

import uuid
from collections.abc import Collection, Sequence

from lineage_app.core.work.actions import request_work
from lineage_app.findings.models import Finding, FindingKind
from lineage_app.graph import aliases
from lineage_app.graph.models import Job
from lineage_app.graph.scope.actions import add_runs_to_scope, request_scope_update
from lineage_app.graph.scope.models import ScopedRun
from lineage_app.ingest.gaps.tasks.run_checks import FIND_RUN_GAPS, parents_of_failed_runs, runs_with_gaps
from lineage_app.ingest.gaps.tasks.scheduled_checks import FIND_JOB_GAPS, overdue_jobs
from lineage_app.ingest.gaps.tasks.sequence_checks import FIND_SENDER_GAPS
from lineage_app.ingest.tasks.graph_builds import BuiltEvent
from lineage_app.ingest.tasks.pointer_fetches import request_fetches
from lineage_app.ingest.tasks.workbook_readings import request_readings
from lineage_app.proofs.replays.actions import review_runs
from reviews.changes.models import ReferenceContent
from reviews.changes.tasks.mapping_tables import REVIEW_REFERENCE
from reviews.changes.tasks.run_approvals import CHECK_RUN, check_runs_of_job
from reviews.changes.tasks.validation import validate_open_changes
from reviews.entities.groups import GROUPS
from reviews.filings.edits.tasks import request_tests, request_tests_of_groups
from reviews.filings.findings import runs_since_signing
from reviews.filings.ledger.tasks import request_ties
from reviews.filings.models import Filing
from reviews.filings.routine_batches import routine_batches
from reviews.filings.tasks.line_proofs import FIND_WATCHERS, FIND_WATCHERS_OF_RUNS
from reviews.incidents import corrections
from reviews.incidents.work import close_settled_incidents, measure_for_open_incidents
from reviews.owners.tasks import route_findings, route_open_findings
from reviews.signoff.actions.amendments import close_request_once_replaced
from tieout_engine.digests import digest_of


def events_built(events: Sequence[BuiltEvent], changed: Collection[str], unsettled: Collection[str]) -> None:
    """Step 1, for a batch that is now in the graph. `changed` and `unsettled` are as in `graph.builder.batch.Saved`."""
    request_scope_update(changed)
    request_scope_update(unsettled, is_retagged=True)
    runs = {each.run_id for each in events}
    if changed and not unsettled and None not in runs:
        detail = {"subjects": sorted(changed), "runs": sorted(filter(None, runs))}
        request_work(FIND_WATCHERS_OF_RUNS, [uuid.uuid4()], detail=detail)
    else:
        evidence_changed(changed)

    # The events may open or close a gap, in a run, in a job's schedule or in a sender's numbering.
    request_work(FIND_RUN_GAPS, runs_with_gaps(events).union(parents_of_failed_runs(events)))
    request_work(FIND_JOB_GAPS, overdue_jobs(events))
    for sender in sorted({each.sender for each in events if each.number}):
        request_work(FIND_SENDER_GAPS, [digest_of(sender)], detail=sender)

    # A correction changes what a job's runs did, and so which approval covers them.
    corrected = {each.job_id for each in events if each.job_id and each.event_type == "MEND"}
    for job in Job.objects.filter(pk__in=corrected):
        check_runs_of_job(job.key)


def snapshot_stored(names: Collection[str]) -> None:
    """Step 1, for a snapshot that was uploaded, fetched or repaired, with the lists that it is a part of."""
    request_readings(snapshots=names)
    request_scope_update(names)
    evidence_changed(names)


def datasets_tagged(keys: Collection[str]) -> None:
    """Step 1, for datasets whose tags a person has set or taken back."""
    request_scope_update(keys, is_retagged=True)
    evidence_changed(keys)


def evidence_changed(subjects: Collection[str]) -> None:
    """Step 2: has every filing traced again that watches one of these dataset keys or snapshot names.

    Item records, reconciliations and declarations start here, since they do not bear on scope. The watchers are looked
    up after the commit, because until then a filing that is being traced could miss the evidence.
    """
    if subjects:
        request_work(FIND_WATCHERS, [uuid.uuid4()], detail=sorted(subjects))


def group_changed() -> None:
    """Step 2, for a change of parent: it bears on traces that cross entities, and on edits that ask about the group."""
    evidence_changed([GROUPS])
    request_tests_of_groups()


def filing_traced(filing: Filing, run_ids: set[int], folded: set[int]) -> None:
    """Step 3, for a filing whose lines are now up to date. `run_ids` are the runs on today's traces.

    The `folded` ones have the datasets and tags of a later batch or day, so what is found of that one is enough.
    """
    request_ties(filing)
    request_tests(filing)
    close_request_once_replaced(filing)
    corrections.check_filing(filing)
    measure_for_open_incidents(filing)

    request_work(FIND_RUN_GAPS, run_ids - folded)  # a dataset that they read may have gained a writer
    # Whatever a filing rests on is in scope, even where the survey has not got that far.
    add_runs_to_scope(run_ids.difference(ScopedRun.objects.filter(run__among=run_ids).values_list("run", flat=True)))
    # Its traces may have taken up a tag that some other run stated.
    request_work(CHECK_RUN, (filing.run_ids() | {run for _, run in runs_since_signing([filing.pk])}) - folded)
    validate_open_changes()  # their impact is measured on the latest filings


def runs_need_review(run_ids: set[int]) -> None:
    """Step 4, for runs that have entered scope, or that are in it and have new evidence. Each check raises findings."""
    request_fetches(run_ids)  # a lake table is copied only now
    unusual = run_ids - routine_batches(run_ids)
    request_readings(run_ids=unusual)  # its workbook may have come just as its events were built
    request_work(FIND_RUN_GAPS, unusual)  # is an event or a producer missing?
    review_runs(unusual)  # does a replay give the recorded output?
    request_work(CHECK_RUN, run_ids)  # was the version approved?


def waiver_changed(finding: Finding) -> None:
    """Step 5: has a mapping table's later contents compared again, since another of them now counts as accepted."""
    if finding.kind == FindingKind.REFERENCE_CHANGED:
        contents = ReferenceContent.objects.filter(snapshot=finding.snapshot)
        names = aliases.ids_of_each(contents.values_list("dataset", flat=True))
        request_work(REVIEW_REFERENCE, {pk for ids in names.values() for pk in ids})


def replay_overturned(dataset_key: str) -> None:
    """Step 6: a replay has failed where the one before it passed, so lines that were proven with it are tested again.

    Tracing them queues the run's review once more, but that ends there: `save_as_replays` never stores a filing's pass
    over an overturning replay, so the review finds its evidence already replayed. It takes new evidence, a request or
    the schedule to go round again.
    """
    evidence_changed([dataset_key])


def amendment_signed(amendment: Filing, *, is_first: bool) -> None:
    """Step 7: other filings may still rest on the rows that it has corrected, and an incident may wait for it."""
    if is_first:
        corrections.check_filings_beside(amendment)
    close_settled_incidents()


def findings_opened(finding_ids: Collection[int]) -> None:
    """Step 8: has each given to the owner of what it is about."""
    route_findings(finding_ids)


def owners_changed() -> None:
    """Step 8, for a change to an owner, to a schedule's preparer, or to an account that an owner could name."""
    route_open_findings()
