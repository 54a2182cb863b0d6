"""Lists the files of an Iceberg snapshot from its manifests.

It uses pyiceberg's Avro reader alone, on bytes. The rest of pyiceberg looks for a catalog's settings and credentials.
"""

import io
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

from pyiceberg.avro.file import AvroFile
from pyiceberg.io import InputFile
from pyiceberg.types import IcebergType, StructType

from lineage_app.core.addresses import Address
from lineage_app.snapshots.lakes.tables import check_count
from lineage_app.snapshots.pointer_targets import Roots
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

DATA, POSITION_DELETES, EQUALITY_DELETES = range(3)
_ADDED, _REMOVED = 1, 2
# Statistics, which are most of a manifest.
_UNUSED = ("_counts", "_bounds", "_sizes", "_offsets")


class Entry(NamedTuple):
    """A data file or a delete file that is part of the snapshot."""

    content: int
    sequence: int
    spec: int
    # The manifest's `data_file`.
    file: dict[str, Any]

    @property
    def path(self) -> str:
        return str(self.file["file_path"])

    @property
    def partition(self) -> tuple[object, ...]:
        # As text, by which NaN equals itself.
        return self.spec, *map(repr, self.file["partition"].values())


def live_entries(roots: Roots, folder: Address, snapshot: dict[str, Any]) -> list[Entry]:
    if "manifest-list" not in snapshot:
        raise BadInput("The snapshot has no manifest list, as in Iceberg's earliest releases.")
    entries: list[Entry] = []
    for manifest in _records(roots, folder.locate(snapshot["manifest-list"])):
        if manifest.get("key_metadata"):
            raise BadInput("The table is encrypted.")
        records = _records(roots, folder.locate(manifest["manifest_path"]))
        live = [_entry(each, manifest) for each in records if each["status"] != _REMOVED]
        counts = (f"{status}_{files}_count" for status in ("added", "existing") for files in ("files", "data_files"))
        if len(live) < sum(manifest.get(each) or 0 for each in counts):
            raise BadInput(f"The manifest {quoted(manifest['manifest_path'])} lacks some of its entries.")
        entries += live
        check_count(len(entries))
    if sum(each.content != DATA for each in entries) < int(snapshot.get("summary", {}).get("total-delete-files", 0)):
        raise BadInput("The manifests lack some of the snapshot's delete files.")
    return entries


def _entry(record: dict[str, Any], manifest: dict[str, Any]) -> Entry:
    file, sequence, inherited = record["data_file"], record.get("sequence_number"), manifest.get("sequence_number") or 0
    if sequence is None and inherited and record["status"] != _ADDED:
        raise BadInput(f"The file {quoted(file['file_path'])} has no sequence number.")
    if file.get("key_metadata"):
        raise BadInput("The table is encrypted.")
    content = file.get("content") or DATA
    formats = {DATA: ["PARQUET"], POSITION_DELETES: ["PARQUET", "PUFFIN"], EQUALITY_DELETES: ["PARQUET"]}
    if file["file_format"].upper() not in formats.get(content, []):
        raise BadInput(f"The table has a file in the format {quoted(file['file_format'])}, which Tieout does not read.")
    return Entry(content, inherited if sequence is None else sequence, manifest["partition_spec_id"], file)


def _records(roots: Roots, address: Address) -> Iterator[dict[str, Any]]:
    content = roots.read(address)
    with AvroFile[Any](cast(InputFile, SimpleNamespace(open=lambda: io.BytesIO(content)))) as file:
        if not content.endswith(file.header.sync):  # the reader would take a cut for the end
            raise BadInput(f"The file {quoted(address)} is cut short.")
        kind = file.schema.as_struct()
        yield from (_by_name(record, kind) for record in file)


def _by_name(value: Any, kind: IcebergType, *, is_whole: bool = False) -> Any:
    if value is None or not isinstance(kind, StructType):
        return value
    return {
        each.name: _by_name(value[n], each.field_type, is_whole=each.name == "partition")
        for n, each in enumerate(kind.fields)
        if is_whole or not each.name.endswith(_UNUSED)
    }
