"""Reads one snapshot of an Iceberg table, from the metadata in its folder. No catalog is asked."""

import gzip
import io
import json
import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from lineage_app.core.addresses import Address
from lineage_app.snapshots.lakes.delete_files import DeleteFiles
from lineage_app.snapshots.lakes.manifests import DATA, Entry, live_entries
from lineage_app.snapshots.lakes.tables import DataFile, Field, LakeTable, constant_text, read_json
from lineage_app.snapshots.pointer_targets import MAX_READ_BYTES, Roots, naming
from tieout_engine.errors import BadInput

_METADATA = re.compile(r"v?(\d*)[^/]*\.metadata\.json(\.gz)?")
# Each lists every snapshot that had not expired. Older ones matter where a dropped table has left its files behind.
MAX_METADATA_FILES = 200
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read_iceberg(roots: Roots, folder: Address, snapshot_id: int, named_columns: Collection[str]) -> LakeTable:
    """Returns a snapshot's files. `named_columns` are those that the run says the table had."""
    metadata, snapshot = _find_snapshot(roots, folder / "metadata", snapshot_id)
    if metadata["format-version"] not in (1, 2, 3):
        raise BadInput(
            f"The table has version {int(metadata['format-version'])} of Iceberg's format, which is unknown."
        )
    mapping = json.loads(metadata.get("properties", {}).get("schema.name-mapping.default", "[]"))
    names = dict(_mapped_names(mapping))
    schemas = {
        schema.get("schema-id", 0): [_field(each, names) for each in schema["fields"]]
        for schema in metadata.get("schemas") or [metadata["schema"]]
    }
    own = snapshot.get("schema-id", metadata.get("current-schema-id", max(schemas)))
    # Adding or renaming a column makes no snapshot, so a later reader sees this one under a later schema.
    since = (schemas[each] for each in sorted(schemas) if each >= own)
    wanted = {name.lower() for name in named_columns}
    columns = next((each for each in since if wanted <= {column.name.lower() for column in each}), schemas[own])

    stated = metadata.get("partition-specs") or [{"spec-id": 0, "fields": metadata["partition-spec"]}]
    specs = {each["spec-id"]: each["fields"] for each in stated}
    entries = live_entries(roots, folder, snapshot)
    every_column = {each.id: each for _, schema in sorted(schemas.items()) for each in schema}
    unpartitioned = {spec for spec, fields in specs.items() if all(each["transform"] == "void" for each in fields)}
    deletes = DeleteFiles(roots, folder, entries, every_column, unpartitioned)
    files = []
    for entry in (each for each in entries if each.content == DATA):
        stamp = f"{metadata.get('table-uuid')} {entry.sequence}"
        constants = _identity_partition(entry, specs[entry.spec], columns)
        size = entry.file["file_size_in_bytes"]
        files.append(
            DataFile(folder.locate(entry.path), size, stamp, constants, partial(deletes.rows_of, entry, constants))
        )
    return LakeTable(files, columns, snapshot.get("parent-snapshot-id"))


def _find_snapshot(roots: Roots, folder: Address, snapshot_id: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the latest metadata that lists a snapshot, and the snapshot."""
    named = (_METADATA.fullmatch(each.address.relative_to(folder)) for each in roots.files_under(folder))
    latest_first = sorted(((int(found[1] or 0), found[0]) for found in named if found), reverse=True)
    for _, name in latest_first[:MAX_METADATA_FILES]:
        content = roots.read(folder / name)
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_READ_BYTES)
        if str(snapshot_id).encode() in content:
            with naming(folder / name):
                metadata = read_json(content)
            if found := [each for each in metadata.get("snapshots", ()) if each["snapshot-id"] == snapshot_id]:
                return metadata, found[0]
    raise BadInput(f"The Iceberg table has no snapshot {snapshot_id}. It may have expired.")


def _mapped_names(mapping: list[dict[str, Any]]) -> Iterator[tuple[int | None, tuple[str, ...]]]:
    for each in mapping:
        yield each.get("field-id"), tuple(each["names"])
        yield from _mapped_names(each.get("fields") or [])


def _field(stated: dict[str, Any], names: dict[int | None, tuple[str, ...]]) -> Field:
    name, kind = stated["name"], stated["type"]
    inner: list[dict[str, Any]] = []
    if isinstance(kind, dict):
        sides = (each for each in ("element", "key", "value") if each in kind)
        inner = kind.get("fields") or [{"name": each, "id": kind[f"{each}-id"], "type": kind[each]} for each in sides]
        kind = kind["type"]
    children = tuple(_field(each, names) for each in inner)
    default = stated.get("initial-default")
    if default is not None and kind.startswith(("binary", "fixed")):
        default = bytes.fromhex(default)
    return Field(name, kind, stated["id"], names.get(stated["id"], ()), children, constant_text(default, name))


def _identity_partition(entry: Entry, spec: list[dict[str, Any]], columns: list[Field]) -> dict[str, str | None]:
    """Returns the values that a file's partition gives. Files that were taken over from Hive lack those columns."""
    by_id, constants = {each.id: each for each in columns}, {}
    for field, value in zip(spec, entry.file["partition"].values(), strict=True):
        column = by_id.get(field.get("source-id"))
        if column and field["transform"] == "identity":
            constants[column.name] = constant_text(_decoded(value, column.kind), column.name)
    return constants


def _decoded(value: Any, kind: str) -> Any:
    """Returns a value of a manifest, which holds dates and times as numbers, and may hold a UUID as bytes."""
    if kind == "uuid" and isinstance(value, bytes):
        return UUID(bytes=value)
    if value is None or not kind.startswith(("date", "time")):
        return value
    if kind == "date":
        return (_EPOCH + timedelta(days=value)).date()
    micros, nanos = divmod(value, 1000) if kind.endswith("_ns") else (value, 0)
    moment = _EPOCH + timedelta(microseconds=micros)
    clock = f"{moment:%H:%M:%S.%f}{nanos:03}"
    return clock if kind == "time" else f"{moment.date()} {clock}{'+00' if 'tz' in kind else ''}"
