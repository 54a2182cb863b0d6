"""Reads one version of a Delta table.

deltalake replays a copy of the log in scratch space, so it opens nothing in the lake and needs no credentials.
"""

import base64
import json
import re
import string
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from pyarrow import parquet
from pyroaring import BitMap64

from lineage_app.core.addresses import Address
from lineage_app.snapshots import store
from lineage_app.snapshots.lakes.deletion_vectors import read_vector, vector_at
from lineage_app.snapshots.lakes.tables import DataFile, Field, LakeTable, check_count, constant_text, read_json
from lineage_app.snapshots.pointer_targets import Roots, naming
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

_KNOWN_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint"),
    # A column of that type is declined.
    *("variantType", "variantType-preview"),
    # These bind only those who write.
    *("allowColumnDefaults", "appendOnly", "changeDataFeed", "checkConstraints", "checkpointProtection", "clustering"),
    *("domainMetadata", "generatedColumns", "icebergCompatV1", "icebergCompatV2", "icebergWriterCompatV1"),
    *("identityColumns", "inCommitTimestamp", "inCommitTimestamp-preview", "invariants", "liquid", "rowTracking"),
    *("materializePartitionColumns", "vacuumProtocolCheck"),
}
_WANTED = {"path", "size_bytes", "modification_time", "partition", "deletion_vector"}
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|\.([0-9a-f-]{36}))?\.(?:parquet|json)")
_PLAIN_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_ALPHANUMERIC = string.digits + string.ascii_lowercase + string.ascii_uppercase
_Z85_AS_BASE85 = str.maketrans(
    _ALPHANUMERIC + ".-:+=^!/*?&<>()[]{}@%$#", _ALPHANUMERIC.swapcase() + "!#$%&()*+-;<=>?@^_`{|}~"
)


def read_delta(roots: Roots, folder: Address, version: int) -> LakeTable:
    with store.scratch_folder() as scratch:
        (log := scratch / "_delta_log").mkdir()
        _copy_log(roots, folder / "_delta_log", version, log)
        table = DeltaTable(scratch, version=version)
        protocol, metadata = table.protocol(), table.metadata()
        if unknown := {*(protocol.reader_features or ()), *(protocol.writer_features or ())} - _KNOWN_FEATURES:
            raise BadInput(f"The table has the Delta feature {quoted(min(unknown))}, which Tieout does not know.")
        mode = metadata.configuration.get("delta.columnMapping.mode", "none").lower()
        if protocol.min_reader_version > 3 or mode not in ("none", "name", "id"):
            raise BadInput("The table has a Delta protocol or a column mapping that Tieout does not know.")
        adds = pa.table(table.get_add_actions())
        check_count(len(adds))
        columns = [_field(each, mode) for each in json.loads(table.schema().to_json())["fields"]]
        committed_at = max(metadata.created_time or 0, _commit_time(log / _commit(version)))

    read = lru_cache(maxsize=2)(roots.read)  # one file holds the vectors of many
    files = []
    for add in adds.select(list(_WANTED.intersection(adds.column_names))).to_pylist():
        file = DataFile(
            folder.locate(unquote(add["path"])), add["size_bytes"], f"{metadata.id} {add['modification_time']}"
        )
        file.constants = {
            name: constant_text(add["partition"][name], name) or None for name in metadata.partition_columns
        }
        if vector := add.get("deletion_vector"):
            file.deleted_rows = partial(_deleted_rows, read, folder, vector)
        files.append(file)
    return LakeTable(
        files, columns, version - 1 if version else None, committed_at=datetime.fromtimestamp(committed_at / 1000, UTC)
    )


def _commit(version: int) -> str:
    return f"{version:020}.json"


