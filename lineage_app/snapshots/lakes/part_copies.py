"""Copies a lake table's files into the store, leaving out those that an earlier version already gave."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from django.db import transaction

from lineage_app.core.database.bulk import save_rows
from lineage_app.core.errors import Unavailable
from lineage_app.snapshots import store
from lineage_app.snapshots.actions import record_files
from lineage_app.snapshots.lakes.tables import DataFile
from lineage_app.snapshots.models import KnownPart, Snapshot
from lineage_app.snapshots.pointer_targets import Roots
from lineage_app.snapshots.registration import offer
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput
from tieout_engine.formats.parquet import is_parquet

CHANGED = "The folder changed while it was being read."


class PartCopies:
    def __init__(self, roots: Roots, *, is_immutable: bool) -> None:
        """A table's files are immutable, and a folder's are not."""
        self._roots, self._is_immutable = roots, is_immutable
        self._known: dict[str, str] = {}
        self._added: dict[str, tuple[str, int]] = {}

    def look_up(self, keys: Iterable[str]) -> None:
        """Finds which of these files are stored already, and keeps them from expiring meanwhile."""
        known = KnownPart.objects.filter(key__among=list(keys), snapshot__in=Snapshot.objects.stored())
        found = dict(known.values_list("key", "snapshot"))
        with transaction.atomic():
            offer(set(found.values()))
        self._known |= {key: name for key, name in found.items() if store.is_intact(name)}

    def copy(self, file: DataFile) -> str:
        """Returns the name under which a data file is stored."""
        self._roots.require(file.address)
        if (key := key_of(file)) not in self._known:
            self._add(key, self._roots.copy_into_store(file.address, partial(self._check, file)))
        return self._known[key]

    def write(self, key: str, content: bytes) -> str:
        """Returns the name under which a file of Tieout's making is stored."""
        if key not in self._known:
            self._add(key, store.add([content]))
        return self._known[key]

    def record(self, *, is_reusable: bool) -> None:
        """Records what was copied, also after a failure, so that retention sees it and another try need not."""
        record_files(dict(self._added.values()))
        rows = [{"key": key, "snapshot_id": name} for key, (name, _) in sorted(self._added.items())]
        if is_reusable:
            with transaction.atomic():
                save_rows(KnownPart, rows, replacing=["key"])

    def _add(self, key: str, stored: tuple[str, int]) -> None:
        self._known[key], self._added[key] = stored[0], stored

    def _check(self, file: DataFile, copy: Path) -> None:
        if (size := copy.stat().st_size) != file.size:
            said = f"It has {size:,} bytes, and the table says that it has {file.size:,}."
            raise BadInput(said) if self._is_immutable else Unavailable(CHANGED)
        if not is_parquet(copy):
            raise BadInput("It is not Parquet.")


def key_of(file: DataFile) -> str:
    return digest_of(str(file.address), file.size, file.stamp)
