from decimal import Decimal

import pytest
from msgspec import UNSET

from tests.support.proofs import prove_sql, stored, workspace
from tests.support.tables import Table, from_query
from tieout_engine.tables.contents import open_content
from tieout_engine.tags import HeldTag
from tieout_engine.verdicts import Unproven

pytestmark = pytest.mark.many_cases

FIELDS = {"id": "VARCHAR", "payee": "text", "amount": "numeric(18, 2)", "day": "DATE"}
CLEAN = 'id,payee,amount,day\n00123,"Café, Inc.",5.75,2026-09-01\n1E5,NO,-1.00,2026-09-02\n007,,,\n'
SQL = "SELECT sum(amount) AS value FROM export WHERE payee IN ('Café, Inc.', 'NO') AND day > DATE '2026-01-01'"


def prove_csv(folder, content, fields=FIELDS):
    path = folder / "export.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    output = from_query(folder, "result", "SELECT 4.75 AS value")
    [cell] = prove_sql(folder, SQL, [Table("export", path, fields, {"row_key": "id"})], output=output)
    return cell


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("é;", "é,"),
        "sep=\t\n" + CLEAN.replace(",", "\t").replace("é\t", "é,"),
        "Loan export,,,\nAs of September\n\n" + CLEAN + "\n,,,\n",
        CLEAN.replace("id,payee,amount", " ID ,Payee,AMOUNT"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("5.75", " 5.7500 "),
    ],
    ids=[
        *(
            "clean",
            "bom",
            "utf-16",
            "cp1252",
            "crlf",
            "cr",
            "semicolons",
            "tabs",
            "title",
            "header",
            "trailing",
            "padded",
        )
    ],
)
def test_a_file_as_people_save_it_gives_the_same_rows(tmp_path, content):
    cell = prove_csv(tmp_path, content)
    assert (cell.status, cell.rows) == ("proven", {("export", "00123"): Decimal("5.75"), ("export", "1E5"): -1}), (
        cell.why
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("5.75", "5.745"), "On line 2, “amount” could be"),
        (CLEAN.replace("5.75", "5x1"), "“9x9”"),
        (CLEAN.replace("5.75", "5.751E+00"), "On line 2, “amount” does not fit"),
        (CLEAN.replace("5.75", "1.23457E+11"), "as when Excel has dropped them"),
        (CLEAN.encode().replace(b"NO", b"N\xd6"), "Line 3 is not text in UTF-8."),
        (CLEAN.replace("007,,,", "007,Hill,5,,"), "Line 4 has 5 fields"),
        (CLEAN.replace("2026-09-02", "02/09/2026"), "On line 3, “day” could have the day or the month first"),
        (CLEAN.replace("NO,", "NO,x,"), "Line 3 has 5 fields, and the header has 4."),
        (CLEAN.replace("amount", "amt"), "Its header lacks “amount”"),
        (CLEAN + '9,"never closed,1,2026-01-01\n', "not valid CSV"),
        ("", "It is empty."),
        (b"\x00\x01\x02", "not a Parquet or CSV file"),
        (b"PAR1\x15\x00 cut short", "cannot be read"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_value_is_never_made_to_fit(tmp_path, content, message):
    cell = prove_csv(tmp_path, content)
    assert (cell.status, cell.rows) == ("recorded", None)
    assert message in cell.why


@pytest.mark.parametrize(
    ("kind", "written", "status"),
    [
        ("timestamp", "2026-09-01T23:30:00.123000000Z", "proven"),
        ("timestamptz", "2026-09-01 23:30:00.5-05:00", "proven"),
        ("timestamp", "2026-09-01 13:30:00 PM", "recorded"),
        ("timestamp", "2026-09-01 23:30:00-05:00", "recorded"),
        ("timestamptz", "2026-09-01 23:30:00.0000009Z", "recorded"),
    ],
)
def test_no_part_of_a_time_is_dropped(tmp_path, kind, written, status):
    cell = prove_csv(tmp_path, CLEAN.replace("2026-09-01", written), FIELDS | {"day": kind})
    assert (cell.status, "does not fit" in cell.why) == (status, status == "recorded")


def test_types_are_never_guessed(tmp_path):
    cell = prove_csv(tmp_path, CLEAN, fields={})
    assert cell.status == "recorded"
    assert "send its schema" in cell.why


def rows_of(folder, content, fields, tags=(), **how):
    (path := folder / "export.csv").write_bytes(content)
    table = stored(Table("export", path, fields), **how)
    table.tags += tags
    with workspace() as space:
        opened = open_content(table, space)
        space.open_to_read([opened.path])
        return space.rows(f"SELECT CAST(COLUMNS(* EXCLUDE _row) AS VARCHAR) FROM {opened.relation} ORDER BY _row")


def test_a_column_named_line_orders_only_the_rows_that_1_0_0_numbered(tmp_path):
    assert rows_of(tmp_path, b"Line,text\n2,a\n1,b\n", {}) == [["2", "a"], ["1", "b"]]
    assert rows_of(tmp_path, b"Line,text\n2,a\n1,b\n", {}, encoding=UNSET) == [["1", "b"], ["2", "a"]]


def test_an_exact_number_is_read_however_it_is_spelled(tmp_path):
    written = ["1.25050E+03", "0E-18", "1e+05", "1.2E7", "-5e-2", " $-   ", "\uff11\uff12.5"]
    rows = rows_of(tmp_path, "\n".join(["amount", *written]).encode(), {"amount": "decimal(18,2)"})
    assert [row[0] for row in rows] == ["1250.50", "0.00", "100000.00", "12000000.00", "-0.05", "0.00", "12.50"]


def test_the_reason_has_the_line_and_the_column_and_nothing_of_the_value(tmp_path):
    with pytest.raises(Unproven) as unproven:
        rows_of(tmp_path, b"amount\n1\nHill 77\n", {"amount": "int"})
    reason = unproven.value.verdict.reason
    assert ("On line 3, “amount” does not fit" in reason, "Hill" in reason, "99" in reason) == (True, False, False)


def test_quoted_empty_text_is_not_null(tmp_path):
    content = b'a,b,n\r\n"",,""\r\n"x"",""\n","",1\r\n"","",""\r\n'
    rows = rows_of(tmp_path, content, {"a": "text", "b": "text", "n": "int"})
    assert rows == [['x","\n', "", "1"]]
    assert rows_of(tmp_path, b'a,b,n\n"",,1\nx,"",""\n', {"a": "", "b": "text", "n": "int"}) == [
        ["", None, "1"],
        ["x", "", None],
    ]


def test_a_snapshot_in_an_unknown_code_page_is_read_once_it_is_tagged(tmp_path):
    content, tag = "name\nMüller\n".encode("cp850"), HeldTag("csv_encoding", "", "cp850", "engineer")
    with pytest.raises(Unproven, match=r"Line 2 is in a code page that is not known.*csv_encoding") as refusal:
        rows_of(tmp_path, content, {}, encoding="unknown")
    assert "ller" not in str(refusal.value)
    assert rows_of(tmp_path, content, {}, [tag], encoding="unknown") == [["Müller"]]


def test_a_tag_outranks_the_stored_encoding(tmp_path):
    content, tag = "name\nGyőr\n".encode("cp1250"), HeldTag("csv_encoding", "", "Windows-1250", "engineer")
    assert rows_of(tmp_path, content, {}, encoding="cp1252") == [["Gyõr"]]
    assert rows_of(tmp_path, content, {}, [tag], encoding="cp1252") == [["Győr"]]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('a,b\nMüller,""\n'.encode(), [["Müller", None]]),
        ("a,b\nMüller,1\n".encode("utf-16"), [["Müller", "1"]]),
        ("a,b\nЖЖ,1,\nx,2\n".encode("cp1251"), [["ÆÆ", "1"], ["x", "2"]]),
        ("a,b\nMüller,".encode() + b"\xe9\n", [["MÃ¼ller", "é"]]),
    ],
)
def test_a_snapshot_from_the_first_release_keeps_its_meaning(tmp_path, content, rows):
    assert rows_of(tmp_path, content, {}, encoding=UNSET) == rows


def test_excel_s_words_for_true_and_false_are_read(tmp_path):
    assert rows_of(tmp_path, b"ok\nWAHR\nFALSCH\nyes", {"ok": "boolean"}) == [["true"], ["false"], ["true"]]
