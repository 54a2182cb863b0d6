"""What test_forms.py cannot work out by itself: values that a form accepts, and the state in which a page shows it."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

import pyotp
import pytest
from django.urls import resolve, reverse
from django.utils import timezone

from lineage_app.accounts.actions import authenticators, confirmations
from lineage_app.accounts.models import AccessRequest, Lockout, User
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.models import Work
from lineage_app.findings.models import Finding
from lineage_app.findings.notifications.actions import SEND_EMAIL
from lineage_app.graph.models import Dataset, Run, RunInput
from lineage_app.ingest.models import Intake
from lineage_app.proofs.items.models import Pipeline
from lineage_app.snapshots.models import Miss
from reviews.filings.actions.report_parts import change_edits
from reviews.filings.definitions import Edit, EditKind
from reviews.filings.models import Filing, Progress, Report
from reviews.proposals.models import Proposal, ProposalKind
from tests.evidence.retention.conftest import Archive
from tests.incidents.group import Group
from tests.support import PASSWORD
from tests.support.bank import Bank, Line, settle
from tests.support.closing import Close
from tests.support.desk import Desk
from tests.support.events import dataset
from tests.support.forms import Tab, form_in, offered_code
from tests.workbooks.books import net_workbook

NEW_PASSWORD = "a password of my own"
FILED = ("filed.csv", b"Code,Value\nL1,77.25\n")
LINES = ("lines.csv", b"Code,Caption,Namespace,Dataset,Column,Row\nL1,Cash,warehouse,report,value,\n")


class Place(NamedTuple):
    """Where someone finds a form. In what they type, {} stands for a word that differs between two senders."""

    user: User | None
    page: str
    action: str | None = None
    typed: dict | Callable = {}
    # False where the form starts from something that it does not change.
    edits: bool = True
    before: Callable | None = None

    def open(self):
        tab = Tab(self.user)
        if self.before:
            self.before(tab)
        return tab.form(self.page, self.action)


class Stage(NamedTuple):
    desk: Desk
    address_of: dict[str, str]
    name: str

    @property
    def line(self):
        return Line(self.desk.bank, Filing.objects.earliest("pk").pk)

    def place(self, who, page=None, **options):
        """The form is that of this route. `who` is a role or a username, and `page` another route or an address."""
        address = self.address_of[self.name]
        user = User.objects.get(username=who) if who else None
        return Place(user, self.address_of.get(page, page) or address, address.partition("?")[0], **options)


def confirmed(**typed):
    """For a form that is sent once for a preview, and again with that preview's digest."""
    return lambda form: typed | {"confirm": re.search(r'name="confirm" value="(\w+)"', form.post(typed).text)[1]}


def two_snapshots(form):
    entries = RunInput.objects.filter(dataset__name="entries").first().snapshot
    return {"left": entries, "right": RunInput.objects.filter(dataset__name="staged").first().snapshot, "key": "id"}


def previewed_workbook(form):
    typed = {"file": ("net.xlsx", net_workbook()), "entity": "bank", "period": "2026-09-30"}
    choices = form_in(form.post(typed), form.tab, form.path).values
    return typed | {name: choices[name] for name in choices.keys() - form.values.keys()} | {"confirm": "yes"}


