"""Copies and hashes a dataset's content at one moment, and describes it for an event."""

import hashlib
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar

from tieout_client.emit import cutting, databases, events, frame_files, origins
from tieout_client.emit.databases import Columns, Query
from tieout_client.emit.outbox import Outbox
from tieout_client.emit.spool import EntryKind

T = TypeVar("T")
_COLUMN_TAGS = ("row_key", "amount", "occurred_at", "pii")
_DATASET_TAGS = ("system_of_record", "reference", "regulatory_scope", "export_of", "csv_encoding", "append_only")
# A query is cut into parts without being asked only if it has so many rows.
LARGE_ROWS = 10_000


@dataclass(frozen=True)
class Snapshot:
    """Describes a dataset. `source` is a Parquet, CSV or XLSX file, an Arrow table, a pandas frame or a Query."""

    namespace: str
    name: str
    # None for a stream, which is given its records, and for the frame of a decorated function.
    source: Any = None
    _: KW_ONLY
    # Each column's type. A CSV needs them, or it is read as text.
    fields: Mapping[str, str] | None = None
    row_key: str | Sequence[str] = ()
    amount: str | Sequence[str] = ()
    occurred_at: str | Sequence[str] = ()
    pii: str | Sequence[str] = ()
    system_of_record: bool = False
    reference: bool = False
    regulatory_scope: bool = False
    # A topic or a table that only grows. Its rows are linked by `row_key` to the batches that wrote them.
    append_only: bool = False
    export_of: str = ""
    # Such as "windows-1250". Without it, the server detects a CSV's encoding.
    csv_encoding: str = ""
    # For an output of code: the "input.column" that each column is carried over from.
    carries: Mapping[str, str] | None = None
    # Stores the table in parts, so that a build costs what changed. Columns give the order in which rows are added,
    # and True stands for the first ones. It is part of the snapshot's name, so writers and readers have to agree.
    in_parts: bool | str | Sequence[str] | None = None

    def read(self, reader: Callable[..., T], **options: Any) -> T:
        """Returns `reader(source, **options)`, a frame that a decorated function records as this snapshot.

        Its run then links to the job that wrote the source, which the frame's own bytes would not.
        """
        if self.source is None:
            raise ValueError(f"{self.name} has no source to read.")
        origins.remember(frame := reader(self.source, **options), self)
        return frame

    @property
    def _is_file(self) -> bool:
        return isinstance(self.source, str | os.PathLike)

    @property
    def _key(self) -> list[str]:
        return list(filter(None, [self.row_key] if isinstance(self.row_key, str) else self.row_key))

    def _tags(self) -> list[events.Document]:
        tags = [{"key": key, "value": events.as_text(value)} for key in _DATASET_TAGS if (value := getattr(self, key))]
        for key in _COLUMN_TAGS:
            columns = [value] if isinstance(value := getattr(self, key), str) else value
            tags += [{"key": key, "value": "true", "field": column} for column in columns if column]
        return tags


@dataclass(frozen=True)
class FrozenSnapshot:
    snapshot: Snapshot
    path: Path
    # Empty where there was no room for a copy. The path is then the source's own, if it has one.
    sha256: str
    columns: Columns
    # The folder of its parts and lists, if it is cut. The hash is then that of its list.
    parts: Path | None = None

    def spool(self, outbox: Outbox) -> None:
        outbox.add(EntryKind.PARTS if self.parts else EntryKind.SNAPSHOT, self.parts or self.path, self.sha256)

    def mention(self, **more: Mapping[str, Any] | None) -> events.Document:
        fields, tags = [{"name": name, "type": kind} for name, kind in self.columns.items()], self.snapshot._tags()
        facets = events.facets(
            version={"datasetVersion": f"sha256:{self.sha256}"} if self.sha256 else None,
            schema={"fields": fields} if fields else None,
            tags={"tags": tags} if tags else None,
            **more,
        )
        return {"namespace": self.snapshot.namespace, "name": self.snapshot.name, "facets": facets}


