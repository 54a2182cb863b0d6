import html
import re
from decimal import Decimal
from urllib.parse import parse_qs, urlsplit

import pytest

from reviews.proposals.models import Proposal
from tests.evidence.integrity.superuser import ALL_IS_WELL, seal, verdict
from tests.support.bank import SOME_ENTRIES
from tests.support.desk import TOTAL

JUNE = {"reporting_date": "2026-06-30", "entity": "bank"}
UNINSURED = "SELECT sum(amount - 50) AS value FROM entries WHERE amount > 50"


def declare(bank, offer, *, expect=201, **more):
    reply = bank.people.engineer.api("POST", "/declarations", offer | {"reason": "It is meant."} | more, expect=expect)
    return reply.json().get("id", reply.json())


def offered_form(page):
    return html.unescape(re.search(r'href="(/new-declaration[^"]+)"', page)[1])


@pytest.fixture
def of_june(bank):
    """A September line whose run read June's."""
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source(), parameters=JUNE)
    bank.sql("report", TOTAL.replace("entries", "staged"), staged)
    return bank.file("1136.75")


def test_an_approved_read_proves_the_line_without_a_replay_until_it_is_revoked(bank, desk, of_june, engine_is_off):
    engine_is_off()
    [offer] = of_june["declarable"]
    declaration = declare(bank, offer)
    assert of_june["status"] == "broken"
    desk.decide(declaration)
    assert (of_june["status"], of_june["declarable"], bank.findings()) == ("proven", [], [])
    assert [each["value"] for each in of_june["hops"][-1]["declared"]] == ["prior_quarter_end"]
    assert "staged is for the prior quarter-end" in bank.people.auditor.page(of_june.path)
    assert "It is meant." in bank.people.auditor.page(f"/filings/{of_june.filing}/sign-off")
    assert "already" in declare(bank, offer, expect=409)["detail"]

    desk.decide(declaration, "revoke")
    assert (of_june["status"], bank.findings()) == ("broken", ["period_mismatch"])


@pytest.mark.slow
def test_the_finding_and_the_hop_offer_the_form_filled_in(bank, desk, people, of_june):
    [finding] = desk.open_findings("period_mismatch")
    address = offered_form(people.preparer.page(f"/findings/{finding['id']}"))
    on_the_hop = offered_form(people.preparer.page(of_june.path))
    assert parse_qs(urlsplit(address).query) == parse_qs(urlsplit(on_the_hop).query)
    assert "new-declaration" not in people.auditor.page(of_june.path)
    assert '<option value="prior_quarter_end" selected>' in people.preparer.page(address)
    typed = {name: finding["declaration"][name] for name in ("subject", "value")} | {"reason": "Opening balances."}
    shown = people.preparer.page(people.preparer.browser.post(address, typed).url)
    assert "for the prior quarter-end" in shown
    declaration = Proposal.objects.get()
    assert str(declaration) in people.auditor.page(declaration.about)


def test_a_declaration_needs_a_second_person_and_holds_for_one_version(bank, desk, people, of_june):
    both, [offer] = people.add("both", "engineer", "risk_officer"), of_june["declarable"]
    declaration = both.api("POST", "/declarations", offer | {"subject": "warehouse/staged", "reason": "Meant."}).json()
    desk.decide(declaration["id"], by=both, expect=403)
    desk.decide(declaration["id"])
    assert of_june["status"] == "proven"
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source(), parameters=JUNE)
    bank.sql("report", "SELECT sum(amount) AS value FROM staged WHERE kind <> ''", staged)
    assert bank.file("1136.75")["status"] == "broken"


def test_bad_declarations_are_refused_with_the_cause(bank, of_june):
    [offer] = of_june["declarable"]
    for change, words in (
        ({"fingerprint": "0" * 64}, "has this version"),
        ({"kind": "rate"}, "constant, period, entity"),
        ({"subject": "warehouse/entries"}, "It reads “warehouse/staged”"),
        ({"value": "whenever"}, "prior_quarter_end"),
        ({"reason": " "}, "reason"),
    ):
        assert words in str(declare(bank, offer, **change, expect=400))


