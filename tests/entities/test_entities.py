"""An entity's record, and the changes of its parent."""

from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.urls import reverse

from lineage_app.formats.tables.workbooks import read_workbook
from lineage_app.journal.sealing.verification import Altered
from reviews.entities.models import Entity
from reviews.evidence.integrity.checks.entities import check_entities
from reviews.evidence.integrity.checks.proposals import check_proposals
from reviews.filings.filed_files.filers import Filers
from reviews.proposals.models import Proposal
from tests.support.bank import PERIOD
from tests.support.sharing import shared

pytestmark = pytest.mark.one_database


def parents(people, day):
    return {each["code"]: each["parent"] for each in people.auditor.get(f"/entities?as_of={day}")["results"]}


def test_a_filing_adds_its_entity_whose_name_then_shows_and_changes_nothing_signed(desk, group, people):
    line = shared(desk.ready_line)
    desk.sign(line)
    digest = desk.sign_off(line)["digest"]
    assert parents(people, PERIOD) == {"bank": None}
    group.add("bank", name="First <b>Bank</b>", regulator_id="480228", expect=200)
    filing = people.auditor.get(f"/filings/{line.filing}")
    assert (filing["entity"], filing["entity_name"], filing["regulator_id"]) == ("bank", "First <b>Bank</b>", "480228")
    for page in (f"/filings/{line.filing}{each}" for each in ("", "/sign-off", "/binder")):
        shown = people.auditor.page(page)
        assert "First &lt;b&gt;Bank&lt;/b&gt; (bank)" in shown
        assert "480228" in shown
    assert desk.sign_off(line)["digest"] == digest
    assert "“bank” already has this id" in group.add("other", regulator_id="480228", expect=409)[0]["detail"]


def test_a_workbook_names_the_entity_and_can_still_be_read_back(desk, group, people):
    line = shared(desk.ready_line)
    group.add("bank", name="First Bank", regulator_id="480228")
    content = people.auditor.api("GET", f"/filings/{line.filing}/workbook.xlsx").getvalue()
    assert {"First Bank", "480228"} <= {text for row in read_workbook(content)[0].rows for text in row.texts}
    matched = people.auditor.browser.post(
        f"/filings/{line.filing}/match", {"file": SimpleUploadedFile("f.xlsx", content)}
    )
    assert matched.context["match"].is_filer_known
    assert Filers().entity_of("480228") == "bank"


def test_the_entities_that_have_filed_get_their_records_in_an_upgrade(desk, people):
    shared(desk.ready_line)
    Entity.objects.all().delete()
    with pytest.raises(Altered, match="has been deleted"):
        check_entities()
    migration = import_module("reviews.entities.migrations.0002_entities_that_have_filed")
    migration.add_entities(apps, SimpleNamespace(connection=connection))
    assert (parents(people, PERIOD), check_entities()) == ({"bank": None}, 1)


@pytest.mark.quick
def test_a_parent_holds_from_its_day_once_a_second_person_approves(desk, group, people):
    group.add("bank", "north", "a/b")
    proposal = group.propose("north", "bank", "2026-04-01")
    assert parents(people, PERIOD)["north"] is None
    desk.decide(proposal, by=people.preparer, expect=403)
    desk.decide(proposal)
    left = group.set_parent("north", None, "2026-10-01")
    days = "2026-03-31", "2026-04-01", PERIOD, "2026-10-01"
    assert [parents(people, day)["north"] for day in days] == [None, "bank", "bank", None]
    assert people.auditor.get(f"/entities/bank?as_of={PERIOD}")["subsidiaries"] == ["north"]
    desk.decide(left, "revoke")
    north = people.auditor.get("/entities/north?as_of=2026-10-01")
    assert north["parent"] == "bank"
    assert [(each["parent"], each["state"]) for each in north["parent_changes"]] == [
        (None, "revoked"),
        ("bank", "approved"),
    ]
    history = people.auditor.page(reverse("history", args=["entity", Entity.objects.get(code="north").pk]))
    assert all(event in history for event in ("Entity saved", "Parent approved", "Parent revoked"))


def test_a_change_that_says_nothing_new_or_names_nobody_is_refused(group):
    group.of(north="bank")
    assert "There is no entity “south”" in group.propose("south", "bank", expect=400)
    assert "already is a subsidiary" in group.propose("north", "bank", "2026-05-01", expect=409)
    assert "has no parent" in group.propose("north", None, "2025-05-01", expect=409)
    assert "Revoke that one first" in group.propose("north", None, expect=409)


def test_a_loop_on_any_day_is_refused_when_proposed_approved_or_left_by_a_revocation(desk, group):
    group.add("a", "b", "c")
    assert "“a” is under “a”" in group.propose("a", "a", expect=409)
    group.set_parent("a", "b", "2027-01-01")
    group.set_parent("b", "c", "2026-01-01")
    assert "on 2027-01-01, “a” is under “b”, which is under “c”, which" in group.propose("c", "a", expect=409)

    left = group.set_parent("b", None, "2026-06-01")
    first, second = group.propose("c", "a", "2026-07-01"), group.propose("b", "c", "2028-01-01")
    desk.decide(first)
    assert "loop of parents: on 2028-01-01" in desk.decide(second, expect=409)["detail"]
    assert "loop of parents: on 2027-01-01" in desk.decide(left, "revoke", expect=409)["detail"]


def test_a_verification_finds_an_altered_entity_or_parent(group):
    [proposal] = group.of(north="bank").values()
    group.add("north", name="North Bank")
    assert (check_entities(), check_proposals()) == (3, 1)
    Entity.objects.filter(code="north").update(name="South Bank")
    with pytest.raises(Altered, match="in “name”"):
        check_entities()
    Entity.objects.filter(code="north").update(name="North Bank")
    Entity.objects.create(code="forged")
    with pytest.raises(Altered, match="no journal entry"):
        check_entities()
    Proposal.objects.filter(pk=proposal).update(content={"entity": "north", "parent": "forged", "as_of": "2026-01-01"})
    with pytest.raises(Altered, match="in “content”"):
        check_proposals()
