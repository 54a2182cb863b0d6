"""Code with a stated rule: in its events, or added on the page with a second person."""

import html
import re

import pytest

from lineage_app.accounts.models import User
from lineage_app.graph.models import Run, TransformVersion
from lineage_app.ingest.actions import queue_everything_again
from lineage_app.journal.models import Entry
from tests.evidence.packs import ALL_PROVEN, LINE, Downloaded
from tests.support.bank import NET, NET_ROWS, settle
from tests.support.desk import version
from tieout_engine.text import MASK

pytestmark = pytest.mark.one_database

KEPT = "SELECT id, kind, amount FROM entries WHERE kind <> 'void'"
# What the code does, in floating point and in another order.
CODE = "SELECT CAST(amount AS DOUBLE) AS amount, kind, id FROM entries WHERE kind <> 'void' ORDER BY id DESC"
CREDITS = KEPT.replace("<> 'void'", "= 'credit'")


def filed(bank, rule=None, *, does=CODE, source=None, value="77.25", **options):
    """entries → kept, by code → report."""
    source = source or bank.source()
    kept = bank.upload(bank.compute("kept", does, source))
    events = bank.events(kept, source, sql=rule, **options)
    for event in events if rule else ():
        event["job"]["facets"]["tags"] = {"tags": [{"key": "stated_rule", "value": "true"}]}
    bank.send(*events)
    bank.sql("report", NET.format("kept"), kept)
    return bank.file(value)


def code_run():
    return Run.objects.filter(job__name="make_kept").latest("pk")


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def hop_page(person, line):
    key = re.search(r'step=(\w+)#trace">make_kept', person.page(line.path))[1]
    return person.page(line.path, step=key)


def tried(person, sql):
    """Returns the address of the trial, once it is done."""
    address = person.browser.post(f"/runs/{code_run().pk}/rule", {"sql": sql}).url
    assert "Working it out" in person.browser.get(address).text
    settle()
    return address


def shown(person, address):
    """Returns the rows that disagree."""
    body = re.search(r"<tbody.*</tbody>", person.browser.get(address).text, re.DOTALL)[0]
    return [[text_of(cell) for cell in re.findall(r"<td.*?</td>", row, re.DOTALL)] for row in body.split("</tr>")[:-1]]


def add_rule(people, sql, expect=201):
    body = {"run_id": code_run().run_id, "sql": sql, "reason": "It is the policy."}
    people.engineer.api("POST", "/mends/rule", body, expect=202)
    settle()
    return people.engineer.api("POST", "/mends/rule", body, expect=expect).json()


def test_the_line_its_hop_and_its_pack_say_that_the_output_agrees_and_not_that_sql_ran(bank, people, tmp_path):
    line = filed(bank, KEPT)
    assert (line["status"], line.rows) == ("proven", NET_ROWS)
    assert [hop["stated_rule"] for hop in line["hops"]] == [{"sql": KEPT, "proposal": None}, None]
    assert "agrees with its stated rule" in " ".join(line["assumptions"])
    replay = people.auditor.browser.get(code_run().replays.get().get_absolute_url()).text
    for page in map(text_of, (hop_page(people.auditor, line), replay)):
        assert re.search("code.s output agrees with its stated rule", page)
        assert not re.search("Run again|was reproduced", page)
    assert "this SQL did not run" in people.auditor.page(code_run().get_absolute_url())

    pack = Downloaded(people.auditor, f"/filings/{line.filing}", tmp_path)
    assert "The code’s output agrees with the stated rule." in pack.workpaper
    assert "agrees with its stated rule: 1." in pack.verify("--replay")
    assert "Assumed: “make_kept” is code" in pack.verify("--prove")
    key, table = pack.table("kept")
    del table["hop"]["rule"]
    assert "the tag stated_rule" in pack.refusal_of(pack.editing(LINE, {("trace", "tables", key): table}))


def test_a_disagreement_is_a_finding_that_leads_to_its_rows(bank, people):
    line = filed(bank, CREDITS)
    assert (line["status"], bank.findings()) == ("broken", ["replay_mismatch"])
    assert "disagrees with its stated rule: 0 rows of the rule and 1 row of the output" in line["reason"]
    link = re.search(r'href="([^"]+)">Rows that disagree', hop_page(people.auditor, line))[1]
    assert shown(people.auditor, link) == [["code’s output, row 2", "30.25", "debit", "e2"]]


