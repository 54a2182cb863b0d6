from decimal import Decimal

import pytest
from django.core.management import call_command

from lineage_app.core.work.models import Work
from lineage_app.graph.models import Dataset, ManualTag
from reviews.changes.corrections.sources import add_suggestions, sources_behind
from reviews.examination import suggestions
from reviews.examination.studies import InProgress
from reviews.filings.tasks.line_proofs import FIND_WATCHERS
from tests.support.bank import settle
from tests.support.desk import named
from tests.support.people import PASSWORD

BARE = {"system_of_record": None, "row_key": None, "amount": None}
LINES = "invoice_id INT, index INT, amount DECIMAL(18,2)"
SQL = "SELECT sum(l.amount) AS value FROM invoice_lines AS l JOIN invoices AS i ON i.id = l.invoice_id"


@pytest.fixture
def line(bank):
    invoices = bank.source("invoices", "id INT, email VARCHAR, exchange_rate DOUBLE", [(1, "a@b.c", 1)], **BARE)
    lines = bank.source("invoice_lines", LINES, [(1, 0, "10.00"), (1, 1, "5.00")], **BARE)
    bank.sql("report", SQL, invoices, lines)
    return bank.file("15.00")


def confirm(person, *names, expect=201, **columns):
    body = {"reason": "From the books.", "sources": [each | columns for each in named(*names)]}
    return person.api("POST", "/mends/sources", body, expect=expect).json()


def pk(name):
    return Dataset.objects.get(name=name).pk


def tags():
    return set(ManualTag.objects.values_list("dataset__name", "key", "field"))


def test_one_approval_confirms_every_source_and_one_revocation_takes_that_back(line, desk, people):
    asked = confirm(people.preparer, "invoices", "invoice_lines")
    assert (asked["state"], line["status"]) == ("validated", "recorded")
    assert "awaits a risk officer" in people.preparer.page(f"/filings/{line.filing}")
    desk.decide(asked["id"])
    assert line["status"] == "proven"
    for name in ("invoices", "invoice_lines"):
        assert "Confirm 2 sources" in people.auditor.page(f"/datasets/{pk(name)}")
    assert "Confirm 2 sources" not in people.auditor.page(f"/datasets/{pk('report')}")
    assert "already" in confirm(people.preparer, "invoices", expect=409)["detail"]
    desk.decide(asked["id"], "revoke")
    assert (line["status"], tags()) == ("recorded", set())
    call_command("verify")


def test_the_filing_is_traced_again_once(line, people):
    asked = confirm(people.preparer, "invoices", "invoice_lines")
    decision = {"decision": "approve", "comment": "Read it.", "password": PASSWORD}
    people.risk_officer.api("POST", f"/proposals/{asked['id']}/decisions", decision)
    assert Work.objects.filter(kind=FIND_WATCHERS).count() == 1


@pytest.mark.slow
def test_the_page_proposes_sources_keys_and_money_columns_together(line, bank, desk, people):
    desk.baseline()
    page, browser = f"/filings/{line.filing}/sources", people.preparer.browser
    for offering in (f"/filings/{line.filing}", line.path, "/"):
        assert page in browser.get(offering).text
        assert page not in people.auditor.browser.get(offering).text
    assert "Looking for keys" in browser.get(page).text
    assert "Submit it" in browser.get(page + "?suggestions=no").text
    settle()
    shown = browser.get(page).text
    assert ("invoice_id + index" in shown, shown.count(" checked"), "email" in shown) == (True, 2, False)
    ours = pk("invoice_lines")
    typed = {"reason": "From the books.", f"key-{ours}": '["invoice_id", "index"]', f"amounts-{ours}": "amount"}
    assert "Confirm “invoice_lines” too" in browser.post(page, typed).text
    assert "Choose at least one" in browser.post(page, {"reason": "None."}).text
    assert "Choose one of the keys" in browser.post(page, typed | {f"key-{ours}": "7"}).text
    made = browser.post(page, typed | {f"confirm-{ours}": "on", f"confirm-{pk('invoices')}": "on"})
    assert "has the key “invoice_id” + “index”; holds money in “amount”" in people.auditor.page(made.url)
    desk.decide(int(made.url.rpartition("/")[2]))
    assert (line["status"], bank.all_findings()) == ("proven", [])
    assert sorted(line.rows.values()) == [Decimal(5), Decimal(10)]
    assert all("1" in key and len(key) > 1 for _, key in line.rows)
    assert "nobody has confirmed" not in people.preparer.page(line.path)


