"""Which rows a lake table's copy has, and which tables are declined."""

import json
import os
import shutil
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from django.utils import timezone
from pyarrow import parquet
from pyiceberg.types import StringType
from pyroaring import BitMap64

from lineage_app.core import s3
from lineage_app.core.addresses import read_address
from lineage_app.core.errors import Unavailable
from lineage_app.proofs.rows.engine import workspace
from lineage_app.snapshots import store
from lineage_app.snapshots.actions import allow_root
from lineage_app.snapshots.lakes.copies import copy_folder, copy_table
from lineage_app.snapshots.models import KnownPart, Root, Snapshot
from lineage_app.snapshots.pointer_targets import Roots
from tests.support.lakes import Delta, Iceberg, entries, write_folder
from tieout_engine.errors import Refused
from tieout_engine.tables.contents import open_content
from tieout_engine.traces import Table

pytestmark = pytest.mark.one_database

LATER = entries([("e5", "a", "credit", "1.00")])


@pytest.fixture
def folder(tmp_path, people):
    """The place for a table, in an allowed root."""
    (tmp_path / "lake").mkdir()
    allow_root((tmp_path / "lake").as_uri(), actor=people.admin.user)
    return tmp_path / "lake" / "entries"


def copy(folder, version=None, columns=()):
    address = read_address(folder if isinstance(folder, str) else folder.as_uri())
    if version is None:
        return copy_folder(address)[0]
    return copy_table(address, version, columns, existed_by=timezone.now())[0]


def rows(snapshot, columns="id"):
    with workspace() as space:
        content = open_content(Table(1, "key", "lake", "entries", snapshot, True, [], []), space)
        space.open_afresh([content.path])
        return [" ".join(map(str, row)) for row in space.rows(f"SELECT {columns} FROM {content.table} ORDER BY id")]


def refusal(folder, version=None):
    with pytest.raises(Refused) as refused:
        copy(folder, version)
    return refused.value.message


def test_partitions_get_types_that_lose_nothing(folder):
    for n, path in enumerate(
        ["day=2026-09-30/n=-1/code=007/_k=a%2Fb", "day=__HIVE_DEFAULT_PARTITION__/n=20/code=8/_k=c"]
    ):
        (folder / path).mkdir(parents=True)
        parquet.write_table(entries().slice(n, 1), folder / path / "000000_0")
        (folder / path / ".000000_0.crc").write_text("a checksum")
    shutil.copytree(folder / "day=2026-09-30", folder / "_temporary")
    assert rows(copy(folder), "id, CAST(day + 1 AS TEXT), n + 1, code, _k") == [
        "e1 2026-10-01 0 007 a/b",
        "e2 None 21 8 c",
    ]


def test_a_folder_that_may_hold_deleted_rows_is_declined(folder):
    Delta(folder).write(partition_by=["account"])
    Iceberg(other := folder.with_name("other")).write()
    for each, kind in {
        folder: "Delta",
        folder / "account=a": "Delta",
        other: "Iceberg",
        other / "data": "Iceberg",
    }.items():
        assert f"a table of {kind}" in refusal(each)
    write_folder((hive := folder.with_name("hive")) / "delete_delta_0000002_0000002_0000")
    assert "Hive ACID" in refusal(hive)
    assert not Snapshot.objects.exists()


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (
            lambda folder: (folder / "account=a/notes.csv").write_text("id\n1\n"),
            "notes.csv” cannot be taken. It is not",
        ),
        (lambda folder: parquet.write_table(LATER, folder / "loose.parquet"), "partitioned by different columns"),
        (lambda folder: (folder / "account=a/x").symlink_to(folder.parent.parent / "private"), "link leads out"),
        (lambda folder: (folder / "account=c").symlink_to(folder.parent.parent), "link leads out"),
        (lambda folder: (folder / "account=a/loop").symlink_to(folder), "not one file"),
        (lambda folder: (folder / "account=a/\udcff").write_text("x"), "control character"),
        (shutil.rmtree, "no such folder"),
    ],
)
def test_a_folder_that_is_no_table_says_why(folder, spoil, reason):
    write_folder(folder)
    parquet.write_table(LATER, folder.parent.parent / "private")
    spoil(folder)
    assert reason in refusal(folder)


