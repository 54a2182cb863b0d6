import re

from tests.pages.test_pages import exported
from tests.support.bank import NET
from tests.support.events import event
from tests.support.sharing import shared


def cards(person):
    found = re.findall(r"<article.*?</article>", person.page("/"), re.DOTALL)
    return [" ".join(re.sub(r"<[^>]+>", " ", card).split()) for card in found]


def test_a_card_follows_a_filing_from_its_proof_to_its_last_signature(bank, desk, people):
    line = shared(bank.simple_line)
    [card] = cards(people.auditor)
    assert all(text in card for text in ("1 of 1 line proven", "Blocking sign-off 2 items", "Prepared is blocked")), (
        card
    )
    desk.baseline()
    assert "Blocking sign-off Nothing Signatures Prepared is next" in cards(people.auditor)[0]
    assert "Sign as prepared" in people.preparer.page("/")
    desk.sign(line)
    assert "Prepared by preparer Reviewed is next" in cards(people.auditor)[0]


def test_a_line_that_is_not_proven_is_not_counted_as_proven(bank, people):
    bank.sql("report", NET.format("entries"), bank.source())
    bank.file("80")
    assert "0 of 1 line proven 1 ✕ Broken" in cards(people.auditor)[0]


def test_a_card_tells_of_later_evidence_against_a_signed_line_even_once_that_is_waived(bank, desk, people):
    desk.sign(shared(desk.ready_line))
    bank.send(event("FAIL", "make_report", bank.last_run, bank.clock))
    desk.waive_all()
    [card] = cards(people.auditor)
    assert all(text in card for text in ("On later evidence, 1 of them is not.", " waiver")), card


def test_a_trend_has_each_periods_standing_filing_and_no_other_entitys(bank, people):
    for period, value in (("2026-03-31", "50"), ("2026-06-30", "999"), ("2026-06-30", "80")):
        bank.file(value, period=period)
    bank.file("7", period="2026-06-30", entity="other")
    line = bank.file("60")
    assert exported(people.auditor, f"/filings/{line.filing}/trend", "trend") == [
        ["Deposits", "L1", "50.00", "80.00", "60.00", "-20.00", "-25.00"]
    ]
    assert "Deposits 60.00 (20.00) (25.00)" in cards(people.auditor)[0]
    assert 'points="0,14 36,2 72,10 "' in people.auditor.page("/")


def test_the_bar_offers_only_what_the_reader_can_open(people):
    for person in (people.engineer, people.risk_officer, people.admin):
        sections = re.findall(r'href="([^"]+)"', person.page("/").partition('"Main"')[2].partition("</nav>")[0])
        for section in sections:
            tabs = person.page(section).partition('"This section"')[2].partition("</nav>")[0]
            assert all(map(person.page, re.findall(r'href="([^"]+)"', tabs)))
        assert len(sections) == (8 if person is people.engineer else 9)
