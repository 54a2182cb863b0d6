"""Finds the dataset whose rows are said to be bad, with its key, its snapshots and what is made from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from lineage_app.core.batches import batches
from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset, RunOutput
from lineage_app.graph.traces import Mention, describe_tables
from lineage_app.proofs.reconciliations import sides
from reviews.filings.models import Document, LineProof, Watch
from reviews.incidents.faults import BadRows
from reviews.incidents.reach import conditions
from tieout_engine.errors import BadInput
from tieout_engine.sql.parser import folded
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.traces import Table

_TRACES_AT_ONCE = 20


@dataclass
class BadSource:
    fault: BadRows

    @cached_property
    def dataset(self) -> Dataset:
        if (dataset := aliases.find_dataset(name := self.fault.dataset)) is None:
            raise BadInput(f"No event has named {quoted(name.name)} in {quoted(name.namespace)}.", field="dataset")
        return dataset

    @cached_property
    def dataset_keys(self) -> set[str]:
        return aliases.with_other_names([self.dataset.key])

    @cached_property
    def table(self) -> Table:
        """Returns the dataset with today's schema and tags, and with the wrong snapshot if the fault names one."""
        if self.fault.wrong:
            return sides.table_of(self.fault.wrong, self.dataset)
        return describe_tables([Mention(self.dataset)])[0]

    @cached_property
    def corrected(self) -> Table:
        return sides.table_of(self.fault.corrected, self.dataset)

    @cached_property
    def key(self) -> list[str]:
        """Returns the folded names of the key's columns, in the order of the schema."""
        order = {folded(field.name): number for number, field in enumerate(self.table.fields)}
        return sorted(self.table.tagged(TagKey.ROW_KEY), key=lambda name: (order.get(name, len(order)), name))

    @cached_property
    def named_columns(self) -> dict[str, set[str]]:
        """Returns the columns that the fault states values of, by its field."""
        fault = self.fault
        keyed = set(self.key) if fault.keys else set()
        return {"keys": keyed, "where": conditions.columns_in(fault.where), "values": set(fault.values)}

    def has_snapshot(self, snapshot: str) -> bool:
        is_named = sides.datasets_with(snapshot).filter(key__in=self.dataset_keys).exists()
        return is_named or any(table.snapshot == snapshot for table in self.snapshots())

    def is_behind(self, table: Table) -> bool:
        """Returns whether the table may have been made from the dataset, although its trace ends before that."""
        if table.hop or table.dataset_key in self.dataset_keys:
            return False
        if tag := table.tag(TagKey.EXPORT_OF):
            names = (self.dataset, *aliases.other_names(self.dataset))
            return any(tag.value in (each.name, f"{each.namespace}/{each.name}") for each in names)
        return not (table.ending and table.ending.is_source) and table.dataset_key in self.downstream_keys

    @cached_property
    def downstream_keys(self) -> set[str]:
        """Returns the keys of all the datasets that any run has made from this one, however indirectly."""
        seen, frontier = set[int](), set(aliases.ids_of(self.dataset))
        while frontier:
            written = RunOutput.objects.filter(run__inputs__dataset__among=frontier).values_list("dataset", flat=True)
            frontier = {pk for ids in aliases.ids_of_each(written.distinct()).values() for pk in ids} - seen
            seen |= frontier
        return aliases.with_other_names(Dataset.objects.filter(pk__among=seen).values_list("key", flat=True))

    def trace_digests(self) -> list[str]:
        """Returns the traces of the filings that watch the dataset, the latest filing's first."""
        watching = Watch.objects.filter(subject__among=self.dataset_keys).values("filing")
        proofs = LineProof.objects.filter(line__filing__in=watching).exclude(trace_document=None)
        pairs = proofs.values_list("line__filing", "trace_document").distinct().order_by("-line__filing")
        return list(dict.fromkeys(digest for _, digest in pairs))

    def snapshots(self) -> Iterator[Table]:
        """Yields each of the dataset's snapshots that a filing has rested on, the latest filing's first."""
        seen = set[str]()
        for some in batches(self.trace_digests(), _TRACES_AT_ONCE):
            documents = Document.objects.in_bulk(some)
            for table in (table for digest in some for table in documents[digest].trace.tables.values()):
                if table.dataset_key in self.dataset_keys and table.snapshot not in seen:
                    seen.add(table.snapshot)
                    yield table
