"""What each release stored opens, whole, in today's code."""

from operator import itemgetter
from types import SimpleNamespace

import pytest

from tests.evidence.audit.packs import sheets_in
from tests.evidence.integrity.superuser import ALL_IS_WELL
from tests.evidence.packs import members_of
from tests.releases import FOLDER, RELEASES, stored
from tests.releases.stored.asking import ANY_WORDS, differences, without_wording
from tieout_client import audit
from tieout_client.packs.command import verify
from tieout_engine.versions import ENGINE

on_each_database = pytest.mark.uses_database


@pytest.fixture(scope="module", params=RELEASES)
def reopened(request, tmp_path_factory):
    fixtures, scratch = FOLDER / request.param, tmp_path_factory.mktemp("reopened")
    stored.run("reopening", fixtures, scratch)
    recorded = stored.read_json(fixtures / stored.database() / stored.ANSWERS)
    for question, answer in recorded["answers"].items():
        if question.endswith("/sign-off") and not answer["body"]["signatures"]:
            del answer["body"]["digest"]  # a draft is proved again, and its digest covers its proofs
    return SimpleNamespace(then=recorded["answers"], now=stored.read_json(scratch / stored.ANSWERS), folder=scratch)


def assert_reaches_its_filed_value(folder):
    said = "\n".join(verify(folder / stored.PACK, folder / stored.KEY, prove=True, replay=True))
    for words in ("1 proven", "attested by", "1 of 1 lines reach their filed value", "Lines proven again: 1."):
        assert words in said


@on_each_database
@pytest.mark.parametrize("step", ["restored", "rebuilt", "decades later"])
def test_it_verifies_and_gives_the_same_answers(reopened, step):
    assert reopened.now[step]["verdict"] == ALL_IS_WELL
    assert "\n".join(differences(reopened.then, reopened.now[step]["answers"])) == ""


@on_each_database
def test_its_drafts_are_proved_again_and_its_signed_lines_are_tested_beside_what_was_signed(reopened):
    found = {(engine == ENGINE, *rest) for engine, *rest in reopened.now["proofs"]}
    assert found == {(True, False, None, None), (False, True, ENGINE, True)}


@on_each_database
def test_what_was_left_half_done_can_be_finished(reopened):
    expected = {
        "signature": {"status": 201},
        "decision": {"status": 201},
        "flush": 0,
        "spooled_run": {"body": {"state": "COMPLETE"}},
        "spooled_items": {"body": {"results": [{"name": "Fees"}]}},
        "verdict": ALL_IS_WELL,
    }
    assert list(differences(expected, reopened.now["carried on"])) == [], reopened.now["carried on"]


@on_each_database
def test_a_new_pack_of_an_old_filing_verifies(reopened):
    assert_reaches_its_filed_value(reopened.folder)


@on_each_database
def test_an_audit_pack_of_its_journal_verifies_and_lists_what_its_tables_hold(reopened):
    path = reopened.folder / stored.AUDIT_PACK
    assert "none of those is left out" in "\n".join(verify(path, reopened.folder / stored.KEY))
    sheets = sheets_in(members_of(path.read_bytes())[audit.WORKBOOK])
    sheets["Roles"] = [row for row in sheets["Roles"] if row["Ended by"] in (None, "(expiry)")]
    compared = {
        "Proposals": ("Title", "State"),
        "Findings": ("Finding", "State on the last day"),
        "Tokens": ("User", "Token"),
        "Roles": ("User", "Role"),
        "Unapproved runs": ("Run", "Job"),
    }
    for name, headings in compared.items():
        listed = set(map(itemgetter(*headings), sheets[name]))
        assert listed
        assert {each for each in listed if each[1] != "Cleared for personal data"} == set(
            map(tuple, reopened.now["audit"][name])
        )


@pytest.mark.parametrize("release", RELEASES)
def test_an_old_pack_verifies(release):
    assert_reaches_its_filed_value(FOLDER / release)


def test_an_answer_may_gain_fields_and_be_reworded_and_nothing_else():
    said = {"amount": "1.50", "hops": [1, 2], "reason": "Booked late.", "advice": "Ask someone."}
    then = without_wording(said, '{"reason":"Booked late."}')
    assert then == said | {"advice": ANY_WORDS}
    assert list(differences(then, said | {"advice": "Ask anyone.", "more": 1})) == []
    for change in ({"amount": "1.5"}, {"hops": [1]}, {"hops": [True, 2]}, {"reason": "Lost it."}, {"advice": ""}):
        assert len(list(differences(then, said | change))) == 1
    assert len(list(differences(then, {}))) == len(then)
