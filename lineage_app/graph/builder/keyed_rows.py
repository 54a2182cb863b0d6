"""Finds rows by their keys, and makes those that are missing. That is how ids survive a rebuild."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from lineage_app.core.database.bulk import Row, save_rows
from lineage_app.graph.keys import folded_key, name_key
from lineage_app.graph.models import Dataset, Job, Keyed
from tieout_engine.names import Name


class NamedIds(NamedTuple):
    datasets: dict[Name, int]
    jobs: dict[Name, int]

    @classmethod
    def of(cls, datasets: set[Name], jobs: set[Name]) -> Self:
        as_datasets = {name: name._asdict() | {"folded_key": folded_key(name), "group": ""} for name in datasets}
        return cls(_by_name(Dataset, as_datasets), _by_name(Job, {name: name._asdict() for name in jobs}))

    def column_row(self, dataset: Name, name: str, *, is_declared: bool) -> Row:
        return {"dataset_id": self.datasets[dataset], "name": name, "is_declared": is_declared}


def existing_ids(model: type[Keyed], keys: Iterable[str]) -> dict[str, int]:
    return dict(model._default_manager.filter(key__among=keys).values_list("key", "pk"))


def ids_for(model: type[Keyed], wanted: Mapping[str, Row]) -> dict[str, int]:
    """Returns the id for each key, and creates the missing rows from the values given."""
    ids = existing_ids(model, wanted)
    missing = [key for key in wanted if key not in ids]
    return ids | dict(zip(missing, save_rows(model, ({"key": key, **wanted[key]} for key in missing)), strict=True))


def _by_name(model: type[Keyed], wanted: Mapping[Name, Row]) -> dict[Name, int]:
    keys = {name: name_key(name) for name in sorted(wanted)}
    ids = ids_for(model, {key: wanted[name] for name, key in keys.items()})
    return {name: ids[key] for name, key in keys.items()}
