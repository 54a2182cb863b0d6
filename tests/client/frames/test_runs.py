import hashlib
import io
import pickle
from dataclasses import replace
from datetime import datetime

import pandas
import pyarrow.parquet
import pytest

from tests.client.conftest import spooled
from tests.client.frames.support import LOANS, ROWS, SOURCES, mentions, parameters
from tests.client.streams.support import snapshots
from tieout_client import Client, Snapshot


def rows_of(client, name):
    return pyarrow.parquet.read_table(io.BytesIO(snapshots(client)[name])).to_pylist()


def name_of(path):
    return f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"


@pytest.fixture
def copy(offline):
    return offline.frames("finance", "copy")(lambda loans: loans)


def test_an_input_is_frozen_and_the_run_started_before_the_function_changes_it(offline):
    @offline.frames("finance")
    def close(loans):
        assert [each["eventType"] for each in spooled(offline)] == ["START"]
        loans.loc[:, "status"] = "closed"
        return loans

    assert set(close(LOANS.to_pandas()).status) == {"closed"}
    end = spooled(offline)[-1]
    assert rows_of(offline, mentions(end, "inputs")["loans"]) == ROWS
    assert rows_of(offline, mentions(end, "outputs")["close"]) == [row | {"status": "closed"} for row in ROWS]


def test_the_other_arguments_are_parameters_unless_they_are_ignored(offline):
    @offline.frames("finance", period="as_of", ignore="password", parameters={"entity": "bank"})
    def report(loans, as_of, kinds, password, floor=100, **more):
        return loans

    for kinds in (["corp"], ["corp"], ["mort"]):
        report(
            LOANS, pandas.Timestamp("2026-09-30"), kinds, "secret", cut_off=datetime.fromisoformat("2026-10-01T17:00")
        )
    first, same, other = map(parameters, spooled(offline)[1::2])
    assert (first == same, first.pop("kinds") == other["kinds"]) == (True, False)
    assert first == {"reporting_date": "2026-09-30", "entity": "bank", "floor": "100", "cut_off": "2026-10-01T17:00:00"}


def test_a_failing_function_gives_a_failed_run_and_its_own_exception(offline):
    @offline.frames("finance")
    def report(loans):
        return loans["no such column"]

    with pytest.raises(KeyError, match="no such column"):
        report(LOANS.to_pandas())
    end = spooled(offline)[-1]
    assert (end["eventType"], list(mentions(end, "inputs")), end["outputs"]) == ("FAIL", ["loans"], [])


def test_the_pipeline_goes_on_when_the_server_fails_or_the_spool_cannot_be_written(faulty_server, tmp_path):
    (tmp_path / "file").write_text("")
    for client in (Client(faulty_server(lambda *_: (500, b"")), "token"), Client(spool=tmp_path / "file/spool")):
        assert client.frames("finance")(lambda loans: loans.slice(0, 1))(LOANS).to_pylist() == ROWS[:1]


def test_a_frame_that_parquet_cannot_hold_has_no_snapshot_and_the_others_do(offline, caplog):
    report = offline.frames("finance", "report")(lambda loans, notes: loans)
    assert report(LOANS, pandas.DataFrame({"note": ["a", 1]})) == LOANS
    end = spooled(offline)[-1]
    assert (end["eventType"], [name for name, each in mentions(end, "inputs").items() if each]) == (
        "COMPLETE",
        ["loans"],
    )
    assert "notes has no snapshot" in caplog.text


def test_a_returned_frame_is_read_under_its_writers_name_and_hash_until_it_is_edited(offline, copy):
    stage = offline.frames("finance", output=Snapshot("warehouse", "staged"))(lambda loans: loans[loans.kind == "corp"])
    staged = stage(LOANS.to_pandas())
    with offline.run("finance", "other", inputs=[Snapshot("warehouse", "staged", staged)]):
        pass
    count = offline.frames("finance", "count")(lambda anything: anything.groupby("kind").size())
    count(staged)
    staged.iloc[0, 0] = "L99"
    count(staged)
    written, *readers = spooled(offline)[1::2]
    read = [mentions(each, "inputs")["staged"] for each in readers]
    assert [each == mentions(written, "outputs")["staged"] for each in read] == [True, True, False]


def test_a_frame_that_is_passed_through_stays_what_it_was(offline, copy):
    for _ in range(2):
        copy(LOANS)
    assert [list(mentions(each, "inputs")) for each in spooled(offline)] == [["loans"]] * 4


def test_the_labels_of_groups_are_kept_even_if_they_are_periods_or_intervals_or_have_no_name(offline, copy):
    days, grades = pandas.Series(pandas.to_datetime(["2026-09-30", None])), pandas.Series([1, None])
    keys = [days.dt.to_period("Q").rename("quarter"), pandas.cut(grades, [0, 1]).rename("band"), grades.isna()]
    copy(pandas.Series([5, 7]).groupby(keys, dropna=False).sum())
    assert rows_of(offline, *snapshots(offline)) == [
        {"quarter": "2026Q3", "band": "(0, 1]", "level_2": False, "value": 5},
        {"quarter": None, "band": None, "level_2": True, "value": 7},
    ]


