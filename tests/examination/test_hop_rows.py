import pytest

from lineage_app.core.work.models import Work
from lineage_app.snapshots import store
from reviews.examination.models import Study
from reviews.owners.tasks import ROUTE_FINDINGS
from tests.examination.looking import amounts, exported, key_of
from tests.support.bank import NET, settle
from tests.support.sharing import shared

pytestmark = pytest.mark.one_database


@pytest.mark.quick
def test_a_hops_rows_are_found_once_in_the_background_and_add_up_to_the_line(bank, people, ask):
    totals = bank.sql(
        "totals", NET.format("entries").replace("SELECT", "SELECT account,") + " GROUP BY 1", bank.source()
    )
    bank.sql("report", "SELECT sum(value) AS value FROM totals", totals)
    line = bank.file("77.25")
    path = f"{line.path}/lists/hop-{key_of(line, 'totals')}"
    assert people.auditor.api("GET", path, expect=202).json() == {"done": 0, "total": 0}
    assert "<progress" in people.auditor.page(path)
    assert Work.objects.exclude(kind=ROUTE_FINDINGS).count() == 1
    settle()

    listed = people.auditor.get(path)
    assert {row["values"]["account"]: row["contribution"] for row in listed["results"]} == {"a": "69.75", "b": "7.50"}
    assert (listed["total"], Work.objects.count()) == ("77.25", 0)
    assert "$77.25</strong> of the $77.25" in people.auditor.page(path, **{"rows-sort": "-2", "rows-filter": "b"})
    assert len(ask(ask(f"{path}?limit=1")["next"].partition("/api/v1")[2])["results"]) == 1
    assert path.rpartition("/")[2] in [each["name"] for each in ask(f"{line.path}/lists")["results"]]

    store.derived_path(Study.objects.get().outcome.files[""].answer).unlink()
    assert ask(path) == listed
    for wrong in ("hop-none", f"hop-{key_of(line, 'entries')}", "side-1", "sample-9", "moved-data-new", "other"):
        ask(f"{line.path}/lists/{wrong}", 404)
    ask(f"{path}?offset=-1", 400)


def test_the_money_is_still_told_from_a_rate_when_the_trace_is_cut_at_a_hop(bank, ask):
    staged = bank.sql("staged", "SELECT id, amount AS local FROM entries WHERE account = 'a'", bank.source())
    rates = bank.source("rates", "currency VARCHAR, rate DECIMAL(9,2)", [("EUR", "2")], amount=None)
    bank.sql("report", "SELECT sum(rate * local) AS value FROM rates, staged", rates, staged)
    line = bank.file("260.50")
    assert sorted(amounts(ask(f"{line.path}/lists/hop-{key_of(line, 'staged')}")).values()) == ["200.00", "60.50"]


def test_rows_behind_a_broken_hop_are_refused_with_the_reason(bank, people, ask):
    staged = bank.sql("staged", "FROM entries", bank.source())
    bank.sql("report", NET.format("staged"), staged, really="SELECT 5.00 AS value")
    line = bank.file("5")
    path = f"{line.path}/lists/hop-{key_of(line, 'staged')}"
    assert "does not give the recorded output" in ask(path, 409)["detail"]
    assert people.auditor.browser.get(path).status_code == 409


@pytest.mark.quick
def test_the_rows_left_out_come_with_their_condition(bank, people, ask):
    line = shared(bank.simple_line)
    path = f"{line.path}/lists/left-out-{key_of(line, 'report')}"
    [row] = ask(path)["results"]
    assert (row["values"]["id"], row["contribution"], "void" in row["condition"]) == ("e4", "999.00", True)
    assert "did not meet" in people.auditor.page(f"{path}/{row['table']}/{row['number']}")
    assert "e4" in people.auditor.page(path)
    [row] = exported(people.auditor, path)
    assert (row["amount"], row["values.kind"], "void" in row["condition"]) == ("999.00", "void", True)
    assert "contribution" not in row


def test_an_export_has_each_datasets_own_columns_but_no_personal_one(bank, people, ask):
    kinds = bank.source("kinds", "kind VARCHAR, label VARCHAR", [("credit", "In"), ("fee", "Fee")], amount=None)
    sql = "SELECT sum(amount) AS value FROM entries JOIN kinds USING (kind)"
    bank.sql("report", sql, bank.source(pii="account"), kinds)
    line = bank.file("107.50")
    step, left_out = (f"{line.path}/lists/{topic}-{key_of(line, 'report')}" for topic in ("hop", "left-out"))
    assert (ask(step)["count"], ask(left_out)["count"]) == (1, 3)
    assert [(row["contribution"], row["values.value"]) for row in exported(people.auditor, step)] == [
        ("107.50", "107.50")
    ]
    rows = exported(people.auditor, left_out)
    assert {(row["values.kind"], row["values.label"]) for row in rows} == {("debit", ""), ("void", ""), ("fee", "Fee")}
    assert "values.account" not in rows[0]
