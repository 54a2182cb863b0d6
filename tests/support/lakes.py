"""Lake tables for tests. deltalake and pyiceberg write them, and the deletes that neither can write are added here."""

import base64
import json
import uuid
import zlib
from decimal import Decimal

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from pyarrow import parquet
from pyiceberg import manifest as manifests
from pyiceberg.avro.file import AvroOutputFile
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table.snapshots import Snapshot
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record
from pyroaring import BitMap64

from tests.support.bank import SOME_ENTRIES

SCHEMA = pa.schema({"id": pa.string(), "account": pa.string(), "kind": pa.string(), "amount": pa.decimal128(18, 2)})
_BASE85_AS_Z85 = str.maketrans(
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
)


def entries(rows=SOME_ENTRIES):
    return pa.Table.from_pylist(
        [dict(zip(SCHEMA.names, (*row[:3], Decimal(row[3])), strict=True)) for row in rows], SCHEMA
    )


def vector(positions):
    return (1681511377).to_bytes(4, "little") + BitMap64(positions).serialize()


def framed(content):
    return len(content).to_bytes(4, "big") + content + zlib.crc32(content).to_bytes(4, "big")


def z85(content):
    return base64.b85encode(content, pad=True).decode().translate(_BASE85_AS_Z85)


class Delta:
    """Each change returns the version that it made."""

    def __init__(self, folder):
        self.folder, self.log = folder, folder / "_delta_log"

    def write(self, rows=None, mode="append", **options):
        write_deltalake(self.folder, entries() if rows is None else rows, mode=mode, **options)
        return DeltaTable(self.folder).version()

    def last(self, kind):
        lines = (line for commit in sorted(self.log.glob("*.json")) for line in commit.read_text().splitlines())
        return [action[kind] for action in map(json.loads, lines) if kind in action][-1]

    def commit(self, *actions):
        version = len(list(self.log.glob("*.json")))
        (self.log / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))
        return version

    def enable(self, feature):
        features = {"readerFeatures": [feature], "writerFeatures": [feature]}
        return self.commit({"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})

    def delete(self, positions, storage="u", **changes):
        """Gives the last file a deletion vector."""
        self.enable("deletionVectors")
        add, content, name = self.last("add"), vector(positions), uuid.uuid4()
        (file := self.folder / "ab" / f"deletion_vector_{name}.bin").parent.mkdir(exist_ok=True)
        file.write_bytes(b"\x01" + framed(vector([3])) + framed(content))
        where = {"u": "ab" + z85(name.bytes), "p": file.as_uri(), "i": z85(content)}[storage]
        stated = {"storageType": storage, "pathOrInlineDv": where, "sizeInBytes": len(content)}
        stated |= {"cardinality": len(positions)} | ({} if storage == "i" else {"offset": 1 + len(framed(vector([3])))})
        removed = {"path": add["path"], "dataChange": True, "deletionVector": add.get("deletionVector")}
        return self.commit({"remove": removed}, {"add": add | {"deletionVector": stated | changes}})

    def map_columns(self, **columns):
        """Turns on column mapping, with the name in the files of each column."""
        self.enable("columnMapping")
        fields = [
            {
                "name": name,
                "type": "decimal(18,2)" if stored == "amount" else "string",
                "nullable": True,
                "metadata": {"delta.columnMapping.id": n, "delta.columnMapping.physicalName": stored},
            }
            for n, (name, stored) in enumerate(columns.items(), 1)
        ]
        changes = {"schemaString": json.dumps({"type": "struct", "fields": fields})}
        changes["configuration"] = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "9"}
        return self.commit({"metaData": self.last("metaData") | changes})


class Iceberg:
    """Each change returns the id of the snapshot that it made."""

    def __init__(self, folder, partition_by=None):
        self.folder = folder
        self.catalog = SqlCatalog("lake", uri="sqlite:///:memory:", warehouse=f"file://{folder}")
        self.catalog.create_namespace("gl")
        self.table = self.catalog.create_table("gl.entries", SCHEMA, location=f"file://{folder}")
        if partition_by:
            self.table.update_spec().add_identity(partition_by).commit()

    def write(self, rows=None):
        self.table.append(entries() if rows is None else rows)
        return self.table.current_snapshot().snapshot_id

    @property
    def data_file(self):
        [task] = self.table.scan().plan_files()
        return task.file.file_path

    def delete_positions(self, positions):
        rows = pa.table({"file_path": [self.data_file] * len(positions), "pos": positions})
        parquet.write_table(rows, path := self._new_file("parquet"))
        return self.add_file(path, len(positions), content=1)

    def delete_by_vector(self, positions):
        content = framed(vector(positions))
        (path := self._new_file("puffin")).write_bytes(b"PFA1" + content + b"PFA1")
        where = {"referenced_data_file": self.data_file, "content_offset": 4, "content_size_in_bytes": len(content)}
        return self.add_file(path, len(positions), content=1, file_format="PUFFIN", **where)

    def delete_equal(self, column, values, partition=(), **options):
        number = self.table.schema().find_field(column).field_id
        schema = pa.schema([SCHEMA.field(column).with_metadata({"PARQUET:field_id": str(number)})])
        parquet.write_table(pa.table([values], schema=schema), path := self._new_file("parquet"))
        return self.add_file(path, len(values), content=2, equality_ids=[number], partition=partition, **options)

    def add_file(self, path, count, *, content, partition=(), sequence=None, **facts):
        """Commits a manifest of one file."""
        table, snapshot_id, written = self.table, uuid.uuid4().int >> 66, self._new_file("avro")
        parent, spec = table.current_snapshot(), table.spec() if partition else table.specs()[0]
        facts = {"file_format": "PARQUET", "file_path": f"file:{path}", "record_count": count} | facts
        facts |= {"content": content, "partition": Record(*partition), "file_size_in_bytes": path.stat().st_size}
        kind = manifests.data_file_with_partition(spec.partition_type(table.schema()), 3)
        schema = manifests.manifest_entry_schema_with_data_file(3, kind)
        with AvroOutputFile(table.io.new_output(str(written)), schema, "manifest_entry") as file:
            file.write_block(
                [Record(1, snapshot_id, sequence, None, Record(*(facts.get(f.name) for f in kind.fields)))]
            )
        number = parent.sequence_number + 1
        stated = f"file:{written}", written.stat().st_size, spec.spec_id, min(content, 1), number, number, snapshot_id
        manifest = manifests.ManifestFile(*stated, 1, 0, 0, count, 0, 0, None, None)
        listed = table.io.new_output(f"file:{self._new_file('avro')}")
        with manifests.write_manifest_list(2, listed, snapshot_id, parent.snapshot_id, number, "deflate") as writer:
            writer.add_manifests([manifest, *parent.manifests(table.io)])
        changes = {"snapshot_id": snapshot_id, "sequence_number": number, "manifest_list": listed.location}
        snapshot = Snapshot(**dict(parent) | changes | {"parent_snapshot_id": parent.snapshot_id})
        main = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=snapshot_id)
        self.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), main))
        table.refresh()
        return snapshot_id

    def _new_file(self, suffix):
        return self.folder / "data" / f"{uuid.uuid4()}.{suffix}"


def write_folder(folder, rows=None, partition_by="account"):
    rows = entries() if rows is None else rows
    options = {"basename_template": "part-{i}.parquet", "existing_data_behavior": "delete_matching"}
    parquet.write_to_dataset(rows, folder, [partition_by], **options)
    (folder / "_SUCCESS").touch()
