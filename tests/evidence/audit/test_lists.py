"""What an audit pack's workbook lists."""

import csv
import io
from datetime import date

import openpyxl
import pytest
from django.forms import model_to_dict
from django.utils import timezone

from lineage_app.accounts.actions import confirmations, tokens, users
from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.models import AccessRequest, Token
from lineage_app.accounts.provider_settings import read_provider
from lineage_app.accounts.sso.identities import admit
from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Dataset
from lineage_app.journal import actions as journal
from reviews.proposals.actions.proposals import propose
from reviews.proposals.models import Policy, Proposal, ProposalKind, State
from tests.accounts.test_sso import VARIABLES
from tests.incidents.group import Group
from tests.support import PASSWORD
from tests.support.bank import settle
from tests.support.desk import TOTAL, named
from tests.support.sharing import shared
from tieout_client import audit
from tieout_client.audit.configuration import DEFAULT_POLICY
from tieout_engine.tags import TagKey

OTHER = "SELECT max(amount) AS value FROM entries"
SECOND_QUARTER = {"first": "2030-04-01", "last": "2030-06-30"}


def test_the_client_knows_the_default_policy():
    assert model_to_dict(Policy(), exclude=["id"]) == DEFAULT_POLICY


def test_a_repointed_line_and_a_change_of_policy_are_listed_whether_or_not_they_needed_approval(desk, people, audit_of):
    line = shared(desk.ready_line)
    desk.bank.define(column="draft")
    desk.bank.define()
    settle()
    desk.sign(line)
    lines = [{"code": "L1", "title": "Deposits", "dataset": named("report")[0], "column": "other"}]
    people.preparer.api("PUT", "/reports/form", {"title": "Form", "lines": lines, "reason": "Moved."}, expect=202)
    desk.decide(repointing := Proposal.objects.latest("pk").pk)
    desk.policy(threshold="100")
    desk.policy(threshold="500")
    desk.policy(threshold="500", days_to_file=20)
    loosening = f"Policy {Proposal.objects.latest('pk').pk}"

    pack = audit_of()
    assert pack.rows("Reports", "What", "Before", "After", "Approval", "Changed by", "Approved by") == [
        ("New report", None, "1 line", "None needed", "preparer", None),
        ("Line L1", "column: value", "column: draft", "None needed", "preparer", None),
        ("Line L1", "column: draft", "column: value", "None needed", "preparer", None),
        ("Line L1", "column: value", "column: other", f"Redefinition {repointing}", "preparer", "risk_officer"),
    ]
    assert pack.rows("Policy", "What", "Before", "After", "Approval", "Changed by") == [
        ("Threshold", "none", "100", "None needed", "admin"),
        ("Threshold", "100", "500", loosening, "admin"),
        ("Days to file", "30", "20", "None needed", "admin"),
    ]
    assert pack.rows("Proposals", "Kind", "State") == [(k, "Approved") for k in ("Baseline", "Redefinition", "Policy")]
    exported = people.engineer.api("GET", "/audit/changes.csv?first=2020-01-01&last=2099-01-01").getvalue().decode()
    assert [row["Proposal"] for row in csv.DictReader(io.StringIO(exported))] == pack.rows("Proposals", "Proposal")
    assert exported.startswith("Proposal,Job,Version,Fingerprint,Proposed by,Author,Proposed,Effect,Approved by,State,")


@pytest.mark.slow
def test_each_proposal_has_the_state_and_approvers_that_the_product_gave_it(desk, people, audit_of):
    desk.run("staged", "SELECT * FROM raw", ["raw"])
    body = {"dataset": named("raw")[0], "reason": "It is the ledger."}
    people.engineer.api("POST", "/mends/system-of-record", body)
    tag_dataset(Dataset.objects.get(name="raw"), TagKey.PII, "id", actor=people.engineer.user)
    desk.in_scope()
    desk.policy(threshold="0")
    edited = desk.propose("report", TOTAL)
    desk.decide(edited)
    version = {"job": {"namespace": "jobs", "name": "make_report"}, "transform_version": "v2", "reason": "Better."}
    people.engineer.api("PUT", f"/changes/{edited}", version | {"sql": TOTAL})
    settle()
    for officer in (people.risk_officer, desk.second_officer):
        desk.decide(edited, by=officer, digest=desk.change(edited)["digest"], effective_until="2098-01-01")
    desk.decide(edited, "revoke", effective_until="2097-01-01")
    desk.decide(desk.propose("report", OTHER), "reject", comment="No.")
    desk.decide(desk.propose("report", OTHER))

    pack, stored = audit_of(), Proposal.objects.order_by("pk")
    assert [each.state for each in stored] == ["done", "revoked", "rejected", "validated"]
    assert pack.rows("Proposals", "Proposal", "State", "Approved by", "Effective until") == [
        (str(each), each.get_state_display(), each.approved_by or None, each.effective_until and "2097-01-01")
        for each in stored
    ]
    assert pack.rows("Proposals", "Approvers needed") == [0, 2, 2, 2]
    assert pack.rows("Decisions", "What", "Who", Proposal=f"Change {edited}", **{"Comment or reason": "Read it."}) == [
        ("Approved (void)", "risk_officer"),
        ("Approved", "risk_officer"),
        ("Approved", "second_officer"),
        ("Revoked", "risk_officer"),
    ]
    assert any("key: pii" in each for each in pack.rows("Other changes", "Details", What="Tag set", Who="engineer"))


