from importlib import import_module

import pytest
from django.apps import apps

from lineage_app.accounts.actions.users import update_user
from lineage_app.accounts.models import User
from lineage_app.catalog.accounts import Accounts
from lineage_app.core.work.models import Work
from lineage_app.findings.models import Finding
from reviews.evidence.integrity.checks.editable_rows import check_editable_rows
from tests.findings.notifications.test_notifications import inbox  # noqa: F401
from tests.support.bank import settle
from tests.support.closing import Close
from tests.support.events import dataset, described, event


def give(people, noun, name, *owners, **more):
    namespace = "jobs" if noun == "job" else "warehouse"
    people.engineer.api("POST", f"/catalog/{noun}", {"namespace": namespace, "name": name, "owners": owners, **more})
    settle()


def routes(bank, kind):
    found = (each for each in bank.listed("/findings?state=open") if each["kind"] == kind)
    return {(each["owner"], each["stated_owner"]) for each in found}


def run_without_start(bank, *owners):
    output = described(dataset("loans", tags={"regulatory_scope": True}), *owners)
    bank.send(event("COMPLETE", "load", "r1", "2026-10-01T12:00:00Z", outputs=[output]))


def test_owners_name_an_account_only_beyond_doubt(people):
    for name, role in (("a", "engineer"), ("b", "preparer"), ("c", "auditor"), ("gone", "engineer")):
        people.add(name, role)
    User.objects.filter(username__in=["a", "b"]).update(email="shared@example.com")
    User.objects.filter(username="gone").update(is_active=False)
    cases = {
        **dict.fromkeys(["user:A", "a", "@a", "team:b a", "a user:a user:c"], "a"),
        **dict.fromkeys(["team:a", "application:a", "a b", "shared@example.com", "c", "gone", ""]),
    }
    accounts = Accounts()
    assert {text: (user := accounts.only_one_of(text.split())) and user.username for text in cases} == cases


def test_a_runs_finding_follows_its_owner_until_a_risk_officer_assigns_it(bank, people, inbox):  # noqa: F811
    User.objects.filter(pk=people.preparer.user.pk).update(email="desk@example.com")
    run_without_start(bank, "team:credit")
    assert routes(bank, "start_missing") == {(None, "team:credit")}
    finding = Finding.objects.get(kind="start_missing")
    assert "team:credit" in people.risk_officer.page(finding.get_absolute_url())

    give(people, "job", "load", "Desk@example.com")
    assert routes(bank, "start_missing") == {("preparer", "Desk@example.com")}
    assert f"Correct finding {finding.pk}" in people.preparer.page("/queue")
    assert ([each["To"] for each in inbox], Work.objects.count()) == (["desk@example.com"], 0)
    check_editable_rows()

    people.risk_officer.api("PUT", f"/findings/{finding.pk}/assignment", {"owner": None, "due_on": "2099-01-01"})
    give(people, "job", "load", "user:engineer")
    assert routes(bank, "start_missing") == {(None, "Desk@example.com")}
    assert routes(bank, "unapproved_version") == {("engineer", "user:engineer")}

    Finding.objects.update(is_assigned=False)
    import_module("lineage_app.findings.migrations.0006_owners").mark_assigned(apps, None)
    assert list(Finding.objects.filter(is_assigned=True)) == [finding]


@pytest.mark.slow
def test_a_finding_comes_to_a_new_account_and_leaves_a_closed_one(bank, people):
    run_without_start(bank, "user:steward")
    steward = people.add("steward", "engineer").user
    settle()
    assert routes(bank, "start_missing") == {("steward", "user:steward")}
    update_user(steward.pk, roles=["engineer"], full_name="", is_active=False, actor=people.admin.user)
    settle()
    assert routes(bank, "start_missing") == {(None, "user:steward")}


@pytest.mark.slow
def test_a_lines_finding_goes_to_its_columns_owner_or_its_preparer_or_its_datasets_owner(bank, people):
    close = Close(bank).ready()
    give(people, "dataset", "figures", "user:engineer")
    close.start(values={"all": "5"})
    subject = Finding.objects.filter(kind="unexplained_amount", address__endswith="/all")
    assert subject.get().owner.username == "engineer"
    assigned = {"schedules": ["RC"], "preparer": "preparer", "reviewer": people.risk_officer.user.username}
    people.preparer.api("POST", "/reports/form/assignments", assigned)
    settle()
    assert subject.get().owner.username == "preparer"
    give(people, "dataset", "figures", "risk_officer", column="total")
    assert subject.get().owner.username == "risk_officer"


@pytest.mark.slow
def test_a_failed_test_and_a_break_go_to_the_owner_of_the_data(bank, people):
    entries, other = bank.source(), bank.source("other", rows=[("z", "a", "credit", 1)])
    failed = {"dataQualityAssertions": {"assertions": [{"assertion": "unique", "column": "id", "success": False}]}}
    tested = described(entries.mention(), "user:preparer")
    bank.send({"dataset": tested | {"facets": tested["facets"] | failed}})
    bank.sql("report", "SELECT sum(amount) AS value FROM entries", entries)
    give(people, "dataset", "report", "user:engineer")
    bank.file("1136.75")
    bank.reconcile(entries.snapshot, other.snapshot)
    assert routes(bank, "quality_failed") == routes(bank, "reconciliation_break") == {("preparer", "user:preparer")}
