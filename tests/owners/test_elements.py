import csv
import io

import pytest

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.graph.models import Column
from tests.support.bank import PERIOD, settle
from tests.support.closing import Close
from tests.support.events import dataset, described

COUNT = "SELECT count(*) AS value FROM staged"


def elements(person, query=""):
    return {f"{e['dataset']}.{e['column']}": e for e in person.get(f"/data-elements{query}")["results"]}


def places(person, query=""):
    return {name: (each["stage"], each["use"]) for name, each in elements(person, query).items()}


def passing(mention, name, column):
    result = {"assertion": name, "column": column, "success": True}
    return {"dataset": mention | {"facets": mention["facets"] | {"dataQualityAssertions": {"assertions": [result]}}}}


@pytest.fixture
def close(bank):
    return Close(bank).ready().start().filing


def test_each_column_has_its_lines_and_says_what_it_lacks(bank, people, close):
    entries = described(dataset("entries"), "team:ledger", amount="Signed", account="")
    bank.send(passing(entries, "not_null", "AMOUNT"))
    found = elements(people.auditor)
    assert {name: each["lines"] for name, each in found.items()} == {
        "entries.account": ["a", "b", "c", "share"],
        "entries.amount": ["a", "b", "c", "all", "share"],
        "balances.code": ["a", "b", "c"],
        "balances.value": ["a", "b", "c"],
        "figures.entries": ["count"],
        "figures.share": ["share"],
        "figures.total": ["all"],
    }
    amount = found["entries.amount"]
    assert (amount["owners"], amount["definition"], amount["missing"]) == (["team:ledger"], "Signed", [])
    assert [(each["name"], each["outcome"]) for each in amount["tests"]] == [("not_null", "passed")]
    assert found["entries.account"]["missing"] == ["definition", "tests"]
    assert set(elements(people.auditor, "?missing=any")) == set(found) - {"entries.amount"}
    assert set(elements(people.auditor, f"?filing={close}&line=all&missing=owner")) == {"figures.total"}

    exported = people.auditor.page("/data-elements", missing="definition", **{"elements-export": "csv"})
    first, *others = csv.DictReader(io.StringIO(exported))
    assert (first["Column"], first["Line codes"], len(others)) == ("account", "a, b, c, share", 5)
    page = people.auditor.page("/data-elements", column=Column.objects.get(dataset__name="entries", name="amount").pk)
    assert (f"/filings/{close}/lines/share" in page, f"/filings/{close}/lines/count" in page) == (True, False)


@pytest.mark.slow
def test_a_line_shows_the_owner_and_definition_of_its_column(bank, people, close):
    bank.send({"dataset": described(dataset("figures"), "team:reporting", total="All entries, net")})
    page = people.auditor.page(f"/filings/{close}/lines/all")
    assert "team:reporting" in page
    assert "All entries, net" in page


@pytest.mark.slow
def test_sources_steps_between_and_columns_that_only_filter_or_join_are_told_apart(bank, people):
    accounts = bank.source("accounts", "code TEXT, book TEXT, note TEXT", [("a", "loans", "")], amount=None)
    joined = "SELECT id, amount FROM entries JOIN accounts ON code = account WHERE book = 'loans'"
    staged = bank.sql("staged", joined, bank.source(), accounts)
    bank.sql("report", "SELECT sum(amount) AS value FROM staged", staged)
    bank.file("1")
    selecting = dict.fromkeys(["entries.account", "accounts.code", "accounts.book"], ("source", "selection"))
    assert places(people.auditor) == selecting | {
        "entries.amount": ("source", "value"),
        "staged.amount": ("intermediate", "value"),
        "report.value": ("reported", "value"),
    }
    bank.sql("report", COUNT, staged)
    assert "staged.amount" in places(people.auditor), "a filing keeps the lineage of its own runs"
    bank.file("1")
    assert places(people.auditor) == selecting | {"report.value": ("reported", "value")}


@pytest.mark.slow
def test_all_that_a_job_reads_is_listed_where_it_states_no_lineage(bank, people):
    bank.code("report", "SELECT sum(amount) AS value FROM entries", bank.source())
    bank.file("1")
    found = places(people.auditor)
    assert found.pop("report.value") == ("reported", "value")
    assert (len(found), set(found.values())) == (4, {("source", "unknown")})


@pytest.mark.slow
def test_a_limited_auditor_sees_no_line_column_or_test_of_another_entity(bank, people, close):
    bank.parameters["entity"] = "trust"
    theirs = bank.source(rows=[("t", "a", "credit", 5)])
    bank.sql("report", "SELECT sum(amount) AS value FROM entries", theirs)
    bank.send(passing(described(theirs.mention(), "team:trust"), "of_the_trust", "amount"))
    line = {"code": "T1", "title": "Trust", "dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}
    people.preparer.api("PUT", "/reports/trust", {"title": "Trust", "lines": [line]})
    body = {"entity": "trust", "period": PERIOD, "rounding": "1"}
    other = people.preparer.api("POST", "/reports/trust/filings", body).json()["id"]
    settle()
    everything = str(elements(people.auditor))
    assert "team:trust" in people.auditor.page("/search", q="team")
    assert all(word in everything for word in ("T1", "report.value", "of_the_trust"))

    limit_access(people.auditor.user.pk, entities=["bank"], actor=people.admin.user)
    limited = str(elements(people.auditor))
    assert "entries.amount" in limited
    assert not any(word in limited for word in ("T1", "report.value", "of_the_trust"))
    people.auditor.api("GET", f"/data-elements?filing={other}", expect=404)
    assert "team:trust" not in people.auditor.page("/search", q="team")
