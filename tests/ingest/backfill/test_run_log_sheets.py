import csv
import io
import json
import zipfile
from datetime import date, datetime

import pytest
from django.core.management import CommandError, call_command

from lineage_app.formats.run_log_sheets.cells import parameters_in, snapshots_in
from lineage_app.formats.run_log_sheets.rows import Namespaces
from lineage_app.formats.run_log_sheets.runs import has_headings, run_logs_in
from lineage_app.graph.models import Run
from lineage_app.ingest.backfill.models import Backfill
from tests.filings.filed_files.files import workbook
from tests.ingest.backfill.test_backfills import upload
from tests.support.bank import settle
from tieout_engine.errors import BadInput

A, B, C = (f"sha256:{digit * 64}" for digit in "abc")
SQL = "SELECT sum(amount) AS total\n" + "-- é\n" * 25 + "FROM entries, rates"
HEADER = ["run_id", "job", "transform_version", "input_snapshots", "output_snapshots", "parameters", "sql", "ended_at"]
ROW = ["r1", "finance/total", "v1", f"core/entries={A}; core/rates={B}", f"report={C}"]
ROW += ["reporting_date=2026-09-30; entity=bank_001", SQL, "2026-10-13T16:05:00Z"]
LOG = {
    "run_id": "r1",
    "job": {"namespace": "finance", "name": "total"},
    "transform_version": "v1",
    "input_snapshot": [
        {"namespace": "core", "name": "entries", "snapshot": A},
        {"namespace": "core", "name": "rates", "snapshot": B},
    ],
    "output_snapshot": [{"namespace": "finance", "name": "report", "snapshot": C}],
    "parameters": {"reporting_date": "2026-09-30", "entity": "bank_001"},
    "sql": SQL,
    "ended_at": "2026-10-13T16:05:00+00:00",
}
SPREAD = ["Run #", "Namespace", "Job Name", "Version", "Input dataset", "Input", "Output(s)", "Reporting Date"]
SPREAD += ["Param: Entity", "SQL", "Finished", "Status", "Operator"]


def spread(day, time):
    return [
        ["Month-end run log"],
        [],
        SPREAD,
        ["r1", "finance", "total", "v1", "core/rates", B[7:].upper(), "", day, "bank_001", SQL, time, "OK", "Ana"],
        ["", "", "", "", "core/entries", A, f"report {C}"],
    ]


def as_csv(rows, separator=",", encoding="utf-8"):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue().encode(encoding)


def read(content):
    return [found for _, found in run_logs_in(content, Namespaces())]


def changed(**cells):
    return [cells.get(heading, cell) for heading, cell in zip(HEADER, ROW, strict=True)]


FORMS = {
    "clean": as_csv([HEADER, ROW]),
    "twice": as_csv([HEADER, ROW, HEADER, ROW]),
    "windows": as_csv([HEADER, ROW], "\t", "utf-16").replace("é\n".encode("utf-16-le"), "é\r\n".encode("utf-16-le")),
    "german": as_csv(spread("30.09.2026", "13.10.2026 16:05"), ";", "cp1252"),
    "american": as_csv(spread("Sep 30, 2026", "10/13/2026 4:05 PM")),
    "workbook": workbook(Notes=[["Nothing"]], Runs=spread(date(2026, 9, 30), datetime(2026, 10, 13, 16, 5))),  # noqa: DTZ001
}


@pytest.mark.parametrize("form", FORMS)
def test_a_run_is_the_same_however_it_was_typed_and_saved(form):
    assert [json.loads(found.content or '""') or found.problem for found in read(FORMS[form])] == [LOG]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (f"{A},{B} {C}", [("", A), ("", B), ("", C)]),
        (f"a@{A}\nb: {B}, postgres://db:5432/c = {C[7:]}", [("a", A), ("b", B), ("postgres://db:5432/c", C)]),
        (
            "s3://lake/day=1/a.csv; a=s3://lake/day=2/a.csv",
            [("", "s3://lake/day=1/a.csv"), ("a", "s3://lake/day=2/a.csv")],
        ),
        ("None", []),
    ],
    ids=["bare", "named", "pointers", "none"],
)
def test_a_cell_can_hold_several_snapshots(cell, expected):
    assert list(snapshots_in(cell)) == expected


@pytest.mark.parametrize("cell", ["Entity = b, ids=1,2", "entity: b\nids=1,2;", '{"entity": "b", "ids": "1,2"}'])
def test_a_cell_can_hold_several_parameters(cell):
    assert dict(parameters_in(cell)) == {"entity": "b", "ids": "1,2"}


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        ({"transform_version": ""}, "It has no transform version."),
        ({"run_id": ""}, "It has no run id."),
        ({"input_snapshots": ""}, "It has no input snapshot."),
        ({"input_snapshots": "entries=sha256:abc"}, "followed by 64 hex digits"),
        ({"input_snapshots": "TBD"}, "“TBD” is not a snapshot"),
        ({"input_snapshots": f"a={A};a={B}"}, "has two snapshots"),
        ({"parameters": "entity=b rate=2"}, "is not one parameter"),
        ({"ended_at": "01/02/2026 04:00"}, "“01/02/2026 04:00” could have the day or the month first"),
        ({"ended_at": "2026-10-01 04:00 EST"}, "is not a time like"),
        ({"parameters": "reporting_date=9/30/26"}, "a year of four digits. Write it like 2026-09-30."),
    ],
)
def test_a_bad_row_is_named_and_the_others_are_kept(cells, problem):
    good, bad = read(as_csv([HEADER, ROW, changed(**{"run_id": "r2"} | cells)]))
    assert (json.loads(good.content), bad.line, bad.content) == (LOG, 29, b"")
    assert problem in bad.problem


