"""Finds the filings that a bad run or a bad version reached, and measures them by running what comes after it."""

from collections.abc import Callable
from functools import partial

from msgspec import structs

from lineage_app.core.work.actions import NotYet
from lineage_app.graph.aliases import with_other_names
from lineage_app.graph.fingerprints import current_fingerprint
from lineage_app.graph.models import Job, Run, RunState, Writer
from lineage_app.graph.streams import snapshots_of_batches
from lineage_app.graph.traces import trace_of_run
from lineage_app.proofs.rows.engine import on_failure
from lineage_app.snapshots import store
from reviews.changes.models import Change
from reviews.changes.queries import candidates_of
from reviews.changes.restatements.recomputation import recompute
from reviews.changes.validation import impact
from reviews.changes.validation.outcomes import Impact
from reviews.filings.models import Filing
from reviews.filings.queries import standing_filings_on, traces_with
from reviews.incidents.faults import BadRun, BadVersion
from reviews.proposals.models import State
from tieout_engine.errors import BadInput
from tieout_engine.formats.part_lists import expand
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.text import quoted
from tieout_engine.traces import Ending, Table, Trace
from tieout_engine.verdicts import Unproven

_NO_FIX = (State.FAILED, State.REJECTED, State.WITHDRAWN, State.REVOKED)


def check(fault: BadRun | BadVersion) -> None:
    """Raises BadInput unless the fault names something that ran, and any correction can take its place."""
    if isinstance(fault, BadRun):
        _check_run(fault)
    else:
        _check_version(fault)


def filings_reached(fault: BadRun | BadVersion) -> list[Filing]:
    """Returns the unreplaced filings that rest on what is wrong, and the drafts still being traced that may."""
    candidates = standing_filings_on(_datasets(fault))
    reached = traces_with(candidates, _is_wrong(fault))
    return [filing for filing in candidates if filing.pk in reached or _is_being_traced(filing)]


def measure(fault: BadRun | BadVersion, filing: Filing) -> Impact:
    """Returns each line that the fault reached, as computed and as it should be. Raises NotYet while one is traced."""
    if _is_being_traced(filing):
        raise NotYet
    is_wrong = _is_wrong(fault)
    if isinstance(fault, BadVersion):
        if fault.change_pk is None:
            return impact.not_measured(filing, is_wrong, "No change that puts the version right is named.")
        return recompute(
            filing, candidates_of(Job.objects.get(pk=fault.job_pk).key).get(proposal=fault.change_pk).logic, is_wrong
        )
    if fault.corrected_run_pk is None:
        return impact.not_measured(filing, is_wrong, "No run that puts it right is named.")
    swap = partial(_corrected, fault.run_pk, _outputs(Run.objects.get(pk=fault.corrected_run_pk)), is_wrong)
    try:
        with on_failure("The filing could not be recomputed."):
            keys = _datasets(fault)
            return impact.measure_filing(filing, keys, impact.as_filed, swap, with_rows=False, is_reached=is_wrong)
    except Unproven as unproven:
        return impact.not_measured(filing, is_wrong, unproven.verdict.reason)


def _check_run(fault: BadRun) -> None:
    if (run := Run.objects.filter(pk=fault.run_pk).first()) is None:
        raise BadInput("There is no such run.", field="run")
    if not run.outputs.exists():
        raise BadInput("The run wrote nothing, so no filing rests on it.", field="run")
    if fault.corrected_run_pk is None:
        return
    refusal = partial(BadInput, field="corrected_run")
    if (corrected := Run.objects.filter(pk=fault.corrected_run_pk).first()) is None:
        raise refusal("There is no such run.")
    if corrected == run:
        raise refusal("It is the run that is wrong. Name the one that puts it right.")
    if corrected.job_id != run.job_id:
        raise refusal(f"It is a run of {quoted(corrected.job.name)}, and the wrong one is of {quoted(run.job.name)}.")
    if corrected.state != RunState.COMPLETE:
        raise refusal("It has not completed.")
    for name in (PERIOD, ENTITY):
        theirs, wanted = (each.parameters.get(name, "") for each in (corrected, run))
        if theirs != wanted:
            raise refusal(f"Its {name} is {quoted(theirs)}, and that of the wrong run is {quoted(wanted)}.")


