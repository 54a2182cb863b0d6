import pytest

from lineage_app.accounts.actions.confirmations import confirm
from lineage_app.accounts.actions.users import update_user
from lineage_app.core.errors import NotAllowed
from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Dataset
from lineage_app.proofs.rows.pii_in_traces import with_current_pii, with_inherited_pii
from tests.evidence.packs import Downloaded
from tests.examination.looking import amounts, journalled, key_of
from tests.support import PASSWORD
from tests.support.events import dataset, event
from tests.support.sharing import shared
from tieout_engine.names import Field
from tieout_engine.tags import HeldTag, TagKey
from tieout_engine.traces import Carried, Ending, Hop, Read, Table, Trace

pytestmark = pytest.mark.one_database

ROWS = [("e1", "Secret Holder", "credit", "5")]


def masked(sql, columns, *, into="out", carried=(), replayed=True, ending=Ending.SYSTEM_OF_RECORD):
    """Those of a hop's columns that are masked, where it reads people(id, holder, amount)."""
    hop = Hop(1, "r", 1, "n", "job", "", "", {}, sql, "duckdb", None, None, 1, [Read("in")], list(carried))
    source = Table(1, "people", "n", "people", "", True, [], [HeldTag("pii", "Holder", "true", "")], ending=ending)
    trace = Trace({"in": source, "out": Table(2, into, "n", into, "", True, [], [], hop)})
    names = {"in": ["id", "holder", "amount"], "out": columns.split()}
    table = with_inherited_pii(trace, names.get, {"out": set()} if replayed else {}).tables["out"]
    return " ".join(filter(table.is_personal, columns.split()))


@pytest.mark.parametrize(
    ("sql", "columns", "expected"),
    [
        ("SELECT * FROM people", "id holder amount", "holder"),
        ("SELECT holder AS id, id AS holder FROM people", "id holder", "id"),
        ("WITH p AS (SELECT upper(holder) || id AS x, amount FROM people) FROM p", "x amount", "x"),
        ("SELECT id FROM people UNION ALL SELECT holder FROM people", "id", "id"),
        ("SELECT max(holder) AS x, count(*) AS n FROM people", "x n", "x"),
        ("SELECT id, lag(holder) OVER (ORDER BY id) AS x FROM people", "id x", "x"),
        ("SELECT id, (SELECT min(holder) FROM people) AS x FROM people", "id x", "x"),
        ("SELECT id, CASE WHEN amount > 0 THEN holder END AS x FROM people", "id x", "x"),
        ("SELECT * REPLACE (holder AS id) FROM people", "id holder amount", "id holder"),
        ("SELECT id FROM people WHERE holder <> ''", "id", ""),
        ("SELECT holder, id FROM people", "a b", "a b"),
        ("SELECT id, CAST(p AS VARCHAR) AS x FROM people p", "id x", "id x"),
        ("SELECT id, #2 AS x FROM people", "id x", "id x"),
        ("SELECT id, concat(*COLUMNS(*)) AS x FROM people", "id x", "id x"),
        ("SELECT p.holder, q.id AS holder FROM people p, people q", "holder holder_1", "holder holder_1"),
        ("SELECT id, holder.upper() AS x FROM people", "id x", "id x"),
        ("SELECT id, (SELECT max(v) FROM (VALUES (p.holder), ('')) t(v)) AS x FROM people p", "id x", "id x"),
        ("not SQL at all", "id", "id"),
        ("", "id holder extra", "holder extra"),
    ],
)
def test_the_tag_follows_the_values_and_masks_when_unsure(sql, columns, expected):
    assert masked(sql, columns) == expected


def test_an_insert_keeps_the_personal_data_that_was_there():
    assert masked("INSERT INTO people SELECT id, id, amount FROM people", "id holder amount", into="people") == "holder"


def test_code_clears_only_copies_and_an_untested_hop_or_a_gap_clears_nothing():
    carried = [Carried(0, "holder", "a", "identity"), Carried(0, "id", "b", "identity"), Carried(0, "id", "c", "other")]
    assert masked("", "a b c amount", carried=carried) == "a c amount"
    assert masked("SELECT id FROM people", "id", replayed=False) == "id"
    assert masked("SELECT id FROM people", "id", ending=Ending.GAP) == "id"


