import pytest

from lineage_app.journal.sealing.verification import Altered
from reviews.evidence.integrity.checks.filings import check_filings
from reviews.filings.models import Discard
from reviews.filings.queries import latest_filings
from tests.evidence.integrity.superuser import drop_triggers, erase
from tests.support.bank import settle
from tests.support.sharing import shared


def discard(people, line, expect=201):
    people.preparer.api("POST", f"/filings/{line.filing}/discard", {"reason": "The wrong year."}, expect=expect)
    settle()


def test_a_discarded_draft_counts_for_nothing_and_stays_to_be_read(bank, desk, people):
    right, wrong = shared(desk.ready_line), bank.file("1", period="2025-09-30")
    late = bank.file("2", period="2027-09-30")
    assert "line_not_proven" in bank.all_findings()
    discard(people, wrong)
    people.preparer.browser.post(f"/filings/{late.filing}/discard", {"reason": "<b>Too late"})
    settle()
    assert (bank.all_findings(), [each.pk for each in latest_filings()]) == ([], [right.filing])
    assert "Prior:" not in people.auditor.page(f"/filings/{right.filing}")
    assert "&lt;b&gt;Too late" in people.auditor.page(f"/filings/{late.filing}")
    assert [bool(each["discarded_at"]) for each in bank.listed("/filings")] == [True, True, False]
    assert people.preparer.page("/queue").count("Sign as prepared") == 1
    desk.sign(wrong, expect=409)
    discard(people, wrong, expect=409)

    assert check_filings() == 3
    drop_triggers()
    erase(Discard.objects.filter(filing=late.filing))
    with pytest.raises(Altered, match="The discard that journal entry"):
        check_filings()


def test_neither_a_signed_filing_nor_the_draft_that_took_its_place_can_be_discarded(bank, desk, people):
    desk.sign(signed := shared(desk.ready_line))
    discard(people, signed, expect=409)
    discard(people, bank.file("1"), expect=409)


@pytest.mark.slow
def test_an_attested_filing_is_the_prior_one_until_its_amendment_is_signed(bank, desk, people):
    desk.sign(attested := shared(desk.ready_line))
    desk.sign(attested, "reviewed")
    desk.sign(attested, "attested")
    amendment, next_quarter = bank.file("1.23"), bank.file("9.00", period="2026-12-31")
    for path in (f"/filings/{next_quarter.filing}", f"/filings/{next_quarter.filing}/trend"):
        assert ">1.23<" not in people.auditor.page(path)
    discard(people, amendment)


def test_an_adjustment_leaves_the_queue_with_its_draft(bank, desk, people):
    desk.adjust(line := shared(desk.ready_line), "1.00")
    assert "Decide on adjustment" in people.risk_officer.page("/queue")
    discard(people, line)
    assert "Decide on adjustment" not in people.risk_officer.page("/queue")


@pytest.mark.slow
def test_replacing_a_draft_is_no_way_around_a_question_on_it(bank, desk, people):
    first = shared(desk.ready_line)
    question = people.auditor.api("POST", f"{first.path}/questions", {"text": "Why?"}).json()["id"]
    second = bank.file("1136.75")
    desk.sign(second, expect=409)
    assert "Answer auditor" in people.preparer.page("/queue")
    assert "A later one has replaced it" in people.auditor.page(first.path)
    assert "A later one" not in people.auditor.page(second.path)
    people.preparer.api("POST", f"{first.path}/questions/{question}/answers", {"text": "Because."})
    desk.sign(second)
