from decimal import Decimal

import pytest

from tests.support.proofs import prove_sql
from tests.support.tables import Table, from_query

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
        (CLEAN.replace("5.75", "5.745"), "On line 2, “amount” has the form “9.999”, which could be"),
        (CLEAN.replace("5.75", "5e1"), "“9x9”"),
        (CLEAN.replace("2026-09-02", "02/09/2026"), "On line 3, “day” has the form “99/99/9999”"),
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
