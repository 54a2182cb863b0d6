"""Gives a trace the premises on which a parent's runs read its subsidiaries'. Other hops stay as they are."""

from collections.abc import Iterable
from operator import attrgetter

from lineage_app.graph.models import RunOutput, RunState, run_parameter
from reviews.entities.groups import Groups
from reviews.filings.models import Filing
from tieout_engine.checks.periods import chains_of_parents
from tieout_engine.sql.fingerprint import ENTITY
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Declared, Table, Trace


def has_other_entities(trace: Trace, filing: Filing) -> bool:
    hops = (table.hop for table in trace.tables.values() if table.hop)
    return any(hop.parameters.get(ENTITY, filing.entity) != filing.entity for hop in hops)


def attach_parents(trace: Trace, roots: Iterable[str], filing: Filing) -> None:
    """Gives each hop that reads a subsidiary's run the parents between the two, as of the filing's period."""
    parents = {
        entity: Declared("parent", entity, parent, proposal.reason, proposal.pk, proposal.approved_by, as_of)
        for entity, parent, as_of, proposal in Groups.approved().on(filing.period).values()
    }
    reads: list[tuple[Table, list[Declared]]] = []
    for root in sorted(roots) if parents else ():
        cell = Cell(root, "", {}, filing.period, filing.entity)
        for reader, source, chain in chains_of_parents(trace, cell, parents):
            # In one order, whichever line needs which. A version's hops share their list, so this makes another.
            reader.declared = sorted({*reader.declared, *chain}, key=attrgetter("proposal_id"))
            reads.append((source, chain))
    _mark_stand_ins(reads, filing)


def _mark_stand_ins(reads: list[tuple[Table, list[Declared]]], filing: Filing) -> None:
    """Marks a subsidiary's table with its nearest parent that, when the filing was pinned, wrote the dataset too."""
    datasets = {table.dataset_pk for table, _ in reads}
    writes = RunOutput.objects.filter(dataset__among=datasets, run__received_at__lte=filing.pinned_at)
    entity = run_parameter(ENTITY, "run__")
    written = set(writes.filter(state=RunState.COMPLETE).values_list("dataset", entity).distinct()) if reads else set()
    for table, chain in reads:
        if table.hop and (writers := [each.value for each in chain if (table.dataset_pk, each.value) in written]):
            table.hop.read_in_place_of = writers[0]
