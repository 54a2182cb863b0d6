import hashlib
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from lineage_app.journal.models import Entry
from lineage_app.proofs.reconciliations.content_hash import hash_content
from lineage_app.proofs.rows.engine import workspace
from tests.support.bank import settle
from tests.support.tables import from_query
from tieout_client.replay.content_hash import content_hash
from tieout_engine.tables.contents import open_content
from tieout_engine.traces import Table

pytestmark = pytest.mark.one_database

NANOSECONDS = "'2026-09-30 11:30:00.123456789Z'::TIMESTAMPTZ_NS"
ORIGINAL = "id,amount\n1,10.00\n2,20.00\n3,30.00\n4,40.00\n"


def upload(bank, text):
    name = "sha256:" + hashlib.sha256(text.encode()).hexdigest()
    bank.people.engineer.api("PUT", f"/snapshots/{name}", text.encode())
    return name


def counts(found):
    return tuple(found[name] for name in ("state", "only_left", "only_right", "changed", "duplicated"))


def differences(bank, found):
    reply = bank.people.auditor.api("GET", f"/reconciliations/{found['id']}/differences.csv")
    return reply.getvalue().decode().splitlines()[1:]


@pytest.mark.quick
def test_each_key_that_differs_is_listed_until_a_later_match_closes_the_finding(bank, people):
    original = upload(bank, ORIGINAL)
    found = bank.reconcile(original, upload(bank, "id,amount\n1,10.0\n2,20.00\n3,1\n3,30.00\n5,40.00\n,0\n"))
    assert counts(found) == ("differs", 1, 1, 1, 2)
    assert differences(bank, found) == [
        "duplicated,,,0 rows,1 row",
        "changed,1,amount,10.00,10.0",
        "duplicated,3,,1 row,2 rows",
        "only_left,4,,1 row,0 rows",
        "only_right,5,,0 rows,1 row",
    ]
    assert (bank.findings(), found["left_hash"] == found["right_hash"]) == (["reconciliation_break"], False)
    page = f"/reconciliations/{found['id']}"
    assert "0 rows" not in people.auditor.page(page, **{"differences-filter": "10.0", "differences-sort": "-2"})
    assert "10.00" not in people.engineer.page(page)

    found = bank.reconcile(original, upload(bank, "amount,id\r\n40.00,4\r\n30.00,3\r\n20.00,2\r\n10.00,1\r\n"))
    assert (counts(found), found["left_hash"], bank.findings()) == (("matched", 0, 0, 0, 0), found["right_hash"], [])


def test_a_csv_matches_parquet_only_once_every_column_is_mapped_or_ignored(bank):
    rows = [(n, n * 10, "x") for n in range(1, 5)]
    parquet = bank.source(columns="ref INTEGER, principal DECIMAL(9,3), note VARCHAR", rows=rows).snapshot
    export = upload(bank, ORIGINAL)
    found = bank.reconcile(export, parquet, columns={"id": "ref"})
    assert (found["state"], found["columns_only_right"]) == ("differs", ["principal", "note"])
    found = bank.reconcile(export, parquet, columns={"id": "ref", "amount": "principal"}, ignore=["note"])
    expected = content_hash([("id", "number"), ("amount", "number")], [row[:2] for row in rows])
    assert (found["state"], found["left_hash"], found["right_hash"]) == ("matched", expected, expected)


@pytest.mark.parametrize(
    ("kind", "written", "state"),
    [
        ("TIMESTAMP_NS", "2026-09-30T11:30:00.000Z", "matched"),
        ("TIMESTAMP_NS", "2026-09-30 11:30:00 PM", "differs"),
        ("TIMESTAMP_NS", "2026-09-30 11:30:00-05", "differs"),
        ("TIMESTAMP", "2026-09-30 11:30:00.0000009", "differs"),
    ],
)
def test_no_part_of_a_time_is_dropped_to_make_it_match(bank, kind, written, state):
    parquet = bank.source(columns=f"id INT, posted {kind}", rows=[(1, "2026-09-30 11:30:00")]).snapshot
    assert bank.reconcile(upload(bank, f"id,posted\n1,{written}\n"), parquet)["state"] == state


