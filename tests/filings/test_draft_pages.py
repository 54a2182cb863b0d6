"""Starting a draft, typing in it, refreshing it and reading its revisions, on the pages and through the API."""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from reviews.filings.models import FiledLine, Filing
from reviews.proposals.models import Attachment
from tests.config.form_scenes import confirmed
from tests.support.bank import SOME_ENTRIES, settle
from tests.support.closing import LINES, Close
from tests.support.forms import Tab

NEW = "/reports/form/new-filing"
LATER = [*SOME_ENTRIES, ("e5", "a", "credit", "70.00")]


@pytest.fixture
def close(bank):
    return Close(bank).ready()


@pytest.fixture
def tab(people):
    return Tab(people.preparer.user)


def create(close, form, **typed):
    close.filing = int(form.post(typed).url.rpartition("/")[2])
    settle()


def test_a_draft_starts_with_nothing_typed_and_takes_earlier_text_only_when_asked(close, tab):
    close.start(period="2026-06-30", values={"signer": "The CFO"})
    assert "has no filing for an earlier period" in tab.form(NEW).send(entity="other", carry_text="on").text
    create(close, tab.form(NEW), entity="bank")
    assert (close.values["b"], "signer" in close.values) == ("1007.00", False)
    first = close.filing
    assert "Refresh that draft" in close.people.preparer.page(NEW)
    create(close, tab.form(NEW, NEW), carry_text="on", replaces=first)
    assert close.values["signer"] == "The CFO"
    assert "Its text was carried over" in close.people.auditor.page(f"/filings/{close.filing}/revisions/1")
    call_command("verify")


def test_values_are_typed_a_schedule_at_a_time_by_their_kind(close, tab):
    close.start(rounding="1000")
    address = f"/filings/{close.filing}/edit"
    tab.form(address, address).send(**{"values.a": "(1,234)", "values.all": ""})
    memo = f"{address}?schedule=RC-M"
    assert "is not a whole number" in tab.form(memo, address).send(**{"values.count": "4.5"}).text
    tab.form(memo, address).send(**{"values.count": "6,500", "values.share": "11.46%"})
    tab.form(f"{address}?line=signer", address).post({"values.signer": "007"})
    settle()
    assert close.values == {"a": "-1234000.00", "b": "1000.00", "count": "6500", "share": "11.46", "signer": "007"}
    assert list(FiledLine.objects.filter(is_given=False).values_list("code", flat=True)) == ["b", "c"]
    tab.form(f"/filings/{close.filing}/lines/a", address).send(from_pipeline="a")
    settle()
    assert (close.values["a"], close.statuses["a"]) == ("0.00", "proven")
    assert close.get("/revisions/5")["changes"] == [{"code": "a", "before": "-1234000.00", "after": "0.00"}]


def test_a_stale_edit_saves_nothing(close, tab):
    close.start()
    form = tab.form(address := f"/filings/{close.filing}/edit", address)
    close.post("/values", {"values": {"a": "1"}, "expected": {"a": "130"}})
    assert "changed after you opened the page" in form.send(**{"values.a": "2"}).text
    close.post("/values", {"values": {"a": "3"}, "expected": {"a": "130"}}, 409)
    close.post("/values", {"values": {"a": "3"}, "from_pipeline": ["a"]}, 400)
    close.post("/values", {"from_pipeline": ["signer"]}, 400)
    assert close.values["a"] == "1.00"


@pytest.mark.slow
def test_a_draft_says_when_it_is_out_of_date_and_then_what_a_refresh_changed(close, tab, people):
    close.start()
    address = f"/filings/{close.filing}"
    assert 'id="outdated"' not in people.preparer.page(address)
    close.run(LATER)
    close.define([LINES[0] | {"title": "Renamed"}, *LINES[1:]])
    outdated = people.preparer.get(f"{address}/refresh")
    assert (len(outdated["later_runs"]), outdated["is_redefined"]) == (2, True)
    tab.form(address, f"{address}/refresh").post()
    close.post("/values", {"values": {"signer": "CFO"}})  # before the refresh has been traced
    page = people.preparer.page(address)
    assert ("from $130.00 to $200.00" in page, 'id="outdated"' in page) == (True, False)
    listed = [(each["cause"], each["values_changed"]) for each in close.get("/revisions")["results"]]
    assert listed == [("typed", 1), ("refreshed", 4), ("created", 5)]
    refresh = close.get("/revisions/2")
    assert (refresh["new_runs"], refresh["is_redefined"]) == (sorted(outdated["later_runs"]), True)
    assert "Runs taken up" in people.auditor.page(f"{address}/revisions/2")
    assert "Values typed" in people.auditor.page(f"{address}/revisions")


@pytest.mark.slow
def test_questions_and_ties_stay_through_a_refresh_and_so_do_the_marks_of_unchanged_lines(close, desk, people):
    line, officer = close.start(), Tab(people.risk_officer.user)
    for code in "ab":
        officer.form(path := f"/filings/{close.filing}/lines/{code}", f"{path}/tick").post()
    close.post("/lines/a/questions", {"text": "Why?"}, by=people.risk_officer)
    close.post("/lines/b/ties", {"account": "2000", "balance": "1006.50", "tolerance": "0"})
    close.run(LATER)
    number = close.post("/refresh")["number"]
    assert close.get(f"/revisions/{number}")["lapsed"] == {"review marks": ["a"]}
    assert "Review marks to give again: 1" in people.preparer.page(f"/filings/{close.filing}")
    assert "risk_officer has a question on 1.a Item a" in desk.blockers(line)
    assert [each["state"] for each in close.get("/lines/b/ties")["results"]] == ["tied"]