def test_a_folder_is_copied_as_it_was_at_one_moment(folder, monkeypatch):
    write_folder(folder)
    copy_into_store = Roots.copy_into_store

    def while_a_job_writes(roots, *arguments):
        write_folder(folder, entries([("e5", "c", "credit", "1.00")]))
        return copy_into_store(roots, *arguments)

    with monkeypatch.context() as patched:
        patched.setattr(Roots, "copy_into_store", while_a_job_writes)
        with pytest.raises(Unavailable, match="changed while"):
            copy(folder)
    assert not KnownPart.objects.exists()
    assert rows(copy(folder)) == ["e1", "e2", "e3", "e4", "e5"]
    write_folder(folder, entries([("e6", "c", "credit", "1.00")]))  # of the same name and size
    assert rows(copy(folder))[-1] == "e6"


@pytest.mark.parametrize("storage", ["u", "i", "p"])
def test_a_deletion_vector_is_applied(folder, storage):
    (delta := Delta(folder)).write()
    assert rows(copy(folder, delta.delete([0, 2], storage))) == ["e2", "e4"]


@pytest.mark.parametrize(
    ("positions", "changes", "reason"),
    [
        ([0], {"cardinality": 2}, "should have 2"),
        ([0], {"offset": 2}, "checksum"),
        ([4], {}, "that the file does not have"),
        (BitMap64(range(2**32)), {}, "that the file does not have"),
        ([0], {"pathOrInlineDv": "0" * 20}, "no such file"),
        ([0], {"pathOrInlineDv": "../.." + "0" * 20}, "cannot hold"),
        ([0], {"storageType": "p", "pathOrInlineDv": "file:/elsewhere/v.bin"}, "not under an allowed root"),
    ],
)
def test_a_deletion_vector_that_cannot_be_applied_declines_the_table(folder, positions, changes, reason):
    (delta := Delta(folder)).write()
    assert reason in refusal(folder, delta.delete(positions, **changes))


def test_mapped_columns_are_found_by_their_names_in_the_files(folder):
    (delta := Delta(folder)).write()
    version = delta.map_columns(id="id", side="kind", kind="col-added-again", total="amount")
    assert rows(copy(folder, version), "*")[:2] == ["e1 credit None 100.00", "e2 debit None 30.25"]


def test_a_version_is_read_from_a_checkpoint_with_its_own_columns(folder):
    (delta := Delta(folder)).write(partition_by=["account"])
    added = LATER.append_column("day", pa.array([date(2026, 9, 30)]))
    delta.write(added, schema_mode="merge")
    DeltaTable(folder).create_checkpoint()
    first = copy(folder, 0)
    (delta.log / f"{0:020}.json").unlink()
    delta.write(added, mode="overwrite")
    assert rows(first, "*")[0] == "e1 a credit 100.00"
    assert rows(copy(folder, 1), "id, account, year(day)")[3:] == ["e4 b None", "e5 a 2026"]
    assert rows(copy(folder, 2)) == ["e5"]
    for version in (-1, 0, 3, 10**19):
        assert f"has no version {version}" in refusal(folder, version)


def test_a_table_without_rows_keeps_its_columns(folder):
    (delta := Delta(folder)).write()
    version = delta.commit({"remove": {"path": delta.last("add")["path"], "dataChange": True}})
    assert rows(copy(folder, version), "id, amount") == []


@pytest.mark.parametrize(("kept", "cause"), [(0, "It is empty"), (-5, "It is cut short")])
def test_a_commit_that_has_lost_its_deletes_is_named(folder, kept, cause):
    (delta := Delta(folder)).write()
    commit = delta.log / f"{delta.delete([1]):020}.json"
    commit.write_bytes(commit.read_bytes()[:kept])
    assert f"{commit.name}” cannot be taken. {cause}" in refusal(folder, delta.enable("deletionVectors"))


