"""Nothing says "dollars" of euros, and amounts in two currencies are never taken for one."""

import html
import io
import re
import zipfile
from decimal import Decimal

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.urls import resolve

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Role
from lineage_app.formats.amounts import read_typed
from tests.evidence.packs import Downloaded
from tests.filings.ledger.test_mapped_ties import Books
from tests.support.bank import PERIOD, SOME_ENTRIES, Line, settle
from tests.support.closing import BALANCES, LINES
from tests.support.crawling import crawl
from tieout_engine.errors import BadInput

JUNE = "2026-06-30"
WITHOUT_DEBITS = BALANCES.replace("GROUP BY", "WHERE kind <> 'debit' GROUP BY")
# A shell's variables are in the instructions for engineers.
DOLLARS = re.compile(r".{0,60}(?:\$(?!TIEOUT_|\(sha256sum)|dollar).{0,60}", re.IGNORECASE)


@pytest.fixture
def euros(bank):
    books = Books(bank).ready(currency="EUR")
    books.line = books.start()
    return books


def readable(response):
    """Yields the text of a page or an export, without its markup."""
    content = response.getvalue()
    parts = [content]
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as members:
            parts = [
                members.read(name) for name in members.namelist() if name.endswith((".xml", ".html", ".csv", ".txt"))
            ]
    for part in parts:
        yield html.unescape(re.sub(r"<definedName.*?</definedName>", "", part.decode(errors="ignore")))


@pytest.mark.slow
def test_no_page_or_export_of_a_report_in_euros_has_dollars(bank, desk, people, settings, mailoutbox, tmp_path):
    settings.TIEOUT_EMAIL_URL = "memorymail://"
    User.objects.filter(pk=people.risk_officer.user.pk).update(email="officer@example.com")
    books = Books(bank)
    bank.parameters["reporting_date"] = JUNE
    books.ready(
        currency="EUR", rules=[{"total": "all", "plus": ["a", "c"]}], thresholds=[{"percent": "5", "amount": "9"}]
    )
    books.start()
    desk.baseline()
    bank.parameters["reporting_date"] = PERIOD
    books.run([*SOME_ENTRIES, ("e5", "a", "credit", "500.00")])
    line = books.start(values={"b": "7"}, from_pipeline=True)
    desk.decide(desk.adjust(line, "12.00"))
    desk.adjust(line, "3.00")
    desk.decide(books.map()["id"])
    books.give()
    books.give("40.25", expect=202, query="&reason=Late")
    books.post("/lines/all/ties", {"account": "1", "balance": "1", "tolerance": "500"}, expect=202)
    books.post("/lines/a/movement/comments", {"text": "A deposit came in."})
    desk.decide(desk.propose_waiver(desk.open_findings("unexplained_amount")[0]))
    desk.propose_waiver(desk.open_findings("reconciliation_break")[0])
    desk.propose("balances", WITHOUT_DEBITS, label="v2")
    desk.policy(threshold="100", currency="EUR")
    people.admin.api("PUT", "/policy", people.admin.get("/policy") | {"threshold": "200"}, expect=202)

    everyone = people.add("everyone", Role.PREPARER, Role.RISK_OFFICER, Role.ENGINEER)
    said, routes = {each.subject + each.body: "an e-mail" for each in mailoutbox}, set()
    assert any("€12.00" in text for text in said)
    proposals = [f"/proposals/{each['id']}" for each in bank.listed("/proposals")]
    findings = [f"/findings/{each['id']}" for each in bank.listed("/findings")]
    for address, _, response in crawl(everyone, start=["/", *proposals, *findings], of_each_kind=1):
        routes.add(resolve(address.partition("?")[0]).view_name)
        said |= dict.fromkeys(readable(response), address)
    assert routes >= {
        "change",
        "queue",
        "policy",
        "filing-movements",
        "filing-ledger",
        "filing-binder",
        "filing-workbook",
    }
    pack = Downloaded(people.auditor, f"/filings/{books.filing}", tmp_path)
    said |= {pack.workpaper: "the workpaper", pack.verify(): "the verifier"}
    for address in "/reports/form/upload-filing", f"/filings/{books.filing}/match":
        typed = {"entity": "bank", "period": PERIOD, "unit": "units"}
        preview = everyone.browser.post(
            address, typed | {"file": SimpleUploadedFile("q3.csv", b"code,value\na,5\nb,x")}
        )
        assert "euros" in preview.text
        said |= dict.fromkeys(readable(preview), address)
    assert any("€30.25" in text for text in said)
    assert {found: address for text, address in said.items() for found in DOLLARS.findall(text)} == {}
    call_command("verify")


@pytest.mark.parametrize(("currency", "approvers"), [("EUR", 1), ("USD", 2)])
def test_an_effect_is_small_only_in_the_currency_of_the_threshold(euros, desk, people, currency, approvers):
    desk.baseline()
    desk.policy(threshold="5000", currency=currency)
    euros.start(values={"b": "7"}, from_pipeline=True)
    [finding] = [each for each in desk.open_findings("unexplained_amount") if each["amount"] == "1000.00"]
    assert finding["currency"] == "EUR"
    line = Line(euros.bank, euros.filing, "a")
    for each in (
        desk.adjust(line, "1"),
        desk.propose_waiver(finding),
        desk.propose("balances", WITHOUT_DEBITS, label="v2"),
    ):
        proposal = people.auditor.get(f"/proposals/{each}")
        assert (proposal["currency"], proposal["approvers_needed"]) == ("EUR", approvers)