def test_a_proposal_of_every_kind_is_listed_and_so_is_what_is_only_named_like_one(people, audit_of):
    for kind in ProposalKind:
        propose(kind, None, title=kind.value, reason="Why not.", about="", state=State.DONE, actor=people.preparer.user)
    for kind in ("glossary_edited", "access_review_held"):
        journal.record(kind, {"id": 1, "note": kind}, actor=None)
    pack = audit_of()
    assert pack.rows("Proposals", "Title") == ProposalKind.values
    assert pack.rows("Other changes", "What") == ["Glossary edited", "Access review held"]


@pytest.mark.slow
def test_a_run_is_listed_if_it_had_no_approval_when_it_ran(desk, audit_of):
    desk.in_scope()
    first = desk.bank.last_run
    desk.approved("report", TOTAL)
    late = desk.run()  # it ran before the approval and arrives after it, so it never has a finding
    desk.bank.clock = timezone.now()
    in_time, never = desk.run(), desk.run(sql=OTHER)
    assert audit_of().rows("Unapproved runs", "Run", "State", "Ratified by") == [
        (first, "Ratified", "risk_officer"),
        (late, "Ratified", "risk_officer"),
        (never, "Unapproved", None),
    ]
    desk.decide(Proposal.objects.get().pk, "revoke")
    pack = audit_of()
    assert pack.rows("Unapproved runs", "Run", State="Unapproved") == [first, late, in_time, never]
    assert pack.rows("Journal", "In these days", **{"Kind of entry": "run_unapproved"}) == [7]


@pytest.mark.slow
def test_what_began_before_the_range_is_listed_if_it_lasted_into_it(desk, people, audit_of, go_to):
    go_to("2030-01-10")
    desk.bank.define()
    for label in ("closed before", "waived", "closed within", "closed after"):
        desk.run(sql=f"SELECT sum(amount) AS value FROM entries WHERE id <> '{label}'")
    _, waived, within, after = sorted(desk.open_findings("unapproved_version"), key=lambda each: each["id"])

    def fix(label):
        return desk.propose("report", f"SELECT sum(amount) AS value FROM entries WHERE id <> '{label}'")

    desk.decide(fix("closed before"))
    desk.decide(waiver := desk.propose_waiver(waived))
    waiting = fix("closed after")
    go_to("2030-04-10")
    desk.decide(acted_on := fix("closed within"))
    go_to("2030-07-05")
    desk.decide(waiting)
    desk.decide(waiver, "revoke")
    desk.run(sql=OTHER)

    pack = audit_of(**SECOND_QUARTER)
    assert pack.rows("Findings", "Finding", "State on the last day", "Age in days", Kind="Unapproved version") == [
        (waived["id"], "Waived", 171),
        (within["id"], "Closed", 90),
        (after["id"], "Open", 171),
    ]
    [(name, since, until, why)] = pack.rows("Waivers", "Approval", "From", "Until", "Why it ended")
    assert (name, since[:10], until[:10], why) == (f"Waiver {waiver}", "2030-01-10", "2030-07-05", "Its approval ended")
    assert pack.rows("Proposals", "Proposal", "State on the last day", "State") == [
        (f"Change {waiting}", "Awaiting a decision", "Approved"),
        (f"Change {acted_on}", "Approved", "Approved"),
    ]
    assert "The last day was not over" not in pack.verify()


