import re

import pytest

from lineage_app.formats.events import Tag
from lineage_app.graph.models import Dataset
from lineage_app.graph.tags import metadata_of
from lineage_app.ingest.actions import queue_everything_again
from reviews.changes.corrections.actions import remove_tag
from tests.support.bank import settle
from tests.support.desk import TOTAL, named
from tests.support.events import dataset


def entries():
    return Dataset.objects.get(name="entries")


def tags():
    return {(tag.key, tag.field or tag.value) for tag in metadata_of(entries().pk).tags}


def proposal_of(reply):
    settle()
    return int(reply.url.rpartition("/")[2]) if "/proposals/" in reply.url else None


@pytest.fixture
def add(people):
    def post(key, subject="", reason="It is so."):
        typed = {"key": key, "subject": subject, "reason": reason}
        return people.engineer.browser.post(entries().get_absolute_url(), typed)

    return post


@pytest.fixture
def remove(people):
    def post(words):
        page = f"{entries().get_absolute_url()}/tags/remove"
        [choice] = re.findall(rf'name="tag" value="(\w+)"[^>]*>\s*{words}', people.engineer.page(page))
        return proposal_of(people.engineer.browser.post(page, {"tag": choice, "reason": "A slip."}))

    return post


@pytest.mark.parametrize(
    ("key", "subject", "refusal"),
    [
        ("", "id", "This field is required"),
        ("export_of", "id", "No other dataset is named “id”"),
        ("export_of", "entries", "No other dataset"),
        ("export_of", "ledger", "Several datasets are named"),
        ("row_key", "ref", "has no column"),
        ("reference", "id", "on the whole dataset"),
        ("amount", "AMOUNT", "has this tag already"),
    ],
)
def test_a_tag_is_checked_before_it_is_set(bank, desk, add, key, subject, refusal):
    desk.run(tags={"amount": "amount"})
    bank.send(*({"dataset": dataset("ledger", namespace=each)} for each in ("core", "cards")))
    assert refusal in add(key, subject).content.decode()
    assert tags() == {("amount", "amount")}


def test_the_list_of_tags_starts_with_none_chosen(desk, people):
    desk.run()
    assert '<option value="" selected>' in people.engineer.page(entries().get_absolute_url())


def test_outside_scope_one_person_adds_and_removes_a_tag_but_never_unmasks(desk, add, remove):
    desk.run()
    assert [proposal_of(add(key, "id", reason="")) for key in ("row_key", "pii")] == [None, None]
    assert [desk.state(remove(key)) for key in ("row_key", "pii")] == ["done", "validated"]
    assert tags() == {("pii", "id")}
    add("row_key", "id")
    assert tags() == {("pii", "id"), ("row_key", "id")}


@pytest.mark.slow
def test_in_scope_a_tag_that_steers_traces_takes_two_people_and_no_new_approval_of_the_version(desk, add, remove):
    desk.run(tags={"amount": "amount"})
    desk.bank.define()
    settle()
    desk.baseline()
    assert "Say why" in add("row_key", "id", reason="").content.decode()
    assert proposal_of(add("pii", "id")) is None
    asked = [proposal_of(add("row_key", "id")), remove("amount")]
    assert tags() == {("amount", "amount"), ("pii", "id")}
    for each in asked:
        desk.decide(each)
    assert (tags(), desk.open_findings("unexpected_source")) == ({("pii", "id"), ("row_key", "id")}, [])
    for each in asked:
        desk.decide(each, "revoke")
    assert (tags(), desk.open_findings("unexpected_source")) == ({("amount", "amount"), ("pii", "id")}, [])


@pytest.mark.slow
def test_removing_a_wrong_export_tag_proves_the_line_whatever_events_say(bank, desk, remove):
    source = bank.source(export_of="nothing")
    bank.sql("report", TOTAL, source)
    line = bank.file("1136.75")
    correction = remove("export_of")
    assert line["status"] == "recorded"
    desk.decide(correction)
    bank.send({"dataset": source.mention()})
    queue_everything_again()
    settle()
    assert line["status"] == "proven"
    desk.decide(correction, "revoke")
    assert line["status"] == "recorded"


@pytest.mark.slow
def test_revoking_a_correction_does_not_bring_back_an_earlier_one_that_was_reversed(desk, people, remove):
    def mark():
        body = {"dataset": named("entries")[0], "reason": "Ours."}
        desk.decide(correction := people.engineer.api("POST", "/mends/system-of-record", body).json()["id"])
        return correction

    desk.in_scope()
    mark()
    desk.decide(remove("system_of_record"))
    again = mark()
    assert tags() == {("system_of_record", "true")}
    desk.decide(again, "revoke")
    assert tags() == set()


def tags_under(name):
    return {(tag.key, tag.field) for tag in metadata_of(Dataset.objects.get(name=name).pk).tags}


@pytest.mark.parametrize("is_joined_first", [False, True], ids=["after-approval", "before-approval"])
def test_a_removal_of_pii_does_not_unmask_a_name_that_its_proposal_did_not_list(bank, desk, remove, is_joined_first):
    desk.run(tags={"pii": "id"})
    bank.send({"dataset": dataset("entries", also=["/lake/entries"])})
    correction = remove("pii")
    assert "/lake/entries" in desk.bank.people.risk_officer.page(f"/proposals/{correction}")
    steps = [lambda: desk.decide(correction), lambda: bank.send({"dataset": dataset("customers", also=["entries"])})]
    for step in reversed(steps) if is_joined_first else steps:
        step()
    names = ("entries", "/lake/entries", "customers")
    assert [("pii", "id") in tags_under(name) for name in names] == [False, False, True]

    customers = Dataset.objects.get(name="customers")
    again = remove_tag(customers, Tag("pii", "id", "true"), reason="Not personal.", actor=bank.people.engineer.user)
    desk.decide(again.pk)
    assert [("pii", "id") in tags_under(name) for name in names] == [False, False, False]
    desk.decide(again.pk, "revoke")
    assert [("pii", "id") in tags_under(name) for name in names] == [False, False, True]


@pytest.mark.parametrize(("key", "value", "field"), [("pii", "id", "id"), ("export_of", "ledger", "")])
def test_a_name_that_is_joined_later_keeps_its_own_tag(bank, desk, remove, key, value, field):
    bank.send({"dataset": bank.source("customers", **{key: value}).mention()})
    desk.run(tags={key: value})
    if desk.state(correction := remove(key)) != "done":
        desk.decide(correction)
    assert (key, field) not in tags_under("entries")
    bank.send({"dataset": dataset("customers", also=["entries"])})
    assert (key, field) in tags_under("entries") & tags_under("customers")