@pytest.mark.slow
def test_a_new_currency_for_the_threshold_adds_an_approver_to_what_is_open(euros, desk, people):
    desk.policy(threshold="5000", currency="EUR")
    adjustment = desk.adjust(euros.line, "1")
    desk.policy(threshold="5000", currency="JPY")
    assert people.auditor.get(f"/proposals/{adjustment}")["approvers_needed"] == 2
    unstated = {name: value for name, value in people.admin.get("/policy").items() if name != "currency"}
    assert people.admin.api("PUT", "/policy", unstated, expect=200).json()["currency"] == "JPY"


@pytest.mark.slow
def test_two_currencies_are_not_compared_by_a_change_or_an_edit(euros, desk, people):
    desk.baseline()
    desk.policy(threshold="5000", currency="EUR")
    edits = [
        {"id": "amount", "kind": "quality", "formula": "cc:a = form:a"},
        {"id": "count", "kind": "quality", "formula": "cc:count = form:count"},
    ]
    people.preparer.api("PUT", "/reports/yen", {"title": "Yen", "currency": "JPY", "lines": LINES, "edits": edits})
    body = {"entity": "bank", "period": PERIOD, "rounding": "1"}
    filing = people.preparer.api("POST", "/reports/yen/filings", body).json()["id"]
    settle()
    assert {each["id"]: (each["state"], each["reason"]) for each in euros.bank.listed(f"/filings/{filing}/edits")} == {
        "amount": ("not_run", f"a of form/{PERIOD} is in EUR, and this filing in JPY."),
        "count": ("passed", ""),
    }
    change = desk.change(desk.propose("balances", WITHOUT_DEBITS, label="v2"))
    assert (change["effect"], change["currency"], change["approvers_needed"]) == (None, None, 2)
    assert '<dd id="effect">€30.25 and ¥30.25</dd>' in people.risk_officer.page(f"/changes/{change['id']}")


@pytest.mark.slow
def test_an_amendment_in_another_currency_has_no_difference(desk, people):
    desk.sign(signed := desk.ready_line())
    report = people.preparer.get("/reports/form")
    body = {"title": "Form", "lines": report["lines"], "currency": "EUR", "reason": "It was always in euros."}
    desk.decide(people.preparer.api("PUT", "/reports/form", body, expect=202).json()["id"])
    amendment = desk.bank.file("1136.75", reason="The currency.")
    [compared] = desk.bank.listed(f"/filings/{amendment.filing}/comparison")
    assert (compared["difference"], compared["what_changed"]) == (None, ["Its currency"])
    page = people.auditor.page(f"/filings/{amendment.filing}/comparison")
    assert ("As signed ($)" in page, "Amended (€)" in page) == (True, True)
    assert "$1,136.75" in people.auditor.page(signed.path)


@pytest.mark.slow
def test_a_draft_is_not_tied_to_a_ledger_in_another_currency(euros, desk):
    euros.define(currency="GBP")
    desk.decide(euros.map()["id"])
    euros.give()
    assert euros.ties == dict.fromkeys("ab", ("no_balance", None))
    assert "is now in GBP, and this filing in EUR" in euros.breaks[0]


@pytest.mark.parametrize(
    ("text", "currency", "amount"),
    [
        ("€1,234.50", "EUR", "1234.5"),
        ("(€ 5)", "EUR", "-5"),
        ("-€5", "EUR", "-5"),
        ("5 €", "EUR", "5"),
        ("$(5.00)", "USD", "-5"),
        ("CHF\xa05", "CHF", "5"),
    ],
)
def test_an_amount_is_typed_with_its_own_sign(text, currency, amount):
    assert read_typed(text, currency) == Decimal(amount)


@pytest.mark.parametrize(
    ("text", "currency"), [("$5", "EUR"), ("€$5", "EUR"), ("€5", "USD"), ("1€5", "EUR"), ("$5", "")]
)
def test_an_amount_is_not_typed_with_another_sign(text, currency):
    with pytest.raises(BadInput, match="is not an amount"):
        read_typed(text, currency)


@pytest.mark.slow
def test_forms_take_the_sign_of_the_report_s_currency_alone(euros, people):
    forms = {
        f"{euros.line.path}/new-tie": {"account": "1", "balance": "{}130.25"},
        "/reports/form/thresholds": {"percent": "5", "amount": "{}9"},
    }
    for address, typed in forms.items():
        for sign, is_refused in ("$", True), ("€", False):
            response = people.preparer.browser.post(
                address, {"tolerance": "0"} | {k: v.format(sign) for k, v in typed.items()}
            )
            assert (response.status_code != 302) == is_refused == ("is not an amount in euros" in response.text)