@pytest.mark.one_database
def test_an_incident_is_listed_with_its_decisions_and_the_finding_that_they_waived(bank, audit_of):
    group = shared(Group(bank).filed)
    group.open()
    group.decide(group.parent, False)
    group.run("east", first="90000.00")
    amendment = group.decide(group.east, True)["amendment"]
    assert audit_of().rows("Incidents", "State", "Filings reached") == [("Open", len(group.filings))]
    group.sign(amendment)

    pack = audit_of()
    [(number, state)] = pack.rows("Incidents", "Incident", "State", **{"Opened by": "preparer"})
    assert state == "Closed"
    assert pack.rows("Incident history", "Entity", "Decision", "Largest", "Who", What="Incident decided") == [
        ("parent", "Do not amend", 810000, "risk_officer"),
        ("east", "Amend", 810000, "risk_officer"),
    ]
    assert pack.rows("Waivers", "Approval", "Approved by") == [(f"Incident {number}", "risk_officer")]
    assert b"ln-1" not in b"".join(pack.members.values())
    assert audit_of(first="2098-01-01").rows("Incidents", "State") == []


@pytest.mark.slow
def test_roles_and_tokens_are_listed_for_as_long_as_they_were_held(people, audit_of, go_to, settings):
    go_to("2030-01-10")
    admin, officer = people.admin.user, people.risk_officer.user
    leaver, mover = people.add("leaver", "engineer"), people.add("mover", "engineer")
    visitor = people.add("visitor", "auditor")
    users.update_user(leaver.user.pk, roles=["engineer"], full_name="", is_active=False, actor=admin)
    secrets = [
        tokens.add_token(mover.user, label=label, days=days, namespaces=["jobs"], actor=mover.user)
        for label, days in (("expired before", 10), ("expired within", 100))
    ]
    go_to("2030-05-01")
    limit_access(visitor.user.pk, entities=["north"], last_day=date(2030, 5, 31), actor=admin)
    users.update_user(mover.user.pk, roles=["preparer"], full_name="", is_active=True, actor=admin)
    confirmations.confirm(AccessRequest.objects.get(), password=PASSWORD, actor=officer)
    settings.TIEOUT_OIDC = read_provider(VARIABLES)
    admit({"sub": "s-1", "preferred_username": "staff", "groups": ["finance"], "iat": 1})
    go_to("2030-07-05")

    pack = audit_of(**SECOND_QUARTER)

    def held(sheet, user, *headings):
        rows = pack.rows(sheet, "From", "Until", *headings, User=user)
        return [(since[:10], until and until[:10], *rest) for since, until, *rest in rows]

    assert set(pack.rows("Roles", "User")) == {"admin", "risk_officer", "mover", "visitor", "staff"}
    assert held("Roles", "mover", "Role", "Given by", "Confirmed by", "Ended by") == [
        ("2030-01-10", "2030-05-01", "Engineer", "(command line)", None, "admin"),
        ("2030-05-01", None, "Preparer", "admin", "risk_officer", None),
    ]
    assert held("Roles", "visitor", "Limited to entities", "Ended by") == [
        ("2030-01-10", "2030-05-01", None, "admin"),
        ("2030-05-01", "2030-05-31", "north", "(expiry)"),
    ]
    assert held("Roles", "staff", "Given by", "Single sign-on") == [
        ("2030-05-01", None, "(identity provider)", "https://provider.invalid")
    ]
    assert held("Tokens", "leaver") == []
    assert held("Tokens", "mover", "Label", "Limited to namespaces", "Given by") == [
        ("2030-01-10", "2030-05-01", None, None, "(command line)"),
        ("2030-01-10", "2030-04-20", "expired within", "jobs", "mover"),
    ]
    assert "Access confirmed" in pack.rows("Changes of access", "What", User="mover")
    everything = b"".join(pack.members.values()) + str(pack.sheets).encode()
    hashes = [*Token.objects.values_list("secret_sha256", flat=True), mover.user.password]
    assert [each for each in (*secrets, mover.token, PASSWORD, *hashes) if each.encode() in everything] == []


@pytest.mark.slow
@pytest.mark.parametrize("text", ['=HYPERLINK("x")', "007", "</t></is></c>&_x0041_", "😀" * 20_000], ids=range(4))
def test_what_people_wrote_stays_text(people, audit_of, text):
    propose(ProposalKind.POLICY, None, title=text, reason="Why not.", about="", actor=people.admin.user)
    sheet = openpyxl.load_workbook(io.BytesIO(audit_of().members[audit.WORKBOOK]))["Proposals"]
    assert (sheet["C1"].value, sheet["C2"].data_type) == ("Title", "s")
    assert openpyxl.utils.escape.unescape(sheet["C2"].value)[:16_000] == text[:16_000]