def test_iceberg_metadata_that_is_cut_short_is_named(folder):
    snapshot, latest = Iceberg(folder).write(), max(folder.glob("metadata/*.json"))
    latest.write_bytes(latest.read_bytes()[:-5])
    assert f"{latest.name}” cannot be taken. It is cut short" in refusal(folder, snapshot)


@pytest.mark.parametrize("lost", ["data/*.parquet", "metadata/*-m0.avro", "metadata/snap-*.avro"])
def test_a_file_that_an_iceberg_table_lacks_is_put_down_to_expiry(folder, lost):
    snapshot = Iceberg(folder).write()
    (file := next(folder.glob(lost))).unlink()
    assert f"{file.name}” cannot be taken. There is no such file. The snapshot has probably" in refusal(
        folder, snapshot
    )


def test_a_part_is_copied_once_and_outlives_a_vacuum(folder):
    (delta := Delta(folder)).write()
    first, [file] = copy(folder, 0), folder.glob("*.parquet")
    delta.write(LATER)
    content = file.read_bytes()
    file.unlink()
    assert (copy(folder, 0), len(rows(copy(folder, 1)))) == (first, 5)

    [part] = (each.name for each in Snapshot.objects.all() if store.path_of(each.name).read_bytes() == content)
    store.remove(part)
    assert f"{file.name}” cannot be taken. There is no such file. VACUUM" in refusal(folder, 1)
    file.write_bytes(content[:-1])
    assert "the table says that it has" in refusal(folder, 1)
    file.write_bytes(content)
    assert (copy(folder, 0), store.is_intact(part)) == (first, True)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("{outside}/private", "not under an allowed root"),
        ("file://{outside}/private", "not under an allowed root"),
        ("../../private", "cannot hold"),
        ("%2E%2E/%2E%2E/private", "cannot hold"),
        ("link", "link leads out"),
        ("hdfs://cluster/private", "neither on a disk nor in S3"),
    ],
)
def test_a_log_cannot_lead_out_of_the_roots(folder, tmp_path, path, reason):
    (delta := Delta(folder)).write()
    add = delta.last("add")
    shutil.copy(folder / add["path"], tmp_path / "private")
    (folder / "link").symlink_to(tmp_path / "private")
    assert reason in refusal(folder, delta.commit({"add": add | {"path": path.format(outside=tmp_path)}}))


def test_a_clone_may_have_its_files_under_another_root_while_that_is_allowed(folder, tmp_path, people):
    (original := Delta(tmp_path / "original")).write()
    (delta := Delta(folder)).write(LATER)
    add = original.last("add")
    version = delta.commit({"add": add | {"path": (original.folder / add["path"]).as_uri()}})
    root = allow_root(original.folder.as_uri(), actor=people.admin.user)
    assert len(rows(copy(folder, version))) == 5
    Root.objects.filter(pk=root.pk).delete()
    assert "not under an allowed root" in refusal(folder, version)


@pytest.mark.parametrize("suffix", ["json", "parquet"])
def test_a_checkpoint_cannot_lead_out_of_the_log(folder, tmp_path, suffix):
    (delta := Delta(folder)).write()
    sidecar = {"sidecar": {"path": (tmp_path / "private").as_uri(), "sizeInBytes": 1, "modificationTime": 1}}
    checkpoint = delta.log / f"{0:020}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.{suffix}"
    if suffix == "json":
        checkpoint.write_text(json.dumps(sidecar))
    else:
        parquet.write_table(pa.Table.from_pylist([sidecar]), checkpoint)
    assert "not in the log's own folder" in refusal(folder, 0)