TYPED = {
    **{f"describe-{noun}": {"definition": "{}"} for noun in ("dataset", "job", "column")},
    "assign-finding": {"due_on": "2031-01-31"},
    "authenticator": lambda form: {"code": offered_code(form.tab)},
    "dataset": {"key": "pii", "subject": "account"},
    "entities": {"code": "{}"},
    "entity": {"name": "{}"},
    "new-parent": lambda form: {"parent": "holding"},
    "edit-values": {"values.L1": "1"},
    "define-edit": {"id": "{}", "formula": "cc:L1 > 0"},
    "edit-report": {"title": "{}", "form-0-title": "{}"},
    "limit-access": {"entities": "{}"},
    "match-filing": {"file": FILED, "unit": "dollars"},
    "correction-join": {"other": "tagged"},
    "correction-manual-hop": {"inputs": "tagged", "done_at": "2026-10-01T09:00"},
    "new-adjustment": {"amount": "100"},
    "new-filing": {"entity": "{}"},
    "new-reconciliation": two_snapshots,
    "new-report": {f"form-0-{name}": "report" for name in ("code", "title", "dataset", "column")},
    "edit-ledger-mapping": {"rows": "Line,Accounts\nL1,2000", "reason": "{}"},
    "new-trial-balance": {"entity": "{}", "period": "2026-06-30", "file": ("tb.csv", b"Account,Balance\n2000,1\n")},
    "new-tie": {"balance": "77.25"},
    "password": {"new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD},
    "people": {"roles": ["auditor"]},
    "person": {"full_name": "{}"},
    "pointers": {"address": "s3://exports/{}"},
    "policy": {"days_to_decide": "2"},
    "retention": {"years": "12"},
    "samples": {"size": "2"},
    "thresholds": {"percent": "10"},
    "upload-edits": {"file": ("edits.csv", b"Id,Kind,Formula\nV1,validity,cc:L1 > 0\n")},
    "upload-filing": confirmed(file=FILED, unit="dollars", period="2026-06-30", entity="bank"),
    "upload-workbook": previewed_workbook,
    "upload-report": confirmed(file=LINES, title="Other", slug="other"),
}


def activate(stage):
    code = confirmations.confirm(
        AccessRequest.objects.first(), password=PASSWORD, actor=stage.desk.people.risk_officer.user
    )
    typed = {"username": "newcomer", "code": code, "new_password": NEW_PASSWORD, "again": NEW_PASSWORD}
    return stage.place(None, typed=typed)


def sign_in_code(stage):
    secret, user = pyotp.random_base32(), stage.desk.people.auditor.user
    [code, *_] = authenticators.enrol(secret, code=pyotp.TOTP(secret).now(), password=PASSWORD, actor=user)

    def give_the_password(tab):
        tab.form("/sign-in").send(username=user.username, password=PASSWORD)

    return stage.place(None, typed={"code": code}, before=give_the_password)


def failed_edit(stage):
    preparer, report = stage.desk.people.preparer, Report.objects.get(slug="form")
    change_edits(report, put=[Edit("Q1", EditKind.QUALITY, "cc:L1 < 0")], actor=preparer.user)
    body = {"entity": "another", "period": "2026-09-30", "rounding": "1", "values": {"L1": "1"}}
    address = f"/filings/{preparer.api('POST', '/reports/form/filings', body).json()['id']}/edits"
    settle()
    return Place(preparer.user, f"{address}?edit=Q1", address, {"text": "{}"}, edits=False)


def add_source(stage):
    (folder := stage.desk.bank.folder / "events").mkdir()
    return stage.place("admin", "backfills", typed={"address": str(folder)})


def unlock(stage):
    Lockout(user=User.objects.get(username="owner"), locked_until=timezone.now() + timedelta(hours=1)).save()
    return stage.place("admin", "person")


def movement_comments(stage):
    stage.desk.bank.file("1", period="2026-06-30")
    return stage.place("preparer")


def new_baseline(stage):
    stage.desk.decide(Proposal.objects.get(kind=ProposalKind.BASELINE).pk, "reject")
    return stage.place("engineer")


def sign_off(stage):
    for proposal in Proposal.objects.all():
        if proposal.is_open:
            stage.desk.decide(proposal.pk, "reject")
    for question in stage.desk.bank.listed(f"{stage.line.path}/questions"):
        stage.desk.people.preparer.api("POST", f"{stage.line.path}/questions/{question['id']}/answers", {"text": "So."})
    withdrawal = stage.address_of["api-incident-withdrawal"].removeprefix("/api/v1")
    stage.desk.people.risk_officer.api("POST", withdrawal, {"reason": "It was right.", "password": PASSWORD})
    stage.desk.waive_all()
    settle()
    return stage.place("preparer")


def assignments(stage):
    Close(stage.desk.bank).define()
    people = stage.desk.people
    typed = {
        "schedules": ["RC"],
        "preparer": str(people.preparer.user.pk),
        "reviewer": str(people.risk_officer.user.pk),
    }
    return stage.place("preparer", typed=typed, edits=False)


def schedule(stage):
    close = Close(stage.desk.bank).ready()
    people = {"schedules": ["RC"], "preparer": "preparer", "reviewer": "risk_officer"}
    close.people.preparer.api("POST", "/reports/form/assignments", people)
    page = reverse("schedule", args=[close.start().filing, "RC"])
    return Place(close.people.preparer.user, page, page)


def request_amendment(stage):
    sign_off(stage)
    stage.desk.sign(stage.line)
    return stage.place("risk_officer")


def dry_run(stage):
    with pytest.MonkeyPatch.context() as monkeypatch:
        # With a bank of its own, whose clock is set back.
        archive = Archive(Desk(Bank(stage.desk.people, stage.desk.bank.folder)), monkeypatch)
        settle()  # work that is due today would not be done in the past
        with archive.years_ago(8):
            archive.run("old")
    hold = stage.address_of["api-release-hold"].removeprefix("/api/v1")
    stage.desk.people.admin.api("POST", hold, {"reason": "Settled."})
    return Place(stage.desk.people.preparer.user, f"/retention/dry-runs/{archive.dry_run()['id']}")


def enter_scope(stage):
    stage.desk.run("elsewhere", reads=["other"])
    found = Dataset.objects.get(name="elsewhere")
    return Place(stage.desk.people.engineer.user, found.get_absolute_url(), reverse_like(stage, subject_id=found.pk))


def unconfirmed_source(stage):
    bank = stage.desk.bank
    bank.sql("report", "SELECT sum(amount) AS value FROM loans", bank.source("loans", system_of_record=None))
    filing, loans = bank.file("1136.75").filing, Dataset.objects.get(name="loans").pk
    address = reverse_like(stage, filing_id=filing, subject_id=loans)
    bank.people.engineer.browser.get(address)
    settle()
    return Place(bank.people.engineer.user, address)


def reverse_like(stage, **arguments):
    """This route's address, for other records."""
    usual = resolve(stage.address_of[stage.name]).kwargs
    return reverse(stage.name, kwargs={name: arguments.get(name, each) for name, each in usual.items()})


def unmask(stage):
    User.objects.filter(username="auditor").update(is_cleared=True)
    stage.desk.bank.send({"dataset": dataset("entries", tags={"pii": "account"})})
    return stage.place("auditor")


def unmask_keys(stage):
    stage.desk.bank.send({"dataset": dataset("entries", tags={"pii": "id"})})
    return unmask(stage)


def corrected_run(stage):
    bank = stage.desk.bank
    bank.send(*bank.events(dataset("mistaken")))
    return stage.place(
        "engineer", typed={"corrected_run_pk": str(Run.objects.get(run_id=bank.last_run).pk)}, edits=False
    )


def corrected_source(stage):
    group = Group(stage.desk.bank)
    sign_off(stage)
    for entity, amount in (("parent", "900000.00"), ("east", "900000.00"), ("east", "90000.00")):
        group.run(entity, first=amount)
        filing = group.draft(entity)
        stage.desk.waive_all()
        group.sign(filing, "prepared")
    finding = Finding.objects.get(kind="source_corrected")
    return Place(group.people.preparer.user, finding.get_absolute_url(), reverse(stage.name, args=[finding.pk]))


def unmask_item(stage):
    User.objects.filter(username="auditor").update(is_cleared=True)
    Pipeline.objects.update(report_json=None)
    return stage.place("auditor", f"{stage.address_of['item']}?id=1")


def quarantined_event(stage):
    stage.desk.people.engineer.api("POST", "/lineage", {"eventType": "START"})
    settle()
    intake = Intake.objects.get(state=Intake.State.QUARANTINED)
    return Place(stage.desk.people.engineer.user, intake.get_absolute_url(), reverse_like(stage, entry_id=intake.pk))


def retry_pointers(stage):
    stage.desk.bank.send(
        *stage.desk.bank.events(
            dataset("far", snapshot="s3://elsewhere/far.parquet"),
            dataset("entries", snapshot="s3://elsewhere/entries.parquet"),
        )
    )
    assert Miss.objects.exists()
    return stage.place("admin", "pointers")


def wrong_symlink(stage):
    stage.desk.bank.send({"dataset": dataset("entries", also=["sink"])})
    return stage.place("engineer")


def unmeasured_past(stage):
    Progress.objects.update(expired_at=timezone.now())
    stage.desk.people.engineer.page(stage.address_of[stage.name])
    settle()
    return stage.place("engineer")


def stopped_work(stage):
    request_work(SEND_EMAIL, ["1"])
    Work.objects.update(failures=1, stopped_at=timezone.now())
    return stage.place("admin", "background-work")


def code_without_a_rule(stage):
    bank = stage.desk.bank
    bank.code("coded", "FROM entries", bank.source())
    address = reverse(stage.name, args=[Run.objects.get(run_id=bank.last_run).pk])
    return Place(stage.desk.people.engineer.user, address, address, {"sql": "SELECT '{}' FROM entries"}, edits=False)


SCENES = {
    "activate": activate,
    "add-source": add_source,
    "assignments": assignments,
    "schedule": schedule,
    "dry-run": dry_run,
    "edit-change": lambda stage: stage.place("ci", typed={"reason": "{}"}),
    "edit-ledger-mapping": lambda stage: stage.place("preparer", typed=TYPED[stage.name], edits=False),
    "edit-proposal": lambda stage: stage.place("preparer", typed={"reason": "{}"}),
    "enter-scope": enter_scope,
    **dict.fromkeys(("filing-sources", "report-sources", "correction-system-of-record"), unconfirmed_source),
    "correct-incident": corrected_run,
    "incident-rows": unmask_keys,
    "item": unmask_item,
    "new-finding-incident": corrected_source,
    "new-rows-incident": lambda stage: stage.place("preparer", typed={"keys": "e2"}),
    **dict.fromkeys(("listed-row", "source-row", "breakdown"), unmask),
    "correction-rule": code_without_a_rule,
    "correction-split": wrong_symlink,
    "movement-comments": movement_comments,
    "filing-edits": failed_edit,
    "new-baseline": new_baseline,
    "new-change": lambda stage: stage.place("engineer", edits=False),
    "new-filing": lambda stage: stage.place("preparer", typed=TYPED["new-filing"], edits=False),
    "request-amendment": request_amendment,
    **dict.fromkeys(("retry-event", "dismiss-event"), quarantined_event),
    **dict.fromkeys(("background-work", "discard-notices"), stopped_work),
    **dict.fromkeys(("restatement", "baseline-restatement"), unmeasured_past),
    "retry-pointers": retry_pointers,
    "sign-in": lambda stage: stage.place(None, typed={"username": "auditor"}),
    "sign-in-code": sign_in_code,
    "sign-off": sign_off,
    "thresholds": lambda stage: stage.place("preparer", typed=TYPED["thresholds"], edits=False),
    "unlock": unlock,
    "upload-lines": lambda stage: stage.place("preparer", typed=confirmed(file=LINES, title="Renamed")),
}
