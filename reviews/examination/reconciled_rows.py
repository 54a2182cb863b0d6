"""Matches the rows of an export with those of its original, once the two have been reconciled."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from lineage_app.core.errors import WrongState
from lineage_app.graph.tags import merge_tags, metadata_of
from lineage_app.proofs.reconciliations.models import Reconciliation
from lineage_app.proofs.rows.engine import on_failure, workspace
from lineage_app.proofs.rows.pii_in_traces import with_current_pii
from lineage_app.proofs.rows.queries import has_key
from lineage_app.proofs.rows.trusted_queries import run_query
from lineage_app.snapshots import store
from lineage_app.snapshots.parts import total_size
from reviews.examination.outcomes import Transaction
from reviews.filings.models import LineProof, Watch
from tieout_engine.backends.values import parquet
from tieout_engine.digests import digest_of
from tieout_engine.hops.keys import KeyedHop
from tieout_engine.tables.contents import open_content
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted
from tieout_engine.trace.answers import key_of
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import Check, Unproven

# An export's own key can repeat, and each of its rows is followed separately.
MAX_REPEATS = 100


@dataclass
class ReconciledExport:
    """An export and its original, as a trace that continues through the export has them."""

    original: Table
    export: Table
    # The export as a trace that ends there has it: with its own `row_key`, and not the reconciliation's.
    as_source: Table

    @classmethod
    def in_trace(cls, trace: Trace, key: str) -> "ReconciledExport":
        export = trace.tables[key]
        assert export.reconciliation
        own_key = [tag for tag in metadata_of(export.dataset_pk).tags if tag.key == TagKey.ROW_KEY]
        as_source = structs.replace(export, hop=None, tags=merge_tags(own_key, export.tags))
        tables = {"original": trace.tables[export.reconciliation.original], "export": export, "as_source": as_source}
        return cls(**with_current_pii(Trace(tables)).tables)

    @property
    def bytes_to_match(self) -> int:
        """Returns the size of the snapshots that `matches` has yet to read."""
        return 0 if self._path.exists() else total_size([self.original.snapshot, self.export.snapshot])

    def matches(self) -> Path:
        """Returns a file with each row's number and id on both sides. Raises Unproven if a snapshot cannot be read."""
        if not self._path.exists():
            with workspace() as space, on_failure("The export could not be matched with its original."):
                before, after = open_content(self.original, space), open_content(self.export, space)
                hop = KeyedHop(self.original, before, self.export, after)
                hop.test(space)
                original = f"SELECT _row, {key_of(self.original, before)} AS key FROM {before.relation}"
                export = f"SELECT _row, {key_of(self.as_source, after)} AS key FROM {after.relation}"
                draft = space.file(
                    "SELECT o._row AS original_row, o.key AS original_key, e._row AS export_row, e.key AS export_key "
                    f"FROM {hop.matches} m JOIN ({original}) o ON o._row = m.input_row "
                    f"JOIN ({export}) e ON e._row = m._row"
                )
                store.publish(draft, self._path)
        return self._path

    def names_of(self, transaction: Transaction) -> Iterator[Transaction]:
        """Yields what the row is called on each side, by number and by id, if either side has it."""
        sides = {"original": self.original, "export": self.as_source}
        for side, table in sides.items():
            if not can_be_found_in(table, transaction):
                continue
            column = f"CAST({side}_row + 1 AS VARCHAR)" if transaction.snapshot else f"{side}_key"
            query = (
                f"SELECT original_row, original_key, export_row, export_key FROM {parquet(self.matches())} "
                f"WHERE trim({column}) = trim($1) QUALIFY rank() OVER (ORDER BY {column} <> $1) = 1"
            )
            found = list(run_query(f"{query} LIMIT {MAX_REPEATS + 1}", [transaction.key]))
            if len(found) > MAX_REPEATS:
                raise WrongState(
                    f"More than {MAX_REPEATS} rows of {quoted(table.name)} have this id. Check its `row_key`."
                )
            for row in found:
                for each, number, key in zip(sides.values(), row[::2], row[1::2], strict=True):
                    yield Transaction(str(number + 1), each.namespace, each.name, each.snapshot)
                    if has_key(each):
                        yield Transaction(key, each.namespace, each.name)

    @property
    def _path(self) -> Path:
        # Kept as a copy of the export, so that it expires with it.
        return store.copy_path(self.export.snapshot, digest_of(self.original, self.export, self.as_source))


def can_be_found_in(table: Table, transaction: Transaction) -> bool:
    """Returns whether the table is of the transaction's dataset, and names its rows as the transaction is named."""
    if transaction.name and (table.namespace, table.name) != (transaction.namespace, transaction.name):
        return False
    return table.snapshot == transaction.snapshot if transaction.snapshot else has_key(table)


def exports_behind(line_ids: Sequence[int]) -> dict[str, ReconciledExport]:
    """Returns the exports on these lines' traces whose rows match their originals', by `identity`."""
    reconciled = Watch.objects.filter(subject__in=Reconciliation.objects.values("left")).values("filing")
    proofs = LineProof.objects.filter(
        line__among=line_ids, line__filing__in=reconciled, line__filing__progress__expired_at=None
    )
    found = {}
    for proof in proofs.prefetch_related("trace_document", "hops_document").iterator(1000):
        for step in proof.steps.reconciliations:
            if step.proof.checks.get(Check.KEYS) and identity(step.table) not in found:
                found[identity(step.table)] = ReconciledExport.in_trace(proof.trace, step.key)
    return found


def identity(export: Table) -> str:
    return f"{export.dataset_pk}:{export.reconciliation_pk}"


def readable(exports: dict[str, ReconciledExport]) -> dict[str, ReconciledExport]:
    """Returns the exports, less those with a snapshot that has been lost since the line was proved."""
    found = {}
    for key, export in exports.items():
        with suppress(Unproven):
            export.matches()
            found[key] = export
    return found


def all_names(transaction: Transaction, exports: dict[str, ReconciledExport]) -> list[Transaction]:
    """Returns the transaction, and what it is called in each export and original that it is matched with."""
    names = [transaction]
    for name in names:  # it grows, since an original can have several exports
        for export in exports.values():
            names += [each for each in dict.fromkeys(export.names_of(name)) if each not in names]
    return names
