"""Finds the empty tables that first builds start from. No run wrote those, and yet nothing is missing."""

from collections.abc import Collection, Mapping

from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Coalesce

from lineage_app.core.replay_limits import limits
from lineage_app.graph.models import RunInput, RunOutput, RunState
from lineage_app.snapshots import store
from tieout_engine.tables.contents import has_rows, open_content
from tieout_engine.traces import Table
from tieout_engine.verdicts import Unproven
from tieout_engine.workspace import workspace


def empty_starts(tables: Mapping[RunInput, Table]) -> set[RunInput]:
    """Returns those of the reads in which a table's first build found it empty.

    A table that is empty after any run has written it, or has read something else of it, has lost rows. So may any
    input that the run does not write itself, such as a list of accounts to leave out.
    """
    reads = {read for read, table in tables.items() if table.is_stored and read.run.script_id}
    aliased = {read for read in reads if read.dataset.group}
    firsts = _by_first_builds(reads - aliased, Q(dataset=OuterRef("dataset")))
    firsts |= _by_first_builds(aliased, Q(dataset__group=OuterRef("dataset__group")))
    return {read for read in reads if read.pk in firsts and _is_empty(tables[read])}


def _by_first_builds(reads: Collection[RunInput], of_its_dataset: Q) -> set[int]:
    if not reads:
        return set()
    own = RunOutput.objects.filter(run=OuterRef("run"))
    ended = Coalesce(OuterRef("run__ended_at"), OuterRef("run__last_event_at"))
    written = RunOutput.objects.filter(of_its_dataset, ~Q(run=OuterRef("run")), written_at__lte=ended)
    seen = RunInput.objects.filter(of_its_dataset, ~Q(version=""), read_at__lt=OuterRef("read_at"))
    firsts = RunInput.objects.filter(
        Exists(own.filter(of_its_dataset)),
        ~Exists(own.filter(~of_its_dataset)),
        ~Exists(written.exclude(state__in=[RunState.FAIL, RunState.ABORT])),
        ~Exists(seen.exclude(version=OuterRef("version"))),
        pk__among=[read.pk for read in reads],
    )
    return set(firsts.values_list("pk", flat=True))


def _is_empty(table: Table) -> bool:
    try:
        with workspace(store, limits()) as space:
            return not has_rows(open_content(table, space, rows=range(1)), space)
    except Unproven:
        return False