def _copy_log(roots: Roots, log: Address, version: int, copy: Path) -> None:
    """Copies the last whole checkpoint up to a version, and the commits since."""
    names = {each.address.relative_to(log) for each in roots.files_under(log)}
    checkpoints = defaultdict(list)
    for found in filter(None, map(_CHECKPOINT.fullmatch, names)):
        checkpoints[int(found[1]), int(found[2] or 1), found[3] or ""].append(found[0])
    whole = [key for key, parts in checkpoints.items() if key[0] <= version and len(parts) == key[1]]
    last = max(whole, default=(-1, 0, ""))
    if version < 0 or any(_commit(each) not in names for each in range(last[0] + 1, version + 1)):
        raise BadInput(f"The Delta log has no version {version}, or no longer has all that leads to it.")
    for name in names & {*checkpoints[last], *map(_commit, range(last[0], version + 1))}:
        roots.download(log / name, copy / name)
        if name.endswith(".json"):
            with naming(log / name):
                _check_actions(copy / name)
    (copy / "_sidecars").mkdir()
    for name in {sidecar for each in checkpoints[last] for sidecar in _sidecars(copy / each)}:
        if not _PLAIN_NAME.fullmatch(name):  # deltalake would open it wherever it is
            raise BadInput(f"A checkpoint names the file {quoted(name)}, which is not in the log's own folder.")
        roots.download(log / "_sidecars" / name, copy / "_sidecars" / name)


def _check_actions(file: Path) -> None:
    """Refuses a commit that is empty or cut short. deltalake takes an empty one for no change, losing its deletes."""
    with file.open("rb") as lines:
        if not sum(len(read_json(line)) for line in lines if line.strip()):
            raise BadInput("It is empty.")


def _sidecars(checkpoint: Path) -> list[str]:
    if checkpoint.suffix == ".json":
        return [each["path"] for each in _actions(checkpoint, "sidecar")]
    with parquet.ParquetFile(checkpoint) as file:
        return [row["sidecar"]["path"] for row in file.read(["sidecar"]).to_pylist() if row.get("sidecar")]


def _actions(file: Path, kind: str) -> Iterator[dict[str, Any]]:
    with file.open("rb") as lines:
        yield from filter(None, (json.loads(line).get(kind) for line in lines if line.strip()))


def _commit_time(commit: Path) -> int:
    info = next(_actions(commit, "commitInfo"), {}) if commit.exists() else {}
    return int(info.get("inCommitTimestamp") or info.get("timestamp") or 0)


def _field(stated: dict[str, Any], mode: str) -> Field:
    name, kind, metadata = stated["name"], stated["type"], stated.get("metadata") or {}
    inner: list[dict[str, Any]] = []
    if isinstance(kind, dict):
        within = [
            {"name": each, "type": kind[each]} for each in ("elementType", "keyType", "valueType") if each in kind
        ]
        inner, kind = kind.get("fields", within), kind["type"]
    stored_as = name if mode == "none" else metadata.get("delta.columnMapping.physicalName", name)
    return Field(
        name,
        {"timestamp": "timestamptz", "array": "list"}.get(kind, kind),
        id=metadata.get("delta.columnMapping.id") if mode == "id" else None,
        stored_as=(stored_as,),
        children=tuple(_field(each, mode) for each in inner),
    )


def _deleted_rows(read: Callable[[Address], bytes], folder: Address, vector: dict[str, Any], copy: Path) -> BitMap64:
    text, count = vector["pathOrInlineDv"], vector["cardinality"]
    match vector["storageType"]:
        case "i":
            return read_vector(_z85(text)[: vector["sizeInBytes"]], count)
        case "u":
            name = f"deletion_vector_{uuid.UUID(bytes=_z85(text[-20:]))}.bin"
            address = folder.locate(f"{text[:-20]}/{name}".lstrip("/"))
        case "p":
            address = folder.locate(unquote(text))
        case other:
            raise BadInput(f"A deletion vector is stored as {quoted(other)}, which Tieout does not know.")
    return vector_at(read(address), vector["offset"] or 1, count)


def _z85(text: str) -> bytes:
    return base64.b85decode(text.translate(_Z85_AS_BASE85))
