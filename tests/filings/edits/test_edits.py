"""A filing's edits: their states, findings and explanations, and what other filings do to them."""

import json
import re

import pytest
from django.core.management import call_command
from django.db.models import Value
from django.db.models.functions import Replace

from lineage_app.accounts.models import User
from lineage_app.findings.models import Finding
from lineage_app.journal.models import Entry
from lineage_app.journal.sealing.verification import Altered
from reviews.evidence.integrity.checks.edits import check_edits
from reviews.filings.actions.drafts import refresh_draft, set_values
from reviews.filings.actions.filings import discard_draft
from reviews.filings.edits.models import Explanation, SignedTest
from reviews.filings.edits.queries import codes_by_state, results_on
from reviews.filings.edits.totals import equations_of, totals_of
from reviews.filings.models import Filing
from tests.evidence.integrity.superuser import drop_triggers
from tests.filings.edits.conftest import EDITS, FILED, JUNE
from tests.support.bank import SOME_ENTRIES, Line, settle
from tests.support.closing import LINES
from tieout_engine.digests import digest_of


def retype(close, filing, **values):
    set_values(Filing.objects.get(pk=filing), values=values, actor=close.people.preparer.user)


def edit(name, formula, kind="validity"):
    return {"id": name, "kind": kind, "formula": formula}


def test_each_edit_has_a_state_and_each_failure_a_finding(close, desk):
    close.start()
    assert close.states == {"V1": "passed", "V2": "failed", "Q1": "not_run", "Q/2": "failed"}
    edits = close.edits()
    assert edits["Q1"]["reason"] == "There is no filing for 2026-06-30."
    assert (edits["V1"]["filled_in"], edits["V1"]["codes"]) == ("1137 = 130 + 1007", ["all", "a", "b"])
    assert codes_by_state(Filing.objects.get())["failed"] == {"all", "signer", "b"}
    assert [each["id"] for each in close.get("/edits?state=failed&limit=1")["results"]] == ["V2"]
    assert close.failed == ["Q/2", "V2"]

    for finding in desk.open_findings("edit_failed"):
        desk.propose_waiver(finding, expect=409)
    for name, status in {"V2": 409, "Q1": 409, "Q9": 404}.items():
        close.explain(name, expect=status)
    close.explain("Q/2", " ", expect=400)
    close.explain("Q/2")
    retype(close, close.filing, signer="The CFO")
    assert (close.edits()["V2"]["pending"], close.states["V1"]) == (True, "passed")
    settle()
    assert close.states == {"V1": "passed", "V2": "passed", "Q1": "not_run", "Q/2": "explained"}
    assert close.failed == []
    call_command("verify")


@pytest.mark.slow
def test_an_explanation_outlasts_a_refresh_until_its_values_change(close):
    def refresh():
        refresh_draft(Filing.objects.get(), actor=close.people.preparer.user)
        assert close.states["V1"] == "not_run"
        close.explain("Q/2", expect=409)

    close.start()
    close.explain("Q/2")
    findings = Entry.objects.filter(kind__startswith="finding_").count()
    close.run([*SOME_ENTRIES, ("new", "c", "credit", 0)])
    refresh()
    assert (close.states["Q/2"], close.failed) == ("explained", ["V2"])
    assert Entry.objects.filter(kind="finding_closed").count() < findings

    close.run([*SOME_ENTRIES, ("new", "b", "credit", 1)])
    refresh()
    assert (close.states["Q/2"], close.failed) == ("failed", ["Q/2", "V2"])
    assert "It has lapsed" in close.people.preparer.page(f"/filings/{close.filing}/edits")


def test_edits_follow_the_filing_that_they_read(close):
    close.start(values=FILED)
    close.file(JUNE, entity="another", a="1")
    assert close.states["Q1"] == "not_run"
    june = close.file(JUNE, a="100")
    assert (close.edits()["Q1"]["filled_in"], close.failed) == ("Abs(130 - 100) <= 10", ["Q/2", "Q1"])
    close.explain("Q1")
    june = close.file(JUNE, a="100.00", b="5")
    assert close.states["Q1"] == "explained"

    retype(close, june, a="125")
    settle()
    assert close.states["Q1"] == "passed"
    retype(close, june, a=None)
    assert close.edits()["Q1"]["pending"]
    settle()
    assert close.edits()["Q1"]["reason"] == "The filing for 2026-06-30 does not report a."
    discard_draft(Filing.objects.get(pk=close.file(JUNE, a="1")), reason="Wrong.", actor=close.people.preparer.user)
    settle()
    assert (close.states["Q1"], close.failed) == ("not_run", ["Q/2"])