def test_an_unknown_feature_and_a_damaged_log_are_declined(folder):
    (delta := Delta(folder)).write()
    assert "hiddenRows" in refusal(folder, delta.enable("hiddenRows"))
    (delta.log / f"{0:020}.json").write_text('{"add": {"path": 1}}')
    assert "The Delta table is damaged" in refusal(folder, 0)
    assert "no Delta or Iceberg table" in refusal(folder.parent, 0)


@pytest.mark.parametrize(
    ("kind", "library", "module"), [(Delta, "deltalake", "delta"), (Iceberg, "pyroaring", "iceberg")]
)
def test_a_missing_extra_is_named(folder, monkeypatch, kind, library, module):
    version = kind(folder).write()
    for name in (module, "delete_files"):
        monkeypatch.delitem(sys.modules, f"lineage_app.snapshots.lakes.{name}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    assert f"pip install 'tieout[{module}]'" in refusal(folder, version)


@pytest.mark.parametrize("delete", [Iceberg.delete_positions, Iceberg.delete_by_vector])
def test_deletes_by_position_are_applied(folder, delete):
    before = (iceberg := Iceberg(folder)).write()
    delete(iceberg, [0, 2])
    assert rows(copy(folder, iceberg.write(LATER))) == ["e2", "e4", "e5"]
    assert len(rows(copy(folder, before))) == 4


def test_an_equality_delete_takes_earlier_rows_of_its_own_partition(folder):
    (iceberg := Iceberg(folder, partition_by="account")).write()
    assert len(rows(copy(folder, iceberg.delete_equal("id", ["e2"], sequence=1)))) == 4  # in the rows' own commit
    assert rows(copy(folder, iceberg.delete_equal("kind", ["credit"], partition=["a"]))) == ["e2", "e3", "e4"]
    iceberg.write(entries([("e5", "a", "credit", "1.00"), ("e6", "c", None, "2.00")]))
    iceberg.delete_equal("amount", [Decimal("999.00")])
    assert rows(copy(folder, iceberg.delete_equal("kind", [None]))) == ["e2", "e3", "e5"]


def test_columns_are_found_by_their_field_ids(folder):
    first = (iceberg := Iceberg(folder)).write()
    iceberg.table.update_schema().rename_column("amount", "total").delete_column("kind").commit()
    iceberg.table.update_schema().add_column("kind", StringType()).commit()
    second = iceberg.write(LATER.rename_columns({"amount": "total"}))
    assert rows(copy(folder, second), "id, kind, total")[3:] == ["e4 None 999.00", "e5 credit 1.00"]
    assert rows(copy(folder, first), "kind, amount")[0] == "credit 100.00"
    assert rows(copy(folder, first, columns=["id", "total"]), "total")[0] == "100.00"


def test_files_that_were_taken_over_are_read_by_the_name_mapping(folder):
    iceberg = Iceberg(folder, partition_by="account")
    parquet.write_table(LATER, adopted := folder / "adopted.parquet")
    iceberg.table.add_files([str(adopted)])
    iceberg.table.update_schema().rename_column("amount", "total").commit()
    (folder / "data").mkdir()
    parquet.write_table(entries().slice(0, 1).drop_columns("account"), from_hive := folder / "hive.parquet")
    snapshot = iceberg.add_file(from_hive, 1, content=0, partition=["z"])
    assert rows(copy(folder, snapshot, columns=["total"]), "id, account, total") == ["e1 z 100.00", "e5 a 1.00"]


@pytest.mark.parametrize(
    ("kind", "held", "text"),
    [
        (pa.date32(), 20726, "2026-09-30"),
        (pa.timestamp("us"), 1_500_000, "1970-01-01 00:00:01.5"),
        (pa.decimal128(18, 10), Decimal("0E-10"), "0.0000000000"),
        (pa.binary(), b"\xaa\\", r"\xAA\x5C"),
    ],
)
def test_a_column_that_only_the_manifest_has_keeps_its_value(folder, kind, held, text):
    (iceberg := Iceberg(folder)).write()
    iceberg.table.update_schema().union_by_name(pa.schema({"part": kind})).commit()
    iceberg.table.update_spec().add_identity("part").commit()
    parquet.write_table(parquet.read_table(iceberg.data_file).slice(0, 1), from_hive := folder / "hive.parquet")
    snapshot = iceberg.add_file(from_hive, 1, content=0, partition=[held])
    assert set(rows(copy(folder, snapshot, columns=["part"]), "CAST(part AS TEXT)")) == {text, "None"}


def test_renamed_fields_within_a_column_are_declined(folder):
    iceberg, party = Iceberg(folder), pa.array([{"payer": "a", "payee": "b"}])
    iceberg.table.update_schema().union_by_name((with_party := LATER.append_column("party", party)).schema).commit()
    assert rows(copy(folder, iceberg.write(with_party)), "party.payer") == ["a"]
    for old, new in (("payer", "other"), ("payee", "payer"), ("other", "payee")):
        iceberg.table.update_schema().rename_column(("party", old), new).commit()
    assert "within the column “party”" in refusal(folder, iceberg.write(LATER))


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ({"file_format": "ORC"}, "format “ORC”"),
        ({"key_metadata": b"key"}, "encrypted"),
        ({"file_path": "file:///elsewhere/deletes.parquet"}, "not under an allowed root"),
        ({"record_count": 2}, "does not have the rows"),
    ],
)
def test_a_delete_file_that_cannot_be_applied_declines_the_table(folder, facts, reason):
    (iceberg := Iceberg(folder)).write()
    assert reason in refusal(folder, iceberg.delete_equal("id", ["e1"], **facts))