def test_a_change_to_the_rule_or_to_the_code_needs_approval_and_the_rule_has_its_effect(bank, desk):
    filed(bank, KEPT)
    desk.baseline()
    assert desk.gate("kept", KEPT.lower())["allowed"]
    for other in (version("kept", KEPT, "v2"), version("kept", CREDITS), version("kept", KEPT, stated_rule=False)):
        assert not bank.people.engineer.api("POST", "/gate", other).json()["allowed"]

    change = desk.change(desk.propose("kept", CREDITS, "v2"))
    assert [(float(each["before"]), float(each["after"])) for each in change["impact"]] == [(77.25, 107.5)]
    change = desk.change(desk.propose("kept", KEPT, "v2"))
    checks = {each["name"]: (each["result"], " ".join(each["notes"])) for each in change["checks"]}
    assert "from “v1” to “v2”. Its stated rule is the same." in checks["version"][1]
    assert checks["impact"][0] == "attention"
    assert re.search("moves none .* Tieout cannot run the code", checks["impact"][1])

    filed(bank, KEPT, version="v2")
    assert len(desk.open_findings("unapproved_version")) == 1
    desk.decide(change["id"])
    assert not desk.open_findings("unapproved_version")


def test_a_rule_for_code_that_declares_no_version_cannot_be_approved(bank, desk):
    filed(bank, KEPT, version="")
    desk.baseline()
    assert ["logic is not known" in each["message"] for each in desk.open_findings("unapproved_version")] == [True]


@pytest.mark.quick
def test_an_added_rule_needs_a_second_person_survives_a_rebuild_and_can_be_revoked(bank, desk, people):
    line = filed(bank)
    address = tried(people.engineer, KEPT)
    assert "“kept” agrees with the rule" in people.engineer.browser.get(address).text
    proposal = int(people.engineer.browser.post(address, {"reason": "It is the policy."}).url.rpartition("/")[2])
    assert (desk.state(proposal), line["status"]) == ("validated", "recorded")
    desk.decide(proposal)
    assert (line["status"], line.rows, line["hops"][0]["stated_rule"]["proposal"]) == ("proven", NET_ROWS, proposal)

    TransformVersion.objects.update(added_rule=None, corrected_at=None)
    queue_everything_again()
    settle()
    assert line["status"] == "proven"
    desk.decide(proposal, "revoke")
    queue_everything_again()
    settle()
    assert (line["status"], line["hops"][0]["stated_rule"]) == ("recorded", None)


def test_an_added_rule_holds_for_later_runs_of_its_version_and_no_other(bank, desk, people):
    filed(bank)
    desk.baseline()
    desk.decide(add_rule(people, KEPT)["id"])
    assert "revoke that first" in add_rule(people, CREDITS, expect=409)["detail"]
    assert (bank.all_findings(), code_run().replays.latest("pk").status) == ([], "proven")
    assert filed(bank, does=CREDITS, value="107.50")["status"] == "broken"
    assert filed(bank, version="v2")["status"] == "recorded"
    assert "kind &lt;&gt; &#x27;void&#x27;" in people.engineer.page(f"/runs/{code_run().pk}/rule")


def test_the_verifier_checks_where_an_added_rule_came_from(bank, desk, people, tmp_path):
    line = filed(bank)
    desk.decide(proposal := add_rule(people, KEPT)["id"])
    pack = Downloaded(people.auditor, f"/filings/{line.filing}", tmp_path)
    said = pack.verify("--prove")
    assert (said.endswith(ALL_PROVEN), f"Correction {proposal} added it" in said) == (True, True)
    assert "server's word" not in said
    assert f'<a href="#proposal-{proposal}">correction {proposal}</a>, approved by risk_officer' in pack.workpaper
    hop = ("trace", "tables", pack.table("kept")[0], "hop")
    desk.baseline()
    desk.sign(line)
    desk.decide(proposal, "revoke")
    assert f"The rule in correction {proposal} has been revoked since." in people.auditor.page(line.path)
    for changes, refusal in (
        ({(*hop, "sql"): f"{KEPT} AND id <> 'e9'"}, "not the one that was approved"),
        ({(*hop, "fingerprint"): "0" * 64}, "not the one that was approved"),
        ({(*hop, "rule"): {}}, "calls its SQL a stated rule"),
        ({(*hop, "rule", "proposal_id"): 99}, "unapproved"),
    ):
        assert refusal in pack.verify(content=pack.forged(pack.editing(LINE, changes)), expect=1)


