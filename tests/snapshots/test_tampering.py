"""A derived file that has been altered in the store is never believed."""

import hashlib
import shutil

import pytest

from lineage_app.core import s3, storage
from lineage_app.proofs.rows.engine import workspace
from lineage_app.snapshots import store
from reviews.filings.models import LineProof
from tests.filings.test_daily_builds import ROWS, build_days
from tests.support import tables
from tests.support.bank import NET, NET_ROWS
from tests.support.sharing import shared
from tieout_engine.formats.part_lists import Part, build_tree
from tieout_engine.tables.contents import open_content
from tieout_engine.traces import Table
from tieout_engine.verdicts import Unproven

NAME = "sha256:" + "ab" * 32
DIGEST = hashlib.sha256(b"rows").hexdigest()
PLACES = {"copy": lambda: store.copy_path(NAME, "typed"), "named by hash": lambda: store.derived_path(DIGEST)}


def publish(path, content=b"rows"):
    with store.scratch_folder() as folder:
        (folder / "draft").write_bytes(content)
        store.publish(folder / "draft", path)
    return path


def overwrite(path, content):
    path.chmod(0o600)
    path.write_bytes(content)


def rewrite(path, changes):
    """Alters some columns of a Parquet file, which stays valid."""
    with tables.connect() as database, store.scratch_folder() as folder:
        database.sql(f"SELECT * REPLACE ({changes}) FROM read_parquet('{path}')").to_parquet(
            f"{folder}/altered.parquet"
        )
        overwrite(path, (folder / "altered.parquet").read_bytes())


def copies_of(snapshot):
    return store.copy_path(snapshot, "").parent.glob(f"{snapshot[7:]}-*.parquet")


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_an_altered_file_is_set_aside_until_it_is_removed(place, caplog, settings):
    overwrite(path := publish(place()), b"ROWS")
    assert (place().exists(), path.with_suffix(".parquet.altered").read_bytes()) == (False, b"ROWS")
    assert f"{path.name} has been altered" in caplog.text
    publish(place())
    assert place().read_bytes() == b"rows"
    store.remove(NAME)
    store.remove_derived(DIGEST)
    assert not list(settings.TIEOUT_HOME.glob("derived/*/*"))


def test_a_seal_counts_only_for_its_own_name_and_key(settings):
    sealed, other = publish(store.copy_path(NAME, "typed")), store.copy_path(NAME, "other")
    for file in list(sealed.parent.iterdir()):
        shutil.copy(file, file.with_name(file.name.replace(sealed.name, other.name)))
    assert (store.copy_path(NAME, "typed").exists(), store.copy_path(NAME, "other").exists()) == (True, False)
    settings.SECRET_KEY = "another key"
    assert not store.copy_path(NAME, "typed").exists()


def test_a_file_is_hashed_once_while_it_is_untouched(monkeypatch):
    path, hashed, file_sha256 = publish(store.derived_path(DIGEST)), [], storage.file_sha256
    monkeypatch.setattr(storage, "file_sha256", lambda path: hashed.append(path) or file_sha256(path))
    monkeypatch.setattr(storage, "TICK_SECONDS", 0)
    assert ([store.derived_path(DIGEST).exists() for _ in range(3)], hashed) == ([True] * 3, [path])
    written_at = path.stat().st_ctime_ns
    while path.stat().st_ctime_ns == written_at:
        overwrite(path, b"ROWS")
    assert not store.derived_path(DIGEST).exists()


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_in_s3_the_object_repairs_a_copy_and_is_checked_itself(place, bucket, settings):
    settings.TIEOUT_STORE, cache = f"s3://{bucket}/tieout", settings.TIEOUT_HOME / "cache"
    path = publish(place())
    shutil.rmtree(cache)
    touched_at = place().stat().st_ctime_ns
    assert place().stat().st_ctime_ns == touched_at
    overwrite(path, b"ROWS")
    assert place().read_bytes() == b"rows"
    shutil.rmtree(cache)
    s3.client().put_object(Bucket=bucket, Key=f"tieout/{path.relative_to(cache)}", Body=b"ROWS")
    assert not place().exists()


def test_no_copy_is_made_of_an_altered_csv():
    name, _ = store.add([b"amount\n1\n"])
    overwrite(store.path_of(name), b"amount\n2\n")
    with workspace() as space, pytest.raises(Unproven, match="no longer has its hash"):
        open_content(Table(1, "key", "bank", "loans", name, True, [], []), space, verify=False)
    assert not list(copies_of(name))


@pytest.mark.parametrize("is_in_parts", [False, True])
def test_no_row_is_shown_from_an_altered_snapshot(tmp_path, is_in_parts):
    file, _ = store.add([tables.from_rows(tmp_path, "loans", "amount INT", [(1,)]).path.read_bytes()])
    tree = build_tree([Part(file)])
    for content in tree.lists.values():
        store.add([content])
    table = Table(1, "key", "bank", "loans", tree.name if is_in_parts else file, True, [], [])
    with workspace() as space:
        assert open_content(table, space, verify=False, rows=range(1)).names == ["amount"]
        rewrite(store.path_of(file), "2 AS amount")
        with pytest.raises(Unproven, match="no longer has its hash"):
            open_content(table, space, verify=False, rows=range(1))


@pytest.mark.one_database
def test_a_line_is_judged_by_a_csv_and_not_by_its_altered_copy(bank):
    sql, entries = NET.format("entries"), bank.source(suffix="csv")
    bank.sql("report", sql, entries)
    bank.file("77.25")
    [copy] = copies_of(entries.snapshot)
    rewrite(copy, "CAST(2 * amount AS DECIMAL(18,2)) AS amount")
    bank.sql("other", sql, entries, really=sql.replace("sum", "2 * sum"))
    assert bank.file("154.50", dataset="other")["status"] == "broken"
    assert bank.file("77.25")["status"] == "proven"


@pytest.mark.one_database
def test_an_altered_record_of_a_day_is_made_again(bank, settings):
    build_days(bank)
    records = list(settings.TIEOUT_HOME.glob("derived/*/*-*.parquet"))
    for record in records:
        rewrite(record, "if(kind = 3 AND input_row = 0, 1, input_row) AS input_row")
    line = bank.file("11108")
    assert (len(records), line["status"], line.rows) == (4, "proven", {("feed", key): value for key, value in ROWS})
    assert all(record.exists() and record.with_suffix(".parquet.altered").exists() for record in records)


@pytest.mark.one_database
def test_altered_rows_are_refused_and_found_again_by_the_next_proof(bank, people):
    line = shared(bank.simple_line)
    rewrite(store.derived_path(*LineProof.objects.get().cell.files), "'e9' AS key")
    assert "or altered" in people.auditor.api("GET", f"{line.path}/rows.csv", expect=409).json()["detail"]
    assert bank.file("77.25").rows == NET_ROWS