def test_other_rows_settle_the_order_of_day_and_month():
    rows = [changed(run_id=day, ended_at=day) for day in ("01/02/2026", "13/02/2026")]
    assert json.loads(read(as_csv([HEADER, *rows]))[0].content)["ended_at"].startswith("2026-02-01")


@pytest.mark.parametrize(
    ("row", "column", "cell"), [(4, 5, "sha256:cut"), (4, 2, "total"), (3, 11, "Failed"), (3, 11, ""), (4, 8, "other")]
)
def test_a_run_is_not_taken_in_part_or_without_success(row, column, cell):
    rows = spread("2026-09-30", "2026-10-13")
    rows[4] += [""] * 6
    rows[row][column] = cell
    [found] = read(workbook(Runs=rows))
    assert (found.line, found.content, "starts on line 4 was left out" in found.problem) == (row + 1, b"", True)


def test_a_row_that_cannot_be_split_holds_back_its_run():
    [found] = read(as_csv([HEADER, ROW]) + b'"r1","","","a "b"\n')
    assert (found.content, "stray quotation mark" in found.problem) == (b"", True)


def test_a_sheet_without_the_headings_says_which_it_needs():
    assert read(as_csv([HEADER[:4]]))[0].problem == "The header lacks “output snapshots”."
    with pytest.raises(BadInput, match="no row with a run log's headings"):
        read(b"id,amount\n1,2\n")
    assert not has_headings(json.dumps([LOG | {"parameters": dict.fromkeys(HEADER, "")}]).encode())


def test_a_folder_of_sheets_imports_each_run_once(db, tmp_path, capsys):
    (folder := tmp_path / "logs").mkdir()
    others = {"data.csv": b"id,amount\n1,2\n", "budget.xlsx": workbook(Budget=[["a", 1]]), "~$b.xlsx": b"\x03Ana\0"}
    for name, content in (others | {"a.txt": FORMS["windows"], "b.xlsx": FORMS["workbook"]}).items():
        (folder / name).write_bytes(content)
    call_command("import", folder, folder / "b.xlsx")
    out = capsys.readouterr().out
    assert ("1 new, 1 already known, 0 bad" in out, "0 new, 1 already known, 0 bad" in out) == (True, True)
    (folder / "old.xls").write_bytes(b"\xd0\xcf\x11\xe0")
    with pytest.raises(CommandError):
        call_command("import", folder)
    assert "old.xls: It is an XLS workbook" in capsys.readouterr().err


def test_an_import_asks_for_an_unclear_encoding_and_takes_it(db, tmp_path, capsys):
    (tmp_path / "a.txt").write_bytes(as_csv([HEADER, changed(parameters="entity=Müller", sql="")], encoding="cp850"))
    log = LOG | {"run_id": "r2", "parameters": {"entity": "Müller"}, "sql": "SELECT 1"}
    (tmp_path / "b.json").write_bytes(json.dumps(log, ensure_ascii=False).encode("cp850"))
    paths = [tmp_path / "a.txt", tmp_path / "b.json"]
    with pytest.raises(CommandError):
        call_command("import", *paths)
    said = capsys.readouterr().err
    assert ("“Müller” in cp850" in said, "Give its encoding" in said) == (True, True)
    call_command("import", *paths, encoding="cp850")
    settle()
    assert [run.parameters for run in Run.objects.all()] == [{"entity": "Müller"}] * 2


def test_an_uploaded_zip_can_hold_a_workbook(people):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("runs.xlsx", workbook(October=[HEADER, ROW, changed(run_id="r2", job="")]))
    path = upload(people, packed.getvalue(), "logs.zip")
    settle()
    assert people.auditor.get(path)["problems"] == ["logs.zip/runs.xlsx, sheet October, line 3: It has no job."]
    assert Run.objects.get().parameters == LOG["parameters"]


@pytest.mark.parametrize(
    ("cell", "separator", "value"),
    [
        ("0,5", ";", "0.5"),
        ("1.250,75", "", "1250.75"),
        ("1,250.75", ",", "1250.75"),
        ("1,2", ",", "1,2"),
        ("007", ";", "007"),
    ],
)
def test_a_parameter_is_the_same_number_in_every_locale(cell, separator, value):
    header = ["Run", "Job", "Version", "Inputs", "Outputs", "Param: rate"]
    rows = [header, ["r", "j", "v", "none", "none", cell]]
    [(_, found)] = run_logs_in(as_csv(rows, separator) if separator else workbook(Runs=rows), Namespaces())
    assert json.loads(found.content)["parameters"] == {"rate": value}


def test_an_import_states_a_code_page_that_it_detected(people, tmp_path, capsys):
    (path := tmp_path / "a.csv").write_bytes(
        as_csv([HEADER, changed(parameters="entity=Miglė", sql="")], ",", "cp1257")
    )
    call_command("import", path)
    assert "a.csv: Read as cp1252, in which it has “Miglë”" in capsys.readouterr().out
    page = people.engineer.page(Backfill.objects.get().get_absolute_url())
    assert ("Read as cp1252" in page, "Migl" in page) == (True, False)