def freeze(snapshots: Sequence[Snapshot], folder: Path) -> list[FrozenSnapshot]:
    """Copies each snapshot into the folder, and hashes it. Raises where a source cannot be read."""
    paths = [Path(mkdtemp(dir=folder), _file_name(each)) for each in snapshots]
    pairs = list(zip(paths, snapshots, strict=True))
    columns = databases.export({path: each.source for path, each in pairs if isinstance(each.source, Query)})
    frozen = []
    for path, each in pairs:
        if each._is_file:
            shutil.copyfile(each.source, path)
        elif isinstance(each.source, frame_files.Frame):
            columns[path] = frame_files.write(each.source.rows, path)
        elif origins.is_result(each.source):  # as its writer recorded it
            columns[path] = frame_files.write(each.source, path)
        elif path not in columns:
            _write_table(each.source, path)
        path.chmod(0o444)
        parts = None
        if (order := _order_of_parts(each, path)) is not None:
            sha256 = cutting.cut(path, order, parts := Path(mkdtemp(dir=folder), "parts"))
        else:
            with path.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        stated = dict(each.fields or columns.get(path) or _columns_of(path))
        frozen.append(FrozenSnapshot(each, path, sha256, stated, parts))
    return frozen


def _order_of_parts(snapshot: Snapshot, path: Path) -> Sequence[str] | None:
    """Returns the columns by which a frozen table is sorted to be cut, or None if it stays one file.

    Hops are linked by name, and cutting gives another one. So unless it is asked for, here or for every pipeline, it is
    done only for a table whose rows are linked by their key.
    """
    if (asked := snapshot.in_parts) is None:
        is_safe = snapshot.append_only or os.environ.get("TIEOUT_PARTS", "").strip().lower() in ("true", "1", "yes")
        if not (is_safe and isinstance(snapshot.source, Query) and cutting.count_rows(path) >= LARGE_ROWS):
            return None
        return snapshot._key if snapshot.append_only else []
    if asked is False:
        return None
    if not _is_parquet(path):
        raise ValueError(
            f"{snapshot.name} cannot be cut into parts, since it is not Parquet. Give a Query that reads it."
        )
    return [] if asked is True else [asked] if isinstance(asked, str) else asked


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def without_copy(snapshot: Snapshot) -> FrozenSnapshot:
    return FrozenSnapshot(snapshot, Path(snapshot.source if snapshot._is_file else ""), "", dict(snapshot.fields or {}))


def _file_name(snapshot: Snapshot) -> str:
    return Path(snapshot.source).name if snapshot._is_file else "snapshot.parquet"


def _write_table(table: Any, path: Path) -> None:
    is_pandas = type(table).__module__.startswith("pandas") and hasattr(table, "columns")
    if not (is_pandas or hasattr(table, "__arrow_c_stream__")):
        raise TypeError(
            f"A snapshot is a path, an Arrow table, a pandas frame or a Query, not a {type(table).__name__}."
        )
    if find_spec("pyarrow") is None:
        raise ModuleNotFoundError("A snapshot of a table needs pyarrow. Install tieout-client[arrow].")
    import pyarrow
    import pyarrow.parquet

    if is_pandas:  # an index without a name only numbers the rows
        table = pyarrow.Table.from_pandas(table, preserve_index=any(table.index.names))
    pyarrow.parquet.write_table(pyarrow.table(table), path)


def _columns_of(path: Path) -> Columns:
    """Returns a Parquet file's columns, if it can. They only help with `select *`, so it never raises for them."""
    if not _is_parquet(path):
        return {}
    with suppress(Exception):
        if find_spec("duckdb"):
            return databases.columns_of_parquet(path)
        import pyarrow.parquet

        return dict.fromkeys(pyarrow.parquet.read_schema(path).names, "")
    return {}