@pytest.mark.slow
def test_two_reports_can_read_each_other(close):
    other = {"title": "Parent", "lines": [LINES[0] | {"code": "BHCK1"}], "edits": [edit("P", "cc:bhck1 >= form:a")]}
    close.people.preparer.api("PUT", "/reports/y-9c", other, expect=201)
    close.define(edits=[edit("X", "Y-9C:BHCK1 >= cc:a And form:a = cc:a")])
    close.start()
    assert close.edits()["X"]["reason"] == "There is no filing of Y-9C for 2026-09-30."
    close.file(slug="y-9c", BHCK1="129")
    assert close.failed == ["P", "X"]
    assert close.edits()["X"]["filled_in"] == "129 >= 130 And 130 = 130"


@pytest.mark.slow
def test_what_was_signed_stays_when_an_earlier_period_changes(close, desk):
    june = close.file(JUNE, a="100")
    line = close.start(values=FILED)
    desk.baseline()
    desk.sign(line, expect=409)
    given = {name: close.explain(name)["id"] for name in ("Q1", "Q/2")}
    retype(close, june, a="101")
    assert "waiting to be tested" in desk.sign(line, expect=409)["detail"]
    retype(close, june, a="100")
    settle()
    desk.sign(line)
    assert json.loads(Entry.objects.get(kind="filing_signed").payload.content)["explanations"] == given
    close.explain("Q1", "Second thoughts.", expect=409)
    assert not any(each["as_signed"] for each in close.edits().values())

    close.file(JUNE, a="90")
    now = close.edits()["Q1"]
    assert (now["state"], now["filled_in"]) == ("failed", "Abs(130 - 90) <= 10")
    assert (now["as_signed"]["state"], now["as_signed"]["filled_in"]) == ("explained", "Abs(130 - 100) <= 10")
    assert [name for name, each in close.edits().items() if each["as_signed"]] == ["Q1"]
    desk.sign(line, "reviewed", expect=409)
    close.explain("Q1", "June was restated.")
    desk.sign(line, "reviewed")
    assert close.edits()["Q1"]["as_signed"]["explanation"]["text"] == "A deposit came in."
    page = close.people.auditor.page(f"/filings/{close.filing}/edits", state="since_signing")
    assert "June was restated." in page
    assert "A deposit came in." in page
    call_command("verify")


@pytest.mark.slow
def test_a_limited_auditor_learns_no_value_of_another_period(close):
    close.file(JUNE, a="987654")
    close.start(values=FILED)
    limited = close.people.add("limited", "auditor")
    User.objects.filter(username="limited").update(first_period="2026-09-01", last_period="2026-09-30")
    path = f"/filings/{close.filing}"
    pages = ["/edits", "/edits?edit=Q1", "/edits?edits-export=csv", "/edits?edit=Q1&operands-export=csv", "/lines/a"]

    def told(reader):
        replies = [reader.browser.get(path + page).getvalue().decode() for page in pages]
        return ["987654" in text.replace(",", "") for text in [*replies, str(close.edits(reader))]]

    assert all(told(close.people.auditor))
    assert not any(told(limited))
    assert close.edits(limited)["Q1"]["filled_in"] == "Abs(130 - cc:a[-P1Q]) <= 10"
    assert "987" not in str([each["message"] for each in limited.get("/findings")["results"]])
    assert "987" not in results_on(Filing.objects.get(pk=close.filing))[2].filled_in


@pytest.mark.slow
def test_an_edit_is_explained_on_its_page(close):
    june = close.file(JUNE, a="100")
    close.start(values=FILED)
    preparer, path = close.people.preparer, f"/filings/{close.filing}/edits"
    page = preparer.page(path, state="failed")
    assert f'<a href="/filings/{june}/lines/a" title="cc:a[-P1Q]">100</a>' in page
    assert "It moved &lt;b&gt;far&lt;/b&gt;." in page
    assert "edit=V1" not in page
    assert "edit=Q1" in preparer.page(f"/filings/{close.filing}/lines/a")

    def send(page):
        digest = re.search(r'name="digest" value="(\w+)"', page)[1]
        return preparer.browser.post(f"{path}?edit=Q1", {"text": "It grew.", "digest": digest})

    opened = preparer.page(path, edit="Q1")
    retype(close, june, a="50")
    settle()
    refused = send(opened).text
    assert "The values have changed" in refused
    assert "It grew." in refused
    assert send(refused).status_code == 302
    assert close.states["Q1"] == "explained"