@pytest.mark.slow
def test_an_amendment_starts_from_the_values_and_runs_that_were_signed(close, desk, tab):
    line = close.start(values={"signer": "CFO"}, from_pipeline=True)
    desk.baseline()
    desk.decide(desk.adjust(line, "0.01"))
    desk.sign(line)
    signed = close.values
    close.run(LATER)
    create(close, tab.form(f"{NEW}?amends={line.filing}"), reason="Late entry.")
    assert (close.values, close.statuses["a"]) == (signed, "proven")
    page = close.people.preparer.page(f"/filings/{close.filing}")
    assert ("The pipeline has run again" in page, "Propose it again" in page) == (True, True)
    close.post("/refresh")
    assert (close.values["a"], close.values["signer"], Filing.objects.count()) == ("200.00", "CFO", 2)
    close.start(like=line.filing, values={"signer": "CEO"})
    assert (close.values, close.statuses["a"]) == (signed | {"signer": "CEO"}, "proven")


@pytest.mark.slow
def test_a_draft_that_began_as_a_file_says_when_it_has_left_it(close, tab, people):
    upload = tab.form("/reports/form/upload-filing")
    typed = {"file": ("q3.csv", b"code,value\na,130\nb,1007\n"), "unit": "dollars", "period": "2026-09-30"}
    create(close, upload, **confirmed(**typed, entity="bank")(upload))
    address = f"/filings/{close.filing}"
    close.post("/values", {"values": {"a": "130.00"}})
    assert "left-file" not in people.auditor.page(address)
    close.run(LATER)
    close.post("/refresh")
    assert people.preparer.get(f"{address}/refresh")["changed_since_file"] == ["a"]
    assert "1 value is no longer as in q3.csv" in people.auditor.page(address)


@pytest.mark.slow
def test_explanations_and_comments_lapse_only_where_their_values_change(close):
    close.define(edits=[{"id": code, "kind": "quality", "formula": f"cc:{code} < 0"} for code in "ab"])
    close.start(period="2026-06-30", values={"a": "-900000", "b": "-900000"})
    close.start()
    for code in "ab":
        close.post(f"/edits/{code}/explanation", {"text": "It is so."})
        close.post(f"/lines/{code}/movement/comments", {"text": "It grew."})
    close.run(LATER)
    lapsed = close.get(f"/revisions/{close.post('/refresh')['number']}")["lapsed"]
    assert lapsed == {"explanations of edits": ["a"], "comments on movements": ["a"]}
    assert [each["state"] for each in close.get("/edits")["results"]] == ["failed", "explained"]


@pytest.mark.slow
def test_a_new_draft_offers_the_adjustments_that_were_left_behind(close, desk, tab, people):
    def offers():
        return re.findall(r'href="([^"]+)">Propose it again', people.preparer.page(f"/filings/{close.filing}"))

    line = close.start()
    desk.decide(approved := desk.adjust(line, "100"))
    undecided = desk.adjust(line, "7")
    assert offers() == []
    close.start()
    close.start()
    first, second = offers()
    assert (first.endswith(f"?like={approved}"), second.endswith(f"?like={undecided}")) == (True, True)

    again = tab.form(first).post().url.rpartition("/")[2]
    desk.decide(again)
    assert (close.values["a"], close.statuses["a"], offers()) == ("230.00", "proven", [second])
    assert Attachment.objects.get(proposal=again).stored_as == Attachment.objects.get(proposal=approved).stored_as


@pytest.mark.slow
def test_a_file_can_update_a_draft_which_keeps_its_adjustments(close, desk, people):
    def send(content, **more):
        typed = {"unit": "dollars", "period": "2026-09-30", "entity": "bank", **more}
        file = SimpleUploadedFile("q3.csv", content)
        return people.preparer.browser.post("/reports/form/upload-filing", {"file": file, **typed})

    content = b"code,value\na,230\nsigner,The CFO\n"
    assert "Update the draft" not in send(content).text
    desk.decide(desk.adjust(close.start(), "100"))
    assert "Update the draft" not in send(content, unit="thousands").text
    before, [digest] = close.values, re.findall(r'name="update" value="(\w+)"', send(content).text)
    assert "changed after the preview" in send(content + b"b,1\n", update=digest).text
    assert send(content, update=digest).url == f"/filings/{close.filing}"
    settle()
    assert (close.values, close.statuses["a"]) == (before | {"signer": "The CFO"}, "proven")
    assert Filing.objects.count() == 1


@pytest.mark.slow
def test_a_line_can_have_null_for_what_it_lacks(close):
    lacks = dict.fromkeys(["dataset", "column", "where", "total", "schedule", "number", "form_column"])
    line = close.define([*LINES, {"code": "note", "title": "Note", "kind": "text", **lacks}])["lines"][-1]
    assert (line["column"], line["schedule"], line["total"]) == ("", "", False)


@pytest.mark.slow
def test_a_file_gives_a_drafts_ratio_its_last_zeros(close, people):
    def send(**more):
        file = SimpleUploadedFile("q3.csv", b"code,value\nshare,11.4600\n")
        typed = {"file": file, "unit": "dollars", "period": "2026-09-30", "entity": "bank", **more}
        return people.preparer.browser.post("/reports/form/upload-filing", typed)

    close.start(values={"share": "11.46"}, from_pipeline=True)
    send(update=re.findall(r'name="update" value="(\w+)"', send().text)[0])
    settle()
    assert close.statuses["share"] == "broken"