def _check_version(fault: BadVersion) -> None:
    if (job := Job.objects.filter(pk=fault.job_pk).first()) is None:
        raise BadInput("There is no such job.", field="job")
    if (run := job.runs.filter(version__fingerprint=fault.fingerprint).first()) is None:
        raise BadInput(f"{quoted(job.name)} has not run a version with this fingerprint.", field="fingerprint")
    if fault.change_pk is None:
        return
    refusal = partial(BadInput, field="change")
    if (fix := candidates_of(job.key).filter(proposal=fault.change_pk).first()) is None:
        if other := Change.objects.filter(pk=fault.change_pk).first():
            raise refusal(f"It is a change to {quoted(other.candidate.logic.job.name)}, not to {quoted(job.name)}.")
        raise refusal(f"There is no change {fault.change_pk}, nor a baseline with a version of {quoted(job.name)}.")
    if fix.is_version(fault.fingerprint, run.parameters.get(PERIOD)):
        raise refusal("It is the version that is wrong. Name the change that puts it right.")
    if fix.proposal.state in _NO_FIX:
        raise refusal(f"Its state is {quoted(fix.proposal.state)}. Name a change that is open or approved.")


def _is_being_traced(filing: Filing) -> bool:
    return bool(filing.progress.pending) and not filing.progress.expired_at


def _datasets(fault: BadRun | BadVersion) -> set[str]:
    job = fault.job_pk if isinstance(fault, BadVersion) else Run.objects.get(pk=fault.run_pk).job_id
    return with_other_names(Writer.objects.filter(job=job).values_list("dataset__key", flat=True))


def _outputs(run: Run) -> dict[str, Table]:
    """Returns what the run wrote, by each key that its dataset goes by."""
    written = (table for table in trace_of_run(run).tables.values() if table.hop)
    return {key: table for table in written for key in with_other_names([table.dataset_key])}


def _is_wrong(fault: BadRun | BadVersion) -> Callable[[Table], bool]:
    return _is_of_run(Run.objects.get(pk=fault.run_pk)) if isinstance(fault, BadRun) else _is_of_version(fault)


def _is_of_run(run: Run) -> Callable[[Table], bool]:
    """Returns a test for the run's outputs. A retry for the same period and entity that wrote the same is as wrong."""
    outputs = _outputs(run)

    def is_of_run(table: Table) -> bool:
        hop, output = table.run, outputs.get(table.dataset_key)
        if hop and run.pk in hop.run_pks:
            return True
        if table.link:  # the batches behind it say whose rows it has
            return False
        is_alike = not hop or all(hop.parameters.get(name) == run.parameters.get(name) for name in (PERIOD, ENTITY))
        return bool(output and output.snapshot and output.snapshot == table.snapshot and is_alike)

    return is_of_run


def _is_of_version(fault: BadVersion) -> Callable[[Table], bool]:
    """Returns a test for the version's outputs. One with dates that move has another fingerprint in each period."""
    job = Job.objects.get(pk=fault.job_pk)
    run = job.runs.filter(version__fingerprint=fault.fingerprint).first()
    moving = candidates_of(job.key).filter(has_relative_dates=True)
    same = [each for each in moving if run and each.is_version(fault.fingerprint, run.parameters.get(PERIOD))]

    def is_of_version(table: Table) -> bool:
        if not ((hop := table.run) and hop.job_pk == job.pk):
            return False
        found, period = current_fingerprint(hop), hop.parameters.get(PERIOD)
        return found == fault.fingerprint or any(each.is_version(found, period) for each in same)

    return is_of_version


def _corrected(
    run_pk: int,
    outputs: dict[str, Table],
    is_wrong: Callable[[Table], bool],
    filing: Filing,
    table: Table,
    trace: Trace,
) -> Table | None:
    """Returns the corrected run's snapshot in the place of a wrong one."""
    if not is_wrong(table):
        return None
    if not ((right := outputs.get(table.dataset_key)) and right.is_stored):
        raise Unproven(f"The corrected run has no stored snapshot of {quoted(table.name)}.")
    if table.run and table.run.runs:
        right = _with_batch(table, table.run.run_pks.index(run_pk), right.snapshot)
    if right.snapshot == table.snapshot:
        return None
    return structs.replace(right, name=table.name, other_names=table.other_names, hop=None, ending=Ending.UNCONFIRMED)


def _with_batch(table: Table, number: int, snapshot: str) -> Table:
    """Returns what a folded hop wrote, with another snapshot as one of its batches."""
    root = store.stored_list(table.snapshot)
    leaves = expand(root, lambda part: store.stored_list(part.name) if part.is_node else None).leaves if root else []
    if len(versions := [leaf.part.name for leaf in leaves]) != table.batches:
        raise Unproven(f"The list of the batches of {quoted(table.name)} is not stored.")
    versions[number] = snapshot
    return snapshots_of_batches([versions])[0].of(table)