def test_a_trial_shows_rows_to_those_who_may_see_them_and_keys_to_an_engineer(bank, people):
    filed(bank, source=bank.source(pii="account"))
    address = tried(people.engineer, KEPT.replace("<> 'void'", "<> 'debit'"))
    assert shown(people.engineer, address) == [
        ["stated rule", MASK, MASK, "e4"],
        ["code’s output, row 2", MASK, MASK, "e2"],
    ]
    rows = [["stated rule", "999.00", "void", "e4"], ["code’s output, row 2", "30.25", "debit", "e2"]]
    assert shown(people.preparer, address) == rows
    proposal = people.engineer.browser.post(address, {"reason": "It is the policy."}).url
    assert "disagrees with its stated rule" in (page := people.risk_officer.page(proposal))
    assert shown(people.risk_officer, re.search(r'href="([^"]+)">The trial', page)[1]) == rows
    assert Entry.objects.filter(kind="rule_tried").exists()


@pytest.mark.parametrize("kind", ["account", "CASE WHEN account = 'a' THEN 'x' ELSE 'y' END"])
def test_a_rule_cannot_unmask_personal_data(bank, desk, people, kind):
    does = "SELECT id, kind, amount, account AS holder FROM entries WHERE kind <> 'void'"
    filed(bank, does=does, source=bank.source(pii="account"))
    rule = f"SELECT id, {kind} AS kind, amount, '' AS holder FROM entries"
    desk.decide(proposal := add_rule(people, rule)["id"])
    User.objects.filter(username="preparer").update(is_cleared=True)
    run, replay = code_run(), code_run().replays.latest("pk").get_absolute_url()
    for address in (f"/runs/{run.pk}/rule?proposal={proposal}", replay):
        assert {(row[2], row[4]) for row in shown(people.preparer, address)} == {(MASK, MASK)}
    desk.decide(proposal, "revoke")
    assert {cell for row in shown(people.preparer, replay) for cell in row[1:]} == {MASK}


def test_a_trial_spells_out_no_amount_in_a_key_and_no_personal_data_in_its_choice_of_rows(bank, people):
    filed(bank, source=bank.source(pii="account"))
    made_up = "SELECT v.id, kind, amount FROM entries JOIN (VALUES ('30.25', 30.25)) v(id, n) ON n = amount"
    for rule in (made_up, f"{KEPT} UNION ALL {made_up}"):
        assert {row[3] for row in shown(people.engineer, tried(people.engineer, rule))} == {MASK}
    probe = KEPT.replace("kind,", "CASE WHEN account = 'a' THEN '' ELSE kind END AS kind,")
    page = people.engineer.browser.get(tried(people.engineer, probe)).text
    assert ("only for readers with a clearance" in page, "<tbody" in page) == (True, False)


def test_a_rule_that_cannot_be_compared_is_refused_with_the_cause(bank, people):
    filed(bank)
    assert "is not exactly one of the run's inputs" in add_rule(people, "SELECT * FROM other", expect=400)["detail"]
    body = {"run_id": bank.last_run, "sql": KEPT, "reason": "Why not."}
    assert "sends its own SQL" in people.engineer.api("POST", "/mends/rule", body, expect=409).json()["detail"]


def test_a_run_log_can_call_its_sql_a_rule(bank, people):
    log = version("kept", KEPT, run_id="logged", parameters={}, input_snapshot="a" * 64, output_snapshot="b" * 64)
    people.engineer.api("POST", "/run-logs", log | {"stated_rule": True})
    settle()
    assert code_run().version.states_rule