@pytest.mark.parametrize(
    ("value", "same", "other"),
    [
        (NANOSECONDS, None, NANOSECONDS.replace("789", "788")),
        (NANOSECONDS, "'2026-09-30 11:30:00.123456789'::TIMESTAMP_NS", "'2026-09-30 11:30:00.123457Z'::TIMESTAMPTZ"),
        ("'2026-09-30 00:00:00Z'::TIMESTAMPTZ_NS", "DATE '2026-09-30'", "'2026-09-30 00:00:00.0000000001'"),
        ("'2026-09-30 06:30:00-05'::TIMESTAMPTZ", "'2026-09-30 11:30:00'::TIMESTAMP_NS", NANOSECONDS),
        ("0.00001::DOUBLE", "0.000010", "0.0001"),
        ("12.5", "'1.25e+01'", "'1.25e+02'"),
        ("true", "1", "2"),
    ],
)  # fmt: skip
def test_equal_values_match_whatever_their_types(bank, tmp_path, value, same, other):
    def snapshot(sql, order):
        table = from_query(tmp_path, "t", f"SELECT id, {sql} AS v FROM range(2) t(id) ORDER BY id {order}")
        bank.people.engineer.api("PUT", f"/snapshots/{table.snapshot}", table.path.read_bytes())
        return table.snapshot

    assert counts(bank.reconcile(snapshot(value, "ASC"), snapshot(same or value, "DESC"))) == ("matched", 0, 0, 0, 0)
    assert counts(bank.reconcile(snapshot(value, "ASC"), snapshot(other, "DESC"))) == ("differs", 0, 0, 2, 0)


def test_personal_columns_are_masked_on_both_sides(bank):
    original = bank.source(columns="id VARCHAR, amount VARCHAR", rows=[("1", "secret")], pii=["amount", "id"])
    bank.sql("copy", "FROM entries", original)
    found = bank.reconcile(upload(bank, "id,sum\n1,hidden\n"), original.snapshot, columns={"sum": "amount"})
    assert differences(bank, found) == ["changed,***,sum,***,***"]
    assert Entry.objects.filter(kind="rows_exported").count() == 1


@pytest.mark.parametrize(
    ("job", "sql"),
    [
        ("code", "SELECT id, account AS who FROM entries"),
        ("sql", "SELECT id, kind || CAST(e AS VARCHAR) AS who FROM entries e"),
    ],
)
def test_a_column_is_masked_where_its_lineage_is_in_doubt_further_upstream(bank, job, sql):
    staged = getattr(bank, job)("staged", sql, bank.source(rows=[("1", "secret", "credit", "5")], pii="account"))
    copy = bank.sql("copy", "SELECT id, who AS payee FROM staged", staged)
    [difference] = differences(bank, bank.reconcile(upload(bank, "id,payee\n1,other\n"), copy.snapshot))
    assert difference.endswith("payee,***,***")


def test_a_bad_request_names_its_field(bank, people):
    name = upload(bank, ORIGINAL)
    for field, wrong in [
        ("left", "entries.csv"),
        ("right", "sha256:" + "0" * 64),
        ("key", []),
        ("key", ["ref"]),
        ("columns", {"id": "amount", "amount": "amount"}),
    ]:
        body = {"left": name, "right": name, "key": ["id"], field: wrong}
        assert people.engineer.api("POST", "/reconciliations", body, expect=400).json()["errors"][0]["field"] == field


def test_the_page_starts_one_and_what_cannot_be_read_is_not_a_match(bank, people):
    form = {"left": upload(bank, ORIGINAL), "right": upload(bank, "PAR1\x00\x01"), "key": "id", "columns": "id"}
    assert "Write line 1 like" in people.preparer.browser.post("/new-reconciliation", form).text
    address = people.preparer.browser.post("/new-reconciliation", form | {"columns": "id = ref"}).url
    assert people.auditor.get(address)["state"] == "pending"
    settle()
    assert counts(people.auditor.get(address)) == ("differs", None, None, None, None)
    assert (people.auditor.get(address)["has_failed"], bank.findings()) == (True, [])
    assert all(words in people.auditor.page(address) for words in ("Not compared", "cannot be read"))