@pytest.mark.slow
def test_verify_finds_a_declaration_that_was_altered(bank, desk, of_june):
    [offer] = of_june["declarable"]
    desk.decide(declaration := declare(bank, offer))
    seal()
    assert verdict() == ALL_IS_WELL
    Proposal.objects.filter(pk=declaration).update(content=offer | {"value": "year_earlier"})
    assert verdict() != ALL_IS_WELL


def test_a_constant_is_untraced_until_it_is_declared_and_approved(bank, desk, engine_is_off):
    bank.sql("report", UNINSURED, bank.source())
    line = bank.file("999.00")
    assert (line["status"], line.bridge) == ("recorded", {"source": 1099, "untraced": -100})
    engine_is_off()
    [finding] = desk.open_findings("line_not_proven")
    declaration = declare(bank, finding["declaration"], value="Insurance <limit>")
    assert Decimal(bank.people.auditor.get(f"/proposals/{declaration}")["effect"]) == 100
    desk.decide(declaration)
    assert (line["status"], line.bridge) == ("proven", {"source": 1099, "constant": -100})
    described = "Insurance &lt;limit&gt;, approved by risk_officer, in make_report, applied to 2 rows or groups"
    assert described in bank.people.auditor.page(line.path)
    assert line.rows == {("entries", "e1"): 100, ("entries", "e4"): 999}


def test_a_constant_in_a_ratio_has_no_amount_in_the_bridge_and_no_known_effect(bank, desk):
    sql = "SELECT round(sum(amount) / (sum(amount) + 1136.75), 2) AS value FROM entries"
    bank.sql("report", sql, bank.source())
    line = bank.file("0.50")
    [offer] = line["declarable"]
    declaration = declare(bank, offer, value="Buffer")
    assert (line["status"], bank.people.auditor.get(f"/proposals/{declaration}")["effect"]) == ("recorded", None)
    desk.decide(declaration)
    assert (line["status"], line.bridge) == ("proven", {"source": Decimal("0.5")})


def test_an_open_declaration_is_shown_in_place_of_the_offer_and_its_approver_sees_the_sql(bank, desk, people):
    bank.sql("report", UNINSURED, bank.source())
    line = bank.file("999.00")
    [finding] = desk.open_findings("line_not_proven")
    declaration = Proposal.objects.get(pk=declare(bank, finding["declaration"], value="Limit"))
    for page in map(people.preparer.page, (line.path, f"/findings/{finding['id']}")):
        assert (declaration.get_absolute_url() in page, "new-declaration" in page) == (True, False)
    assert html.escape(UNINSURED) in people.auditor.page(declaration.get_absolute_url())


@pytest.mark.slow
def test_a_declaration_revoked_after_signing_is_named_beside_the_line(bank, desk, people):
    bank.sql("report", UNINSURED, bank.source())
    line = bank.file("999.00")
    desk.decide(declaration := declare(bank, line["declarable"][0], value="Limit"))
    desk.baseline()
    desk.sign(line)
    desk.decide(declaration, "revoke")
    page = people.auditor.page(line.path)
    assert (f"Declaration {declaration} has been revoked since." in page, "Judged again, it is" in page) == (True, True)


def test_rows_from_two_snapshots_of_a_source_say_which_period_each_was_read_for(bank, desk, people):
    opening = bank.sql("opening", "SELECT * FROM entries", bank.source(rows=SOME_ENTRIES[:1]), parameters=JUNE)
    sql = "SELECT (SELECT sum(amount) FROM entries) - sum(amount) AS value FROM opening"
    bank.sql("report", sql, bank.source(), opening)
    page = people.auditor.page(path := bank.file("1036.75").path)
    assert "Read for" in people.engineer.page(path)  # who sees the sources, and not their rows
    assert all(words in page for words in ("as read for 2026-06-30, bank", "as read for 2026-09-30, bank", "Read for"))