@pytest.mark.slow
def test_a_bad_edit_is_refused_by_its_id(close):
    refusals = {
        "Edit “B”, at position 8: “*” is not expected here.": [edit("B", "cc:a + * 2")],
        "Edit “B”, at position 5: the report has no line “z”.": [edit("B", "1 < cc:z")],
        "Edit “B”, at position 1: there is no report “dd”.": [edit("B", "dd:a > 0")],
        "Edit “V1” is defined 2 times.": [*EDITS, EDITS[0]],
        "Edit “footing-1” needs another id.": [edit("footing-1", "TRUE")],
        "2,000,000 characters in all": [edit(f"E{n}", "1" * 20_000) for n in range(101)],
    }
    for message, edits in refusals.items():
        assert message in close.define(edits=edits, expect=400)["detail"]
    assert "has no line “b”" in close.define([line for line in LINES if line["code"] != "b"], expect=400)["detail"]
    close.define(edits=[edit("B", "If(Exists(cc:new), cc:new > cc:old[-P1Y], TRUE)")], expect=200)


@pytest.mark.slow
@pytest.mark.parametrize(("tolerance", "state"), [("0", "failed"), ("1137", "passed")])
def test_a_footing_rule_is_an_edit_in_which_a_blank_adds_nothing(close, desk, tolerance, state):
    close.define(edits=[], rules=[{"total": "c", "plus": ["a", "b"], "tolerance": tolerance}])
    close.start()
    assert (close.states, close.failed) == ({"footing-1": state}, [])
    assert [each["amount"] for each in desk.open_findings("footing_break")] == ["1137.00"] * (state == "failed")


@pytest.mark.slow
def test_totals_come_from_rules_and_from_validity_edits(close):
    edits = [
        edit("1", "cc:all = cc:c"),
        edit("2", "Abs(cc:all - cc:a - cc:b) <= 1000"),
        edit("3", "cc:a + cc:b = cc:c + cc:all"),
        edit("4", "cc:count = cc:a + cc:b"),
        edit("5", "cc:b = cc:a", "quality"),
    ]
    close.define(edits=edits)
    close.start()
    assert totals_of(Filing.objects.get()) == {"all": {"a": 1, "b": 1}, "c": {"all": 1}}
    assert equations_of(Filing.objects.get())[2:] == [{"a": 1, "b": 1, "c": -1, "all": -1}]
    close.define(edits=edits[1:], rules=[{"total": "all", "plus": ["a"], "minus": ["c"]}])
    close.start()
    assert totals_of(Filing.objects.get(pk=close.filing)) == {"all": {"a": 1, "c": -1}}


@pytest.mark.slow
def test_an_adjustment_rolls_up_through_an_edit_which_still_passes(close, desk):
    desk.decide(desk.adjust(close.start(), "5"))
    settle()
    assert (close.edits()["V1"]["filled_in"], close.states["V1"]) == ("1142 = 135 + 1007", "passed")


@pytest.mark.slow
def test_a_footing_break_is_the_finding_that_earlier_releases_raised_and_waived(close, desk):
    close.define(edits=[], rules=[{"total": "c", "plus": ["a"], "minus": ["b"], "tolerance": "1"}])
    close.start()
    finding = Finding.objects.get(kind="footing_break")
    assert finding.key == digest_of(f"filing:{close.filing}:lines", "footing_break", "c = a - b within 1.00")
    assert (finding.message, finding.amount) == ("c = a - b within 1.00 is out by $877.00.", 877)
    desk.decide(desk.propose_waiver({"id": finding.pk}))
    desk.baseline()
    desk.sign(Line(close.bank, close.filing, "a"))


@pytest.mark.slow
def test_verification_names_an_altered_explanation_or_signed_result(close, desk):
    line = close.start(values=FILED)
    explanation = close.explain("Q/2")["id"]
    desk.baseline()
    desk.sign(line)
    drop_triggers()
    SignedTest.objects.update(text=Replace("text", Value("not_run"), Value("passed")))
    with pytest.raises(Altered, match=f"The edits of filing {close.filing} are not as signed"):
        check_edits()
    Explanation.objects.update(text="Another reason.")
    with pytest.raises(Altered, match=f"Explanation {explanation}"):
        check_edits()


@pytest.mark.slow
def test_a_new_draft_offers_the_explanation_from_the_one_that_it_replaced(close):
    close.start()
    close.post("/edits/Q%2F2/explanation", {"text": "A large customer left."})
    close.start()
    assert close.states["Q/2"] == "failed"
    assert "A large customer left.</textarea>" in close.people.preparer.page(
        f"/filings/{close.filing}/edits", edit="Q/2"
    )


@pytest.mark.slow
def test_a_yes_or_no_can_be_sent_as_a_boolean_and_a_message_ends_before_its_remedy(close):
    close.define(edits=[edit("V", "cc:signer") | {"message": "It has to be yes"}])
    close.start(values={"signer": False})
    assert (close.values, close.states) == ({"signer": "No"}, {"V": "failed"})
    assert "It has to be yes. It is a validity edit" in close.people.preparer.page(f"/filings/{close.filing}")
