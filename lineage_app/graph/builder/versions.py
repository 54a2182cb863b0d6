"""Saves the transform versions in a batch, and the column edges of those that are new."""

from collections.abc import Sequence
from typing import NamedTuple

from lineage_app.core.database.bulk import Row, insert_rows, save_rows
from lineage_app.graph.builder import logic
from lineage_app.graph.builder.folded_runs import RunFacts
from lineage_app.graph.builder.keyed_rows import NamedIds, existing_ids, ids_for
from lineage_app.graph.keys import column_key
from lineage_app.graph.models import Column, ColumnEdge, ColumnMap, TransformVersion
from lineage_app.graph.workbooks import logic_digest
from tieout_engine.digests import digest_of
from tieout_engine.names import Name
from tieout_engine.sql.fingerprint import fixed_parameters

_EDGE_COLUMNS = ["column_map_id", "source_id", "target_id", "origin", "is_direct", "subtype", "expression"]


class _NewMap(NamedTuple):
    run: RunFacts
    output: Name
    derived: logic.DerivedMap


class Versions:
    """The versions of a batch's runs and job events. Constructing it parses any SQL whose edges are not stored."""

    def __init__(self, runs: Sequence[RunFacts]) -> None:
        self._runs = runs
        self._fingerprints = {run.run_id: logic.fingerprint_of(run) for run in runs}
        self._keys = {run.run_id: digest_of(run.job, self._fingerprints[run.run_id]) for run in runs}
        # By run id, and then by output.
        self.map_keys = {run.run_id: logic.column_map_keys(run, self._keys[run.run_id]) for run in runs}
        self._new_maps = self._derive_new_maps()
        self._ids: dict[str, int] = {}
        self._map_ids: dict[str, int] = {}

    @property
    def sources(self) -> set[Name]:
        """Returns the datasets that the new edges come from."""
        return {edge.source for each in self._new_maps.values() for _, edge in each.derived.edges}

    def save(self, ids: NamedIds) -> None:
        self._ids = ids_for(TransformVersion, {self._keys[run.run_id]: self._row(run, ids) for run in self._runs})
        maps = (
            {
                "key": key,
                "version_id": self.id_of(run),
                "dataset_id": ids.datasets[output],
                "unknown": derived.unknown,
                "has_edges": True,
            }
            for key, (run, output, derived) in self._new_maps.items()
        )
        ColumnEdge.objects.filter(column_map__among=save_rows(ColumnMap, maps, replacing=["key"])).delete()
        self._map_ids = existing_ids(ColumnMap, self._every_map_key())
        self._save_edges(ids)

    def id_of(self, run: RunFacts) -> int:
        return self._ids[self._keys[run.run_id]]

    def map_id_of(self, run: RunFacts, output: Name) -> int:
        return self._map_ids[self.map_keys[run.run_id][output]]

    def _every_map_key(self) -> set[str]:
        return {key for keys in self.map_keys.values() for key in keys.values()}

    def _derive_new_maps(self) -> dict[str, _NewMap]:
        wanted, new = self._every_map_key(), dict[str, _NewMap]()
        wanted -= set(ColumnMap.objects.filter(key__among=wanted, has_edges=True).values_list("key", flat=True))
        for run in self._runs:
            keys = self.map_keys[run.run_id]
            if wanted.intersection(keys.values()):
                new |= {keys[name]: _NewMap(run, name, derived) for name, derived in logic.derive_maps(run).items()}
                wanted.difference_update(keys.values())
        return new

    def _row(self, run: RunFacts, ids: NamedIds) -> Row:
        return {
            "job_id": ids.jobs[run.job],
            "fingerprint": self._fingerprints[run.run_id],
            "stated_lineage": logic.stated_lineage_digest(run),
            "states_rule": run.states_rule,
            "workbook": logic_digest(run.workbooks),
            "parameters": fixed_parameters(run.parameters),
        }

    def _save_edges(self, ids: NamedIds) -> None:
        edges = [(key, name, *each) for key, (_, name, derived) in self._new_maps.items() for each in derived.edges]
        ends = {end for _, name, _, edge in edges for end in ((edge.source, edge.source_field), (name, edge.target))}
        keys = {(name, column): column_key(name, column or "") for name, column in ends}
        columns = {key: ids.column_row(name, column or "", is_declared=False) for (name, column), key in keys.items()}
        ids_by_key = ids_for(Column, columns)
        column_ids = {end: ids_by_key[key] for end, key in keys.items()}
        rows = (
            (self._map_ids[key], column_ids[source, field], column_ids[name, target], origin.value, *how)
            for key, name, origin, (source, field, target, *how) in edges
        )
        if edges:
            insert_rows(ColumnEdge, _EDGE_COLUMNS, rows)
