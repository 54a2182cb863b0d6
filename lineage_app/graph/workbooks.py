"""Finds the workbooks that runs wrote. A run without SQL that wrote one has that workbook's logic in its version."""

from collections.abc import Collection, Mapping

from django.db.models import Exists, OuterRef, QuerySet

from lineage_app.graph.models import Run, RunOutput
from lineage_app.snapshots import store
from lineage_app.snapshots.models import Snapshot, WorkbookReading
from lineage_app.snapshots.workbooks import WorkbookUse
from tieout_engine.digests import digest_of
from tieout_engine.names import Name


def workbook_outputs() -> QuerySet[RunOutput]:
    is_workbook = Exists(Snapshot.objects.filter(name=OuterRef("version"), is_workbook=True))
    return RunOutput.objects.filter(is_workbook, run__script=None, run__is_manual=False)


def workbooks_of(run: Run) -> dict[Name, WorkbookUse]:
    """Returns the workbooks that a run wrote, by output. It has none once its events have expired."""
    own = workbook_outputs().filter(run=run, run__expiry=None).select_related("dataset", "description")
    if run.script_id or not own:
        return {}
    inputs = [each.dataset.full_name for each in run.inputs.select_related("dataset")]
    return {
        each.dataset.full_name: WorkbookUse.of(
            each.version, inputs, run.parameters, each.description.fields if each.description else ()
        )
        for each in own
    }


def readings_of(uses: Collection[WorkbookUse]) -> dict[str, WorkbookReading]:
    """Returns the readings that there are, by key."""
    found = WorkbookReading.objects.filter(key__among=[each.key for each in uses]) if uses else ()
    return {each.key: each for each in found}


def logic_digest(readings: Mapping[Name, WorkbookReading]) -> str:
    """Returns the digest of a run's workbooks, given their readings by output. It is empty if there are none."""
    digests = [readings[name].digest for name in sorted(readings)]
    return digest_of(digests) if digests[1:] else "".join(digests)


def unread(uses: Collection[WorkbookUse]) -> list[WorkbookUse]:
    """Returns those that have no reading, and can be given one. One that is lost is read when it comes again."""
    known = readings_of(uses)
    return [each for each in uses if each.key not in known and store.is_intact(each.snapshot)]


def has_outdated_version(run: Run) -> bool:
    """Returns whether a run's version does not yet have the logic of a workbook that it wrote."""
    if not (uses := workbooks_of(run)):
        return False
    known = readings_of(uses.values())
    digest = logic_digest({name: known[use.key] for name, use in uses.items() if use.key in known})
    return digest != run.version.workbook or bool(unread(uses.values()))