def test_the_standard_library_computes_the_same_content_hash(bank):
    columns = {
        ("é", "text", "VARCHAR"): ["", "~", "naïve", "1:a"],
        ("amount", "number", "DECIMAL(38,2)"): [Decimal("0.50"), Decimal("-100.00"), Decimal(0), 10**35 + 1],
        ("share", "number", "DECIMAL(2,2)"): [Decimal("0.50"), Decimal("-0.05"), Decimal(0), None],
        ("rate", "number", "DOUBLE"): [0.1, -0.0, -1.25e22, 1.5e-7],
        ("odd", "number", "DOUBLE"): [float("nan"), float("-inf"), 1.2345678901234568e16, 1e15],
        ("day", "date", "DATE"): [date(1969, 12, 31), date(2026, 9, 30), None, None],
        ("moment", "timestamp", "TIMESTAMPTZ"): [datetime(2026, 9, 30, 1, 2, 3, 4, UTC), None, None, None],
        ("Flag", "boolean", "BOOLEAN"): [True, False, None, None],
    }
    rows = list(zip(*columns.values(), strict=True))
    rows.append(rows[0])
    source = bank.source(columns=", ".join(f"{name} {kind}" for name, _, kind in columns), rows=rows)
    with workspace() as space:
        content = open_content(Table(0, "", "", "entries", source.snapshot, True, [], []), space)
        in_sql = hash_content(content, {name: n for n, name in enumerate(content.names)}, space)
    families = [(name, family) for name, family, _ in columns]
    assert in_sql == content_hash(families, rows[::-1])
    assert in_sql != content_hash(families, rows[:-1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Loans of Ed\n\nid,amount\n1,10.00\n", "Line 3 has 2 fields, and the header has 1. Without a schema"),
        ("\n", "It is empty."),
    ],
)
def test_whoever_uploaded_an_unreadable_csv_is_told_the_side_and_the_cause(bank, people, text, cause):
    good, bad = upload(bank, ORIGINAL), upload(bank, text)
    for side, pair in [("left", (bad, good)), ("right", (good, bad))]:
        found = bank.reconcile(*pair)
        assert found["summary"].startswith(f"The {side} snapshot cannot be read. {cause}")
        page = people.engineer.page(f"/reconciliations/{found['id']}")
        assert (cause in page, "of Ed" in page) == (True, False)


def test_the_form_of_a_value_that_does_not_fit_is_only_for_those_who_see_rows(bank, people):
    bad = upload(bank, "id,amount\n1,#10.00\n")
    mention = bank.source(columns="id INT, amount DECIMAL(9,2)", rows=[(1, 10)], suffix="csv").mention()
    mention["facets"]["version"]["datasetVersion"] = bad
    bank.send({"eventTime": str(bank.clock), "dataset": mention})
    found = bank.reconcile(upload(bank, ORIGINAL), bad)
    assert "On line 2, “amount” does not fit" in found["summary"]
    pages = [each.page(f"/reconciliations/{found['id']}") for each in (people.engineer, people.auditor)]
    assert ["#99.99" in page for page in pages] == [False, True]


def test_a_match_that_ignores_a_compared_column_leaves_the_break_open(bank):
    original, export = upload(bank, "id,amount\n1,10\n"), upload(bank, "id,amount,note\n1,11,x\n")
    bank.reconcile(original, export, ignore=["note"])
    assert bank.reconcile(original, export, ignore=["note", "AMOUNT"])["state"] == "matched"
    renamed = upload(bank, "id,sum\n1,11\n")
    assert bank.reconcile(renamed, original, columns={"sum": "amount"}, ignore=["sum"])["state"] == "matched"
    assert bank.findings() == ["reconciliation_break"]
    bank.reconcile(original, upload(bank, "id,amount,note\n1,10,x\n"), ignore=["note"])
    assert bank.findings() == []


def test_the_pages_show_how_values_differ_and_whose_snapshots_they_are(bank, people):
    rows = [("1", "Ed"), ("2", ""), ("3", "10.50"), ("4", "a b"), ("5", "x")]
    left = bank.source("ledger", "id VARCHAR, name VARCHAR", rows, amount=None)
    bank.sql("ids", "SELECT id FROM ledger", left)
    rows = [("1", "Ed "), ("2", None), ("3", "10.5"), ("4", "a\xa0b"), ("5 ", "x")]
    right = bank.source("extract", "id VARCHAR, name VARCHAR", rows, amount=None)
    bank.send({"eventTime": str(bank.clock), "dataset": right.mention()})
    address = f"/reconciliations/{bank.reconcile(left.snapshot, right.snapshot)['id']}"

    page = people.auditor.page(address)
    for cell in ("“Ed”", "“Ed␣”", "“”", "NULL", r"“a\xa0b”", "5␣", "1 row", "Only on the left"):
        assert f">{cell}</td>" in page
    assert (page.count("read as text"), "only_left" in page) == (1, False)
    page = people.auditor.page(address, **{"differences-filter": "only on the right"})
    assert ("5␣" in page, "“Ed”" in page) == (True, False)

    for wanted in ("ledger", right.snapshot):
        page = people.engineer.page("/reconciliations", **{"reconciliations-filter": wanted, "reconciliations-sort": 2})
        assert (">ledger</td>" in page, ">extract</td>" in page) == (True, True)
