"""Background work: counts a pipeline's records, lists its items, and offers them to the traces of its run."""

import msgspec
from django.db.models import Sum

from lineage_app.core.work.hooks import flow
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.graph.aliases import with_other_names
from lineage_app.graph.models import ItemEvidence, Run, RunOutput
from lineage_app.graph.scope.actions import add_runs_to_scope
from lineage_app.proofs.items.actions import SUMMARISE
from lineage_app.proofs.items.models import Pipeline
from lineage_app.proofs.rows.engine import on_failure, workspace
from tieout_engine.backends import values
from tieout_engine.item_outcomes import Outcome
from tieout_engine.tables import item_records
from tieout_engine.traces import ItemRecords
from tieout_engine.verdicts import Fault, Unproven
from tieout_engine.workspace import Workspace

UNRESOLVED = "Unresolved"
MAX_COUNTS = 5000
_SUMMARY_FIELDS = ["counts", "record_count", "item_count", "unresolved_count", "items_file", "unresolved_file", "doubt"]


@handles(SUMMARISE, blocks=Blocks.FILINGS_ON_PIPELINE)
def summarise(work: Work, lease: HeldLease) -> None:
    pipeline = Pipeline.objects.get(pk=work.key)
    if pipeline.expired_at:
        return
    files, problem = pipeline.file_names, ""
    try:
        with workspace() as space, on_failure("The item records could not be read."):
            problem = _count(pipeline, files, space) if files else ""
    except Unproven as unproven:
        if unproven.verdict.fault == Fault.LIMIT:
            raise  # no doubt about the records, so the work fails and can be tried again
        problem = str(unproven)
    pipeline.doubt = _doubt_from_report(pipeline) or problem
    with lease.atomic():
        pipeline.save(update_fields=_SUMMARY_FIELDS)
        if files:
            _publish_evidence(pipeline, files)


def _count(pipeline: Pipeline, files: list[str], space: Workspace) -> str:
    """Sets the pipeline's counts and files of items. Returns why the records cannot prove a hop, if that shows here."""
    paths = item_records.as_parquet_files(files, space)
    space.open_afresh(paths)
    records = space.table(f"SELECT * EXCLUDE (body) FROM {item_records.relation(paths, pipeline.pipeline_id)}")
    pipeline.counts = space.rows(
        f"SELECT node, outcome, count(*) FROM {records} GROUP BY ALL ORDER BY ALL LIMIT {MAX_COUNTS}"
    )
    pipeline.record_count = space.count(f"FROM {records}")
    labels = f"[{', '.join(values.literal(each.label) for each in Outcome)}]"
    last = 'last({} ORDER BY is_terminal, "at", _row)'.format
    items = space.table(
        f"SELECT id, origin, {last('node')} AS node, "
        f"CASE WHEN bool_or(is_terminal) THEN {labels}[{last('outcome')} + 1] ELSE '{UNRESOLVED}' END AS outcome, "
        f"{last('error')} AS error FROM {records} GROUP BY id, origin"
    )
    unresolved = f"FROM {items} WHERE outcome = '{UNRESOLVED}'"
    pipeline.item_count, pipeline.unresolved_count = space.count(f"FROM {items}"), space.count(unresolved)
    pipeline.items_file = space.keep(space.file(f"FROM {items} ORDER BY ALL"))
    pipeline.unresolved_file = space.keep(space.file(f"{unresolved} ORDER BY ALL"))
    if space.count(f"FROM {records} WHERE is_truncated OR is_guessed"):
        return "Some of the item records are guessed or cut short."
    return "Some items have no terminal record." if pipeline.unresolved_count else ""


def _doubt_from_report(pipeline: Pipeline) -> str:
    if (report := pipeline.report) is None:
        return "The pipeline's report has not arrived."
    if pipeline.is_reported_twice:
        return "The pipeline was reported twice, differently. Each execution needs its own pipeline id."
    if report.doubt:
        return report.doubt
    received = pipeline.files.aggregate(count=Sum("count"))["count"] or 0
    if report.record_count is not None and not pipeline.record_count <= report.record_count <= received:
        return f"The pipeline made {report.record_count:,} item records, and {pipeline.record_count:,} have arrived."
    return ""


def _publish_evidence(pipeline: Pipeline, files: list[str]) -> None:
    if (report := pipeline.report) is None:
        return
    sources, sinks = ({node.id: node.dataset for node in report.ends(kind)} for kind in ("source", "sink"))
    is_whole = report.sample_every == 1 and report.record_count is not None
    records = ItemRecords(
        pipeline.pk, pipeline.pipeline_id, files, sources, sinks, len(report.nodes), is_whole, pipeline.doubt
    )
    stated = {"run_key": pipeline.run_key, "records": msgspec.to_builtins(records)}
    ItemEvidence.objects.update_or_create(key=pipeline.key, defaults=stated | {"namespaces": pipeline.namespaces})
    runs = Run.objects.filter(key=pipeline.run_key)
    written = RunOutput.objects.filter(run__in=runs).values_list("dataset__key", flat=True)
    flow.evidence_changed(with_other_names(written))
    add_runs_to_scope(runs.filter(scoped__isnull=False).values_list("pk", flat=True))
