"""An incident, from naming what was wrong to its last amendment's signature."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.actions.users import save_user
from lineage_app.core.work.models import Work
from lineage_app.findings.models import Finding
from lineage_app.graph.models import Run
from lineage_app.journal.models import Entry
from reviews.evidence.integrity.checks.incidents import check_incidents
from reviews.filings.models import Filing
from reviews.incidents.models import AmendmentDecision, Incident, Measurement, ReachedFiling
from tests.evidence.integrity.superuser import ALL_IS_WELL, drop_triggers, erase, misnamed, verdict
from tests.incidents.group import BAD_ROW, COLUMNS, JUNE, LOANS, SQL, loans
from tests.support import PASSWORD
from tests.support.bank import Line, settle

slow = pytest.mark.one_database


def blockers(group, filing):
    return group.desk.blockers(Line(group.bank, filing))


def corrected_sources(filing):
    return list(Finding.objects.filter(kind="source_corrected", checked_id=filing).values_list("state", flat=True))


def amend(group, filing, entity):
    """Returns the amendment, once the pipeline has run on the right amount and a risk officer has decided."""
    group.run(entity, first="90000.00")
    return group.decide(filing, True)["amendment"]


def test_it_closes_once_each_filing_is_decided_and_the_amendment_is_attested(group, people):
    group.desk.policy(material_amount="500000")
    group.open()
    east = group.filings[group.east]
    assert group.stages == {group.east: "undecided", group.parent: "undecided"}
    assert (east["largest"], east["materiality"]) == ("810000.00", "material")
    lines = group.bank.listed(f"{group.path}/lines")
    assert [(each["entity"], each["computed"], each["should_be"]) for each in lines] == [
        ("east", "900100.00", "90100.00"),
        ("parent", "900107.00", "90107.00"),
    ]
    assert people.risk_officer.page("/queue").count("Decide whether to amend") == 2
    assert "2 filings reached, 2 to decide on" in people.auditor.page("/")
    page = people.engineer.page(f"/filings/{group.east}")
    assert "L1 is overstated by $810,000.00" in page
    assert (f"{Incident.objects.get()} needs attention" in page, "No line needs attention" in page) == (True, False)
    assert "It awaits a decision whether to amend" in people.engineer.page(f"/filings/{group.east}/sign-off")
    assert "reached this filing" not in people.engineer.page(f"/filings/{group.west}")
    assert "overstated by $810,000.00" in people.engineer.page(f"/filings/{group.east}/lines/L1")
    assert "reached this line" not in people.engineer.page(f"/filings/{group.west}/lines/L1")
    assert "have reached 2 of these filings" in people.auditor.page("/board")

    # The pipeline has not run again, so the draft has the same error.
    amendment = group.decide(group.east, True)["amendment"]
    assert group.stages == {group.east: "amending", amendment: "to_correct", group.parent: "undecided"}
    assert "rests on the error in incident" in group.sign(amendment, "prepared", expect=409)["detail"]
    group.run("east", first="90000.00")
    group.change_draft(amendment, "refresh")
    assert (group.value(amendment), group.stages[amendment]) == ("90100.00", "unaffected")

    # Whoever decided can still review it.
    group.sign(amendment, "prepared", "reviewed")
    assert corrected_sources(group.parent) == ["open"]
    group.decide(group.parent, False)
    assert (corrected_sources(group.parent), group.state) == (["waived"], "open")
    group.sign(amendment, "attested")
    assert (group.state, group.stages[group.east], group.stages[group.parent]) == ("closed", "amended", "accepted")
    assert "decided not to amend" in people.auditor.page(f"/filings/{group.parent}/sign-off")
    page = people.auditor.page(f"/filings/{group.parent}")
    assert ("Not to be amended" in page, "No line needs attention" in page) == (True, True)
    assert verdict() == ALL_IS_WELL


@slow
def test_a_finding_that_comes_after_the_decision_is_settled_too(group):
    group.open()
    group.decide(group.parent, False)
    group.sign(amendment := amend(group, group.east, "east"))
    assert (group.value(amendment), group.state) == ("90100.00", "closed")
    assert corrected_sources(group.parent) == ["waived"]


@slow
def test_a_decision_does_not_settle_the_finding_of_another_error(group):
    group.open()
    group.decide(group.parent, False)
    group.run("east", first="50000.00")
    amendment = group.decide(group.east, True)["amendment"]
    assert group.stages[amendment] == "to_correct"
    group.decide(amendment, False)
    group.sign(amendment)
    assert corrected_sources(group.parent) == ["open"]


@slow
def test_a_finding_becomes_an_incident_whose_withdrawal_opens_it_again(group, people):
    group.run("east", first="90000.00")
    group.sign(group.draft("east"))
    finding = Finding.objects.get(kind="source_corrected")
    assert "Open an incident" in people.engineer.page(finding.get_absolute_url())
    group.path = people.engineer.browser.post(f"/incidents/new/finding/{finding.pk}").url
    settle()
    [again] = people.preparer.api("POST", f"/findings/{finding.pk}/incidents").json()["results"]
    assert (f"/incidents/{again['id']}", group.filings[group.parent]["largest"]) == (group.path, "810000.00")
    group.run("parent", JUNE)
    group.draft("parent", JUNE)  # which keeps the incident open
    group.decide(group.parent, False)
    assert corrected_sources(group.parent) == ["waived"]
    group.withdraw()
    assert (corrected_sources(group.parent), group.state) == (["open"], "withdrawn")


@slow
def test_only_a_second_person_decides_and_only_on_what_they_read(group, people):
    group.open(by=people.risk_officer)
    other, read = group.desk.second_officer, group.filings[group.east]["digest"]
    assert "You opened this" in group.decide(group.east, False, expect=403)["detail"]
    assert "Decide whether to amend" not in people.risk_officer.page("/queue")
    group.withdraw(expect=403)
    group.decide(group.east, False, by=people.preparer, expect=403)
    group.decide(group.east, False, by=other, password="guess", expect=403)
    group.decide(group.east, False, by=other, reason=" ", expect=400)
    group.desk.policy(material_amount="1000000")
    assert "have changed" in group.decide(group.east, False, by=other, digest=read, expect=409)["detail"]
    assert group.decide(group.east, False, by=other)["materiality"] == "immaterial"
    group.decide(group.east, True, by=other, expect=409)
    group.desk.policy(material_amount="1")
    assert [each["materiality"] for each in group.filings.values()] == ["immaterial", "material"]
    assert "already open" in group.open(expect=409)["detail"]
    group.withdraw(by=other)
    group.decide(group.parent, False, by=other, expect=409)
    assert "reached this filing" not in people.auditor.page(f"/filings/{group.parent}")
    assert check_incidents() == 2


@slow
def test_whoever_chose_the_openers_password_is_not_a_second_person(group, people):
    people.preparer.user.password_set_by = people.risk_officer.user
    save_user(people.preparer.user, "user_changed", actor=None)
    group.open()
    assert "chose the password" in group.decide(group.east, False, expect=403)["detail"]
    queues = (each.page("/queue") for each in (people.risk_officer, group.desk.second_officer))
    assert [page.count("Decide whether to amend") for page in queues] == [0, 2]


@slow
def test_an_amendment_that_exists_is_used_and_one_that_is_discarded_needs_a_new_decision(group):
    group.run("east", first="90000.00")
    draft = group.draft("east")
    group.open()
    group.decide(group.parent, False)
    assert group.decide(group.east, True)["amendment"] == draft
    group.change_draft(draft, "discard", reason="Started twice.")
    assert (group.stages[group.east], group.state) == ("amendment_discarded", "open")
    assert group.decide(group.east, True)["amendment"] > draft


@slow
def test_an_amendment_keeps_what_was_typed_and_takes_the_rest_from_the_latest_runs(group, people):
    cell = {"code": "L1", "title": "Loans", "dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}
    lines = [cell, {"code": "CFO", "title": "Who signs", "kind": "text"}]
    people.preparer.api("PUT", "/reports/form", {"title": "Form", "lines": lines})
    group.run("east", JUNE)
    group.change_draft(june := group.draft("east", JUNE), "values", values={"CFO": "The CFO"})
    group.sign(june)
    group.open()
    group.run("east", JUNE, "90000.00")
    amendment = Filing.objects.get(pk=group.decide(june, True)["amendment"])
    assert {line.code: str(line.value) for line in amendment.lines.all()} == {"L1": "90100", "CFO": "The CFO"}
    assert amendment.reason.endswith(": So judged.")


@slow
def test_a_draft_made_meanwhile_is_measured_and_an_acceptance_ends_with_its_figures(group):
    group.open()
    group.run("east", JUNE)
    june = group.draft("east", JUNE)
    assert (group.stages[june], len(blockers(group, june))) == ("undecided", 1)
    group.decide(june, False)
    group.change_draft(june, "refresh")
    assert (group.stages[june], blockers(group, june)) == ("accepted", [])
    group.run("east", JUNE, "950000.00")
    group.change_draft(june, "refresh")
    assert (group.stages[june], len(blockers(group, june))) == ("undecided", 1)
    assert group.decide(june, True)["stage"] == "to_correct"
    for filing in (group.east, group.parent):
        group.decide(filing, False)
    assert group.state == "open"
    group.change_draft(june, "discard", reason="Too early.")
    assert group.state == "closed"


@slow
def test_an_amendment_by_adjustment_needs_a_risk_officer_to_accept_that_it_rests_on_the_error(group):
    group.open()
    group.decide(group.parent, False)
    amendment = group.decide(group.east, True)["amendment"]
    group.desk.decide(group.desk.adjust(Line(group.bank, amendment), "-810000.00"))
    assert [each["filed"] for each in group.bank.listed(f"{group.path}/lines")][1] == "90100.00"
    group.sign(amendment, "prepared", expect=409)
    group.decide(amendment, False)
    group.sign(amendment)
    assert group.state == "closed"


@slow
def test_keys_that_match_no_row_are_listed_and_such_an_incident_stays_open(group, people):
    group.open(rows=BAD_ROW | {"keys": [["ln-9"]]})
    assert (group.state, group.stages) == ("open", {})
    assert "1 of 1 key matches no row" in people.engineer.page(group.path)
    assert people.auditor.get(f"{group.path}/rows")["keys"] == [{"number": 1, "values": ["ln-9"], "is_matched": False}]


@slow
def test_a_run_and_a_version_are_named_on_their_pages(group, people):
    bad = Run.objects.get(parameters__entity="east")
    group.desk.policy(material_amount="1000000")
    group.open(by=people.engineer, run={"run_id": bad.run_id})
    found = group.filings[group.east]
    assert (list(group.filings), found["largest"], found["materiality"]) == ([group.east], None, "not_judged")
    assert "No run that puts it right" in people.auditor.page(group.path)

    right = Run.objects.get(run_id=group.run("east", first="90000.00"))
    change = group.desk.propose("report", f"{SQL} AND amount < 1000", "v2")
    for page, address, typed, largest in [
        (bad, f"run/{bad.pk}", {"corrected_run_pk": right.pk}, {group.east: "810000.00"}),
        (
            bad.job,
            f"version/{bad.version_id}",
            {"change_pk": change},
            dict.fromkeys([group.east, group.parent], "900000.00"),
        ),
    ]:
        assert f"/incidents/new/{address}" in people.engineer.page(page.get_absolute_url())
        group.path = people.engineer.browser.post(f"/incidents/new/{address}", {"reason": "Wrong.", **typed}).url
        settle()
        assert {pk: each["largest"] for pk, each in group.filings.items() if each["largest"]} == largest
        assert "Put right by" in people.auditor.page(group.path)


@slow
def test_the_correction_can_be_named_later_which_ends_the_decisions_made_without_figures(group, people):
    bad = Run.objects.get(parameters__entity="east")
    group.open(version={"job": {"namespace": "jobs", "name": "make_report"}, "fingerprint": bad.version.fingerprint})
    group.decide(group.east, False)
    assert "Name what puts it right" in people.engineer.page(group.path)
    body, address = (
        {"change": group.desk.propose("report", f"{SQL} AND amount < 1000", "v2")},
        f"{group.path}/correction",
    )
    assert "someone else" in people.risk_officer.api("POST", address, body, expect=409).json()["detail"]
    people.engineer.api("POST", address, {}, expect=400)
    people.engineer.api("POST", address, {"change": 999}, expect=400)
    people.engineer.api("POST", address, body, expect=200)
    people.engineer.api("POST", address, body, expect=409)
    settle()
    assert group.stages == {group.east: "undecided", group.parent: "undecided", group.west: "unaffected"}
    assert (group.filings[group.east]["largest"], check_incidents()) == ("900000.00", 2)


@slow
def test_bad_input_names_its_cause_and_opens_nothing(group):
    for fault, words in [
        ({"rows": {"dataset": LOANS}}, "Name the rows"),
        ({"rows": BAD_ROW | {"dataset": LOANS | {"name": "none"}}}, "No event has named"),
        ({"rows": BAD_ROW | {"keys": [["a", "b"]]}}, "has 2 values"),
        ({"rows": {"dataset": LOANS, "where": "amount >"}}, "where"),
        ({"rows": BAD_ROW, "run": {"run_id": group.bank.last_run}}, "Give one of"),
        ({"run": {"run_id": "none"}}, "No event has named the run"),
        ({"version": {"job": LOANS, "fingerprint": "0"}}, "No event has named the job"),
    ]:
        assert words in group.open(expect=400, **fault)["detail"]
    assert not Incident.objects.exists()


@slow
def test_keys_are_shown_and_masked_as_rows_are_and_stay_out_of_the_journal(group, people, settings):
    settings.TIEOUT_WEBHOOK_URL = "http://127.0.0.1:9/never-called"
    body = {"reason": "Wrong.", "rows": BAD_ROW | {"where": "amount > 7654"}}
    people.engineer.api("POST", "/incidents", body, expect=403)
    path = f"/incidents/{people.preparer.api('POST', '/incidents', body).json()['id']}"
    [notice] = Work.objects.filter(kind="notifications.webhook")
    notice.delete()
    settings.TIEOUT_WEBHOOK_URL = ""
    settle()
    entries = Entry.objects.filter(kind__startswith="incident_")
    told = [people.engineer.page(path), json.dumps(notice.detail), *(each.payload.content.decode() for each in entries)]
    assert (notice.detail["event"], len(told) > 4) == ("incident_opened", True)
    assert not [text for text in told if "ln-1" in text or "> 7654" in text or "90000.00" in text]
    assert "ln-1" in people.auditor.page(f"{path}/rows")

    dataset = Incident.objects.get().about
    for column in ("id", "amount"):
        assert people.engineer.browser.post(dataset, {"key": "pii", "subject": column}).status_code == 302
    settle()
    shown = people.auditor.get(f"{path}/rows")
    assert [shown["keys"][0]["values"], shown["where"], shown["values"]] == [["Masked"], "Masked", {"amount": "Masked"}]
    assert "Nothing matches" in people.auditor.page(f"{path}/rows", **{"keys-filter": "ln-1"})
    people.auditor.api("POST", f"{path}/rows", expect=403)
    assert "personal data" in group.open(rows={"dataset": LOANS, "keys": [["ln-2"]]}, expect=403)["detail"]
    people.auditor.user.is_cleared = True
    save_user(people.auditor.user, "user_changed", actor=None)
    assert "ln-1" in people.auditor.browser.post(f"{path}/rows").text
    assert Entry.objects.last().kind == "incident_unmasked"


@slow
def test_a_limited_auditor_sees_only_what_it_did_to_their_own_filings(group, people):
    group.open()
    group.decide(group.east, False)
    east, west = (people.add(f"auditor_{n}", "auditor") for n in range(2))
    for person, entity in ((east, "east"), (west, "west")):
        limit_access(person.user.pk, entities=[entity], actor=people.admin.user)
    own = Entry.objects.filter(kind__startswith="incident_", subjects__record=f"filing:{group.east}")
    pages = ["/", "/incidents", group.path, f"{group.path}/lines", f"{group.path}/filings/{group.east}"]
    pages += [f"/history/filing/{group.east}", *(f"/journal/{each.pk}" for each in own)]
    seen = "".join(map(east.page, pages))
    seen += "".join(json.dumps(east.get(group.path + each)) for each in ("", "/filings", "/lines"))
    assert "900,100.00" in seen
    assert not [each for each in ("parent", "900,107", "900107", "one zero", "ln-1", "2 filings") if each in seen]
    opened = Entry.objects.get(kind="incident_opened")
    closed = [f"{group.path}/rows", f"{group.path}/filings/{group.parent}", f"/journal/{opened.pk}"]
    closed.append(group.path.replace("/incidents", "/history/incident"))
    assert [east.browser.get(each).status_code for each in closed] == [403, 404, 404, 403]
    assert (west.get("/incidents")["results"], west.browser.get(group.path).status_code) == ([], 404)


@slow
def test_the_pages_take_keys_from_a_file_and_a_decision(group, people):
    address = f"/incidents/new/dataset/{Run.objects.first().inputs.get().dataset_id}"
    typed = {"reason": "Wrong.", "values": "amount = $90,000.00"}
    refused = people.preparer.browser.post(address, typed | {"file": SimpleUploadedFile("k.csv", b"a,b\n1,2\n")})
    assert "name these in a header" in refused.text
    file = SimpleUploadedFile("keys.csv", b"Branch;ID\nEast;ln-1\n;Total\n")
    group.path = people.preparer.browser.post(address, typed | {"file": file}).url
    assert "Looking for the filings" in people.preparer.page(group.path)
    settle()
    assert "1 of 2 keys" in people.preparer.page(group.path)
    decision = {"amend": "no", "reason": "Small.", "password": PASSWORD, "digest": group.filings[group.east]["digest"]}
    assert people.risk_officer.browser.post(f"{group.path}/filings/{group.east}", decision).url == group.path
    exported = people.auditor.page(group.path, **{"filings-export": "csv"})
    assert "810000.00,Not judged,Not to be amended,USD,,The policy has no rule.,risk_officer,Small." in exported


@slow
def test_the_page_takes_a_corrected_snapshot_and_refuses_another_file(group, people):
    read = Run.objects.first().inputs.get()

    def upload(content):
        typed = {"reason": "Wrong.", "wrong": read.version, "corrected_file": SimpleUploadedFile("loans", content)}
        return people.preparer.browser.post(f"/incidents/new/dataset/{read.dataset_id}", typed)

    wrong, right = (group.bank.source("loans", COLUMNS, loans(each)).path.read_bytes() for each in ("900000", "90000"))
    assert "is the same file as the wrong one" in upload(wrong).text
    assert "Its header lacks" in upload(b"a,b\n1,2\n").text
    assert not Incident.objects.exists()
    group.path = upload(right).url
    settle()
    assert group.filings[group.east]["largest"] == "810000.00"


@slow
def test_a_filter_that_finds_nothing_is_not_passed_over(group, people):
    group.open(rows={"dataset": LOANS, "where": "entity = 'East'"})
    assert "it may match no row" in people.auditor.page(group.path)


@slow
def test_verification_names_what_was_altered(group):
    group.open(rows=BAD_ROW | {"keys": [["ln-1"], ["ln-9"]]})
    group.decide(group.east, False)
    drop_triggers()
    incidents, of_the_parent = Incident.objects.all(), {"filing": group.parent}
    cases = [
        (lambda: incidents.update(state="closed"), "“state”"),
        (lambda: incidents.update(unmatched_keys=[]), "“unmatched digest”"),
        (lambda: incidents.update(fault_json={"kind": "run", "run_pk": 1}), "“fault digest”"),
        (lambda: incidents.update(opened_by=group.people.engineer.user), "“opened by”"),
        (lambda: Measurement.objects.update(lines_misstated=0), "“lines misstated”"),
        (lambda: Measurement.objects.update(figures_json="{}"), "“figures”"),
        (lambda: ReachedFiling.objects.filter(**of_the_parent).update(measurement=None), "its last measurement"),
        (lambda: AmendmentDecision.objects.update(amend=True), "“amend”"),
        (lambda: erase(AmendmentDecision.objects.all()), "has been deleted"),
    ]
    assert misnamed(cases) == []