def test_a_manifest_that_is_cut_short_loses_no_delete(folder):
    (iceberg := Iceberg(folder)).write()
    snapshot = iceberg.delete_positions([0])
    manifest, _ = iceberg.table.current_snapshot().manifests(iceberg.table.io)
    deletes = folder / manifest.manifest_path.removeprefix("file:")
    content = deletes.read_bytes()
    for length, reason in ((-20, "cut short"), (content.index(content[-16:]) + 16, "lacks some of its entries")):
        deletes.write_bytes(content[:length])
        assert reason in refusal(folder, snapshot)
    assert "has no snapshot 12" in refusal(folder, 12)


@pytest.mark.slow
def test_reading_iceberg_loads_nothing_that_looks_for_a_catalog_or_credentials(tmp_path):
    (tmp_path / ".pyiceberg.yaml").write_text("catalog: [")
    code = "import django; django.setup(); import lineage_app.snapshots.lakes.iceberg"
    environment = os.environ | {"PYICEBERG_HOME": str(tmp_path), "DJANGO_SETTINGS_MODULE": "tests.settings"}
    outcomes = [
        subprocess.run([sys.executable, "-c", each], env=environment, capture_output=True)
        for each in (code, "import pyiceberg.manifest")
    ]
    assert [each.returncode for each in outcomes] == [0, 1]


def test_each_kind_is_read_from_s3(folder, people, bucket):
    write_folder(folder / "plain")
    (delta := Delta(folder / "delta")).write()
    versions = {"plain": None, "delta": delta.delete([0])}
    (iceberg := Iceberg(folder / "iceberg")).write()  # whose files stay on the disk, where its metadata has them
    versions["iceberg"] = iceberg.delete_positions([0, 1])
    for file in filter(lambda each: each.is_file(), folder.rglob("*")):
        s3.client().put_object(Bucket=bucket, Key=f"lake/{file.relative_to(folder)}", Body=file.read_bytes())
    s3.client().put_object(Bucket=bucket, Key="lake/plain-old/0.parquet", Body=b"beside it")
    assert "not under an allowed root" in refusal(f"s3://{bucket}/lake/delta", 0)
    allow_root(f"s3://{bucket}/lake", actor=people.admin.user)
    copies = {name: copy(f"s3://{bucket}/lake/{name}", version) for name, version in versions.items()}
    assert [len(rows(each)) for each in copies.values()] == [4, 3, 2]
    assert copies["delta"] == copy(delta.folder, versions["delta"])