@pytest.mark.quick
def test_a_renamed_column_is_masked_everywhere_until_a_cleared_reader_unmasks_it(bank, people, ask):
    source = bank.source(rows=ROWS, pii="account")
    staged = bank.sql("staged", "SELECT account AS who, kind, amount FROM entries", source, tags={"row_key": "who"})
    bank.sql("report", "SELECT sum(amount) AS value FROM staged", staged)
    line, auditor = bank.file("5"), people.auditor
    key = key_of(line, "staged")
    path = f"{line.path}/lists/hop-{key}"
    row = f"{path}/{key}/1"
    seen = [
        str(ask(path)),
        str(ask(row)),
        auditor.page(path),
        auditor.page(row),
        auditor.page(path, **{"rows-export": 1}),
    ]
    assert all("credit" in text and "Secret" not in text for text in seen)
    assert "Nothing matches" in auditor.page(path, **{"rows-filter": "secret"})
    auditor.api("POST", row, expect=403)
    assert journalled("row_unmasked") == []

    people.admin.browser.post(f"/people/{auditor.user.pk}", {"roles": "auditor", "is_active": 1, "is_cleared": 1})
    confirm(auditor.user.access_requests.get(), password=PASSWORD, actor=people.risk_officer.user)
    assert "Secret" not in auditor.page(row)
    assert "Secret Holder" in auditor.api("POST", row).text
    assert "Secret Holder" in auditor.browser.post(f"{line.path}/rows/{key_of(line, 'entries')}/1").text
    entries = journalled("row_unmasked")
    assert [(who, facts["dataset"], facts["columns"]) for who, facts in entries] == [
        ("auditor", "staged", ["who"]),
        ("auditor", "entries", ["account"]),
    ]
    assert "Secret" not in str(entries)
    assert journalled("user_changed")[-1][1]["is_cleared"] is True


def test_a_later_tag_masks_what_was_worked_out_before_it(bank, people, ask):
    line = shared(bank.simple_line)
    step = f"{line.path}/lists/hop-{key_of(line, 'staged')}"
    sample = people.auditor.api("POST", f"{line.path}/samples", {"method": "random", "size": 3}).json()["list"]
    assert "e1" in [row["values"]["id"] for row in ask(step)["results"]]
    tag_dataset(Dataset.objects.get(name="entries"), TagKey.PII, "id", actor=people.engineer.user)
    assert list(amounts(ask(f"{line.path}/lists/{sample}"))) == ["1", "2", "3"]
    assert ask("/transactions/e1")["reached"] == []
    people.auditor.api("GET", step, expect=202)


@pytest.mark.parametrize(("column", "expected"), [("holder", ["holder"]), ("name", ["id", "name"])])
def test_an_export_is_masked_by_the_tags_of_its_original(bank, column, expected):
    original = dataset("loans", fields={"id": "TEXT", "holder": "TEXT"}, tags={"pii": "holder"})
    bank.send(event("COMPLETE", "job", "run", "2026-10-01T00:00Z", inputs=[original]))
    fields, tags = [Field("id", ""), Field(column, "")], [HeldTag("export_of", "", "loans", "")]
    [export] = with_current_pii(Trace({"": Table(0, "", "n", "export", "", True, fields, tags)})).tables.values()
    assert [field.name for field in fields if export.is_personal(field.name)] == expected


def test_an_admin_cannot_clear_themselves(people):
    admin = people.admin.user
    with pytest.raises(NotAllowed, match="clearance"):
        update_user(admin.pk, roles=["admin"], full_name="", is_active=True, is_cleared=True, actor=admin)


def test_every_way_of_exporting_rows_is_journalled(bank, people):
    line, auditor = shared(bank.simple_line), people.auditor
    auditor.page(line.path)
    auditor.api("GET", f"{line.path}/rows.csv")
    auditor.api("GET", f"{line.path}/lists/sources/rows.csv")
    auditor.api("GET", f"{line.path}/lists/sources?limit=2")
    auditor.page(line.path, **{"rows-export": "csv", "rows-filter": "e2"})
    auditor.page(f"{line.path}/lists/sources", **{"rows-export": "csv"})
    auditor.page("/transactions", key="e1", **{"reached-export": "csv"})
    assert [(who, facts["rows"]) for who, facts in journalled("rows_exported")] == [
        ("auditor", rows) for rows in (3, 3, 2, 1, 3, 1)
    ]


def test_a_column_that_the_replay_could_not_compare_is_masked(bank, people, ask):
    sql = "SELECT kind, amount, {} AS note FROM entries"
    source = bank.source(rows=ROWS, pii="account")
    staged = bank.sql("staged", sql.format("CAST(random() AS VARCHAR)"), source, really=sql.format("account"))
    bank.sql("report", "SELECT sum(amount) AS value FROM staged", staged)
    line = bank.file("5")
    assert line["status"] == "proven"
    path = f"{line.path}/lists/hop-{key_of(line, 'staged')}"
    for seen in (str(ask(path)), str(ask(f"{path}/{key_of(line, 'staged')}/1"))):
        assert ("credit" in seen, "Secret" in seen) == (True, False)
    pack = Downloaded(people.auditor, f"/filings/{line.filing}", bank.folder)
    assert pack.filing["snapshots"][staged.snapshot]["member"] is None