@pytest.mark.slow
def test_a_confirmed_source_is_offered_a_key_on_its_page(line, desk, people):
    desk.decide(confirm(people.preparer, "invoices")["id"])
    page = f"/datasets/{pk('invoices')}"
    assert "Looking for one" in people.engineer.page(page)
    settle()
    assert "is unique in its latest snapshot" in people.engineer.page(page)
    made = people.engineer.browser.post(
        f"{page}/system-of-record", {"reason": "Ids.", f"key-{pk('invoices')}": '["id"]'}
    )
    desk.decide(keyed := int(made.url.rpartition("/")[2]))
    assert tags() == {("invoices", "system_of_record", ""), ("invoices", "row_key", "id")}
    desk.decide(keyed, "revoke")
    assert tags() == {("invoices", "system_of_record", "")}


@pytest.mark.slow
def test_revoking_one_of_two_corrections_leaves_what_the_other_gave(line, desk, people):
    single = people.engineer.api(
        "POST", "/mends/system-of-record", {"reason": "Ours.", "dataset": named("invoices")[0]}
    )
    both = confirm(people.preparer, "invoices", "invoice_lines")["id"]
    desk.decide(both)
    desk.decide(single.json()["id"])
    desk.decide(both, "revoke")
    tag = ManualTag.objects.get()
    assert (tag.dataset.name, tag.declarer) == ("invoices", "engineer, approved by risk_officer")


def test_nobody_approves_a_list_with_a_source_that_they_proposed_themselves(line, desk, people):
    both_roles = people.add("both", "preparer", "risk_officer")
    desk.decide(confirm(both_roles, "invoices")["id"], "withdraw", by=both_roles)
    desk.decide(confirm(people.preparer, "invoices", "invoice_lines")["id"], by=both_roles, expect=403)


@pytest.mark.slow
def test_what_cannot_be_confirmed_is_refused_with_the_cause(line, bank, desk, people):
    bank.send({"dataset": bank.source("people", pii="account", system_of_record=None).mention()})
    for names, columns, status, cause in [
        ([], {}, 400, "at least one"),
        (["nowhere"], {}, 400, "No event has named"),
        (["invoices", "invoices"], {}, 400, "listed twice"),
        (["invoices", "report"], {}, 409, "A job writes “report”"),
        (["invoices"], {"amounts": ["total"]}, 400, "no column “total”"),
        (["people"], {"key": ["ACCOUNT"]}, 400, "is personal data"),
        (["people"], {"key": ["id", "kind"]}, 409, "has the key “id”"),
    ]:
        assert cause in str(confirm(people.engineer, *names, expect=status, **columns))
    asked = confirm(people.engineer, "invoices", "invoice_lines")
    desk.run("invoices", "SELECT * FROM entries")
    assert "A job writes" in desk.decide(asked["id"], expect=409)["detail"]


@pytest.mark.parametrize(
    ("name", "columns", "rows", "personal", "keys", "amounts"),
    [
        (
            "bills",
            "vendor_id INT, id INT, total DOUBLE, tax_rate DOUBLE",
            [(1, 1, 5, 1), (2, 2, 6, 1)],
            None,
            ["id", "vendor_id"],
            ["total"],
        ),
        (
            "bill_lines",
            "bill_id INT, index INT, amount INT",
            [(1, 0, 5), (1, 1, 6), (2, 0, 7)],
            None,
            ["bill_id index"],
            ["amount"],
        ),
        ("loans", "LoanID INT, tax_id INT, email VARCHAR", [(1, 1, "a"), (2, 2, "b")], "tax_id", ["LoanID"], []),
        (
            "rates",
            "currency VARCHAR, rate DOUBLE, fee INT",
            [("EUR", 1, None), ("GBP", 2, None)],
            None,
            ["currency"],
            [],
        ),
        ("gaps", "id INT", [(1,), (None,)], None, [], []),
        ("late_repeat", "id INT", [(1,), (2,), (3,), (1,)], None, [], []),
        ("empty", "id INT, amount INT", [], None, [], []),
    ],
)
def test_keys_and_money_columns_are_suggested_from_the_snapshot(
    bank, people, monkeypatch, name, columns, rows, personal, keys, amounts
):
    monkeypatch.setattr(suggestions, "FIRST_ROWS", 3)
    bank.sql("report", f"SELECT count(*) AS value FROM {name}", bank.source(name, columns, rows, pii=personal, **BARE))
    [source] = sources = sources_behind(Dataset.objects.get(name=name), people.engineer.user)
    with pytest.raises(InProgress):
        add_suggestions(sources)
    settle()
    add_suggestions(sources)
    assert ([" ".join(key) for key in source.suggestion.keys], source.suggestion.amounts) == (keys, amounts)
