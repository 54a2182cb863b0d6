"""After a release with another engine."""

import pytest

from lineage_app.core.work.tasks import sweep
from reviews.filings.digests import as_signed
from reviews.filings.models import FiledLine, LineProof
from tests.support.bank import settle
from tests.support.desk import TOTAL
from tieout_engine import judgement
from tieout_engine.versions import ENGINE

RUNS_THE_ENGINE = (
    "filings.actions.filings",
    "filings.proofs",
    "filings.proof_updates",
    "filings.tasks.upgrades",
    "signoff.blockers",
)


@pytest.fixture
def earlier_release(bank, monkeypatch):
    """Its engine looks at no hop's period. Calling the fixture's value installs today's release."""
    with monkeypatch.context() as earlier:
        for module in RUNS_THE_ENGINE:
            earlier.setattr(f"reviews.{module}.ENGINE", ENGINE - 1)
        earlier.setattr(judgement, "find_mismatches", lambda trace, cell: [])
        earlier.setattr("reviews.filings.models.proofs.find_mismatches", lambda trace, cell: [])
        yield earlier.undo


def start_server():
    sweep()
    settle()


def line_on_junes_run(bank, desk):
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source(), parameters={"reporting_date": "2026-06-30"})
    bank.sql("report", TOTAL.replace("entries", "staged"), staged)
    line = bank.file("1136.75")
    desk.baseline()
    assert line["status"] == "proven"
    return line


def test_a_draft_cannot_be_signed_until_it_has_been_proved_again(bank, desk, people, earlier_release):
    line = line_on_junes_run(bank, desk)
    earlier_release()
    assert desk.blockers(line) == ["Still being tested"]
    sweep()
    assert people.auditor.get("/status")["pending"]
    settle()
    assert (line["status"], line["since_signing"], LineProof.objects.get().engine) == ("broken", None, ENGINE)
    sweep()
    assert not people.auditor.get("/status")["pending"]


def test_a_signed_line_stays_as_it_was_and_todays_engine_shows_beside_it(bank, desk, people, earlier_release):
    desk.sign(line := line_on_junes_run(bank, desk))
    signed = as_signed(FiledLine.objects.get())
    earlier_release()
    start_server()
    assert (as_signed(FiledLine.objects.get()), line["status"]) == (signed, "proven")
    assert (line["since_signing"]["status"], line["since_signing"]["is_due_to_engine"]) == ("broken", True)
    assert "Tested by today’s engine" in people.auditor.page(line.path)
    assert "does not prove 1 line that was signed as proven" in people.auditor.page(f"/filings/{line.filing}")
    [finding] = desk.open_findings("line_not_proven")
    assert finding["message"].startswith("Today's engine does not prove 1 line signed as proven")

    offer = desk.open_findings("period_mismatch")[0]["declaration"]
    desk.decide(people.engineer.api("POST", "/declarations", offer | {"reason": "Meant."}).json()["id"])
    assert (line["since_signing"]["status"], line["since_signing"]["is_due_to_engine"]) == ("proven", False)
    assert bank.all_findings() == []


def test_a_waiver_outlasts_an_engine_that_only_words_its_reason_otherwise(bank, desk, monkeypatch, earlier_release):
    bank.sql("report", TOTAL, bank.source(system_of_record=None))
    line = bank.file("1136.75")
    desk.baseline()
    desk.waive_all()
    desk.sign(line)
    earlier_release()
    monkeypatch.setitem(judgement._ENDINGS, "unconfirmed", "Nobody has confirmed {name}.")
    start_server()
    assert (line["since_signing"]["reason"], bank.all_findings()) == ("Nobody has confirmed “entries”.", [])


def test_a_waiver_does_not_cover_a_hop_that_only_todays_engine_doubts(bank, desk, monkeypatch, earlier_release):
    bank.sql("report", "SELECT sum(amount) + 5 AS value FROM entries", bank.source(system_of_record=None))
    with monkeypatch.context() as blind:
        blind.setattr(judgement, "_judge_hop", lambda proof, table, mismatch: proof)
        line = bank.file("1141.75")
        desk.baseline()
        desk.waive_all()
        desk.sign(line)
    earlier_release()
    start_server()
    assert (line["status"], line["since_signing"]["status"]) == ("recorded", "recorded")
    [finding] = desk.open_findings("line_not_proven")
    assert "come from no row" in finding["message"]