def test_the_same_rows_have_the_same_hash_however_they_are_held(offline, copy, tmp_path):
    (frame := LOANS.to_pandas()).to_parquet(tmp_path / "loans.parquet")
    for each in (
        LOANS,
        pyarrow.concat_tables([LOANS[:7], LOANS[7:]]),
        frame.astype({"kind": "category", "status": object}),
        frame.set_index("id"),
        frame.set_axis(range(100, 140)),
        pickle.loads(pickle.dumps(frame)),
        pandas.read_parquet(tmp_path / "loans.parquet", dtype_backend="pyarrow"),
    ):
        copy(each[:])
    assert len(snapshots(offline)) == 1


@pytest.mark.parametrize("is_described", [False, True])
def test_a_frame_that_was_read_from_a_file_is_recorded_as_that_file(offline, tmp_path, is_described):
    LOANS.to_pandas().to_csv(path := tmp_path / "loans.csv", index=False)
    source = replace(SOURCES["loans"], source=path)
    report = offline.frames("finance", inputs={"given": source} if is_described else None)(lambda given: given.head())
    report(pandas.read_csv(path) if is_described else source.read(pandas.read_csv, usecols=["id"]))
    assert mentions(spooled(offline)[0], "inputs") == {"loans": name_of(path)}


def test_an_output_with_a_path_is_saved_with_the_bytes_of_its_snapshot(offline, copy, tmp_path):
    @offline.frames("finance", output=lambda loans, day: Snapshot("warehouse", "staged", tmp_path / f"{day}.parquet"))
    def stage(loans, day):
        return loans[:3]

    copy(stage(LOANS, "monday"))
    written, read = spooled(offline)[1::2]
    assert mentions(written, "outputs") == mentions(read, "inputs") == {"staged": name_of(tmp_path / "monday.parquet")}


def test_a_large_frame_goes_through_a_file_and_has_the_same_hash(offline, copy, monkeypatch):
    copy(loans := pyarrow.concat_tables([LOANS] * 30))
    monkeypatch.setattr("tieout_client.emit.frames.SMALL_BYTES", 0)
    copy(loans.to_pandas())
    [name] = snapshots(offline)
    assert (rows_of(offline, name), mentions(spooled(offline)[-1], "outputs")) == (ROWS * 30, {"copy": name})


def test_frames_in_lists_and_dicts_and_two_states_of_one_dataset_are_all_recorded(offline, copy):
    @offline.frames("finance")
    def split(*parts, **more):
        return {"first": parts[0][:1], "rest": parts[0][1:]}

    split(copy(LOANS[:5]), copy(LOANS[5:]), extra=LOANS[:2])
    end = spooled(offline)[-1]
    assert list(mentions(end, "inputs")) == ["copy", "split.parts_2", "extra"]
    assert list(mentions(end, "outputs")) == ["first", "rest"]


def test_what_cannot_be_recorded_is_refused_with_its_cause(offline):
    with pytest.raises(ValueError, match="not an argument"):
        offline.frames("finance", period="day")(lambda loans: loans)
    with pytest.raises(TypeError, match="has to return its frames"):
        offline.frames("finance")(lambda loans: (yield loans))
    with pytest.raises(TypeError, match="not int"):
        offline.frames("finance")(lambda loans: len(loans))(LOANS)
    assert spooled(offline)[-1]["eventType"] == "FAIL"


@pytest.mark.slow
def test_a_lazy_frame_is_read_once_and_stays_lazy_and_its_failure_fails_the_run(offline, tmp_path):
    import polars

    @offline.frames("finance")
    def report(loans, column):
        path.unlink(missing_ok=True)
        return loans.select(column)

    pyarrow.parquet.write_table(LOANS, path := tmp_path / "loans.parquet")
    assert report(polars.scan_parquet(path), "id").collect().height == len(ROWS)
    with pytest.raises(polars.exceptions.ColumnNotFoundError):
        report(polars.from_arrow(LOANS).lazy(), "nothing")
    with pytest.raises(FileNotFoundError):
        report(polars.scan_parquet(path), "id")
    assert [each["eventType"] for each in spooled(offline)[1::2]] == ["COMPLETE", "FAIL", "FAIL"]


@pytest.mark.slow
def test_an_ibis_expression_over_a_pandas_frame_names_it_in_its_rule(offline):
    import ibis

    @offline.frames("finance")
    def report(loans):
        loans["status"] = "closed"
        return ibis.memtable(loans).balance.sum().name("value")

    assert report(LOANS.to_pandas()).to_pyarrow().to_pylist() == [{"value": sum(row["balance"] for row in ROWS)}]
    start = spooled(offline)[0]
    assert 'FROM "loans"' in start["job"]["facets"]["sql"]["query"]
    assert [rows_of(offline, each) for each in mentions(start, "inputs").values()] == [ROWS]
