import json
import re
from datetime import date, timedelta
from html import unescape
from itertools import product
from urllib.parse import urlencode

import pytest
from django.urls import reverse
from django.utils import timezone

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.accounts.actions.users import update_user
from lineage_app.accounts.limited_routes import FOR_LIMITED_READERS
from lineage_app.accounts.models import AccessRequest, User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import NotAllowed
from lineage_app.core.work.models import Work
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Finding, FindingCheck, FindingKind, FindingOrigin
from lineage_app.findings.notifications.actions import SEND_EMAIL, notify
from lineage_app.journal.models import Entry, Subject
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.models import FiledLine
from reviews.filings.queries import source_rows
from reviews.proposals.models import Attachment, Proposal
from tests.config.test_access import routes
from tests.evidence.packs import members_of
from tests.support import PASSWORD
from tests.support.bank import settle
from tieout_engine.errors import BadInput

pytestmark = pytest.mark.one_database

Q2, Q3 = "2026-06-30", "2026-09-30"
# One ledger holds every entity's and period's rows. Only the last is the auditor's.
LEDGER = [
    ("hidden1", "hiddenbank", Q2, "771.13"),
    ("hidden2", "hiddenbank", Q3, "772.13"),
    ("hidden3", "north", Q2, "773.13"),
    ("shown4", "north", Q3, "554.13"),
]
MARKERS = re.compile(rf"hidden(?:\d|bank|note)|77\d\.13|{Q2}|June 30")
SQL = "SELECT sum(amount) AS value FROM entries WHERE entity = $entity AND day = $reporting_date"


def limit(people, **limits):
    return limit_access(people.auditor.user.pk, **limits, actor=people.admin.user)


@pytest.fixture
def lines(bank, desk):
    """Each has a question, and an unexplained amount with an adjustment and a waiver proposed for it."""
    source = bank.source(columns="id VARCHAR, entity VARCHAR, day VARCHAR, amount DECIMAL(18,2)", rows=LEDGER)
    filed = []
    for key, entity, period, amount in LEDGER:
        bank.parameters = {"reporting_date": period, "entity": entity}
        bank.sql("report", SQL, source, run_id=f"run-{key}")
        filed.append(line := bank.file(f"1{amount}", entity=entity, period=period))
        desk.adjust(line, amount, reason=key)
        desk.propose_waiver(desk.open_findings("unexplained_amount")[0])
        bank.people.auditor.api("POST", f"{line.path}/questions", {"text": key})
    # On every filing's trace, and telling of all of them.
    shared = Cause(FindingKind.REFERENCE_CHANGED, "rates", "It moves a line by 779.13.", "/", snapshot=source.snapshot)
    report_causes(FindingOrigin(FindingCheck.REFERENCE, 1), [shared, Cause(**vars(shared) | {"about": "another"})])
    desk.decide(desk.propose_waiver(desk.open_findings("reference_changed")[0]))
    desk.propose("report", SQL.replace("sum(amount)", "sum(amount) * 2"), "v2")
    return filed


def file_with_another_entitys_line(bank):
    content = b"code,value\nL1,hiddennote\nL1,776.13\nL1,554.13\n"
    query = urlencode(
        {
            "name": "q3.csv",
            "entity": "north",
            "period": Q3,
            "unit": "dollars",
            "repeats": "last",
            "skip_bad_lines": "true",
        }
    )
    bank.people.preparer.api("POST", f"/reports/form/filed-files?{query}", content)
    settle()
    return FiledFile.objects.get()


def every_address(lines, filed_file):
    """Each route, with each record that it can name."""
    trace = FiledLine.objects.get(filing=lines[-1].filing).proof.trace
    [source], [hop] = ([key for key, table in trace.tables.items() if bool(table.hop) == is_hop] for is_hop in (0, 1))
    records = [name.split(":") for name in Subject.objects.values_list("record", flat=True).distinct()]
    choices = {
        "filing_id": [*(line.filing for line in lines), filed_file.filing_id],
        "finding_id": Finding.objects.values_list("pk", flat=True),
        "proposal_id": Proposal.objects.values_list("pk", flat=True),
        "attachment_id": Attachment.objects.values_list("pk", flat=True),
        "entry_id": Entry.objects.exclude(subjects=None).values_list("pk", flat=True),
        "code": ["L1"],
        "slug": ["form"],
        "list_name": ["sources", f"hop-{hop}", f"left-out-{hop}", "moved-data-removed"],
        "source": [source],
        "number": [3, 4],
        "key": ["shown4"],
    }
    for route in routes():
        names = list(route.pattern.converters)
        # That the others are closed does not depend on the record.
        tried = slice(None) if ("GET", route.name) in FOR_LIMITED_READERS else slice(1)
        if route.name == "history":
            yield from (reverse("history", args=record) for record in records)
        elif route.name != "api-schema":
            for values in list(product(*(choices.get(name, [1]) for name in names)))[tried]:
                yield reverse(route.name, kwargs=dict(zip(names, values, strict=True)))
    yield from (f"/search?q={text}" for text in ("L1", "run-", "report", "shown4"))
    yield from ("/findings?state=waived", "/findings?state=closed", "/transactions?key=shown4")


def read(person, address):
    response = person.browser.get(address)
    if Work.objects.exists():  # it asked for a study
        settle()
        response = person.browser.get(address)
    assert response.status_code < 500, address
    content = response.getvalue()
    if response.get("Content-Type") == "application/zip":
        content = b"\n".join(members_of(content).values())
    return content.decode(errors="replace")


def test_no_route_shows_a_limited_auditor_another_entity_or_period(lines, bank, people):
    addresses = list(every_address(lines, file_with_another_entitys_line(bank)))
    everything = read(people.auditor, f"/filings/{lines[-1].filing}/sign-off") + read(people.auditor, addresses[-6])
    everything += read(people.auditor, FiledFile.objects.get().filing.get_absolute_url())
    assert {"779.13", "773.13", "hidden1", "hiddennote", Q2} <= set(MARKERS.findall(everything))

    limit(people, entities=["north"], first_period=date(2026, 7, 1))
    pages = {}
    for address in addresses:
        pages[address] = page = read(people.auditor, address)
        for export in re.findall(r'href="(\?[^"]*export=csv)"', page):
            pages[address + export] = read(people.auditor, address.partition("?")[0] + unescape(export))
    assert {address: found for address, page in pages.items() if (found := MARKERS.findall(page))} == {}

    own = lines[-1]
    assert list(own.rows) == [("entries", "shown4")]
    assert "shown4,,554.13" in pages[f"/api/v1/filings/{own.filing}/evidence.zip"]
    assert "1 waiver is not shown" in pages[f"/filings/{own.filing}/sign-off"]
    assert {each["kind"] for each in bank.listed("/proposals")} == {"adjustment", "waiver"}
    assert {each["kind"] for each in bank.listed("/findings")} == {"unexplained_amount", "unapproved_version"}
    followed = {key: people.auditor.get(f"/transactions/{key}")["reached"] for key, *_ in LEDGER}
    assert [key for key, reached in followed.items() if reached] == ["shown4"]
    # The door to the rows holds by itself, should a page forget to look the line up for its reader.
    with pytest.raises(NotAllowed):
        source_rows(User.objects.get(username="auditor"), FiledLine.objects.get(filing=lines[0].filing))


@pytest.mark.quick
def test_an_admin_sets_and_lifts_a_limit_and_both_are_journalled(people):
    address = f"/people/{people.auditor.user.pk}/limit"
    asked = {"entities": "north\nsouth", "first_period": Q3, "last_period": Q2}
    assert "before the first" in people.admin.browser.post(address, asked).text
    people.admin.browser.post(address, asked | {"last_period": Q3})
    assert f"north, south; periods from {Q3} to {Q3}" in people.auditor.page("/")
    assert "north\nsouth</textarea>" in people.admin.page(address)
    people.admin.browser.post(address, {})
    assert people.auditor.browser.get("/runs").status_code == 403
    people.risk_officer.browser.post(AccessRequest.objects.get().get_absolute_url(), {"password": PASSWORD})
    assert "Runs" in people.auditor.page("/runs")
    entries = Entry.objects.filter(kind="access_limited").order_by("pk")
    assert [json.loads(each.payload.content)["entities"] for each in entries] == [["north", "south"], []]


def test_access_ends_after_its_last_day_for_sessions_and_tokens(people):
    today, auditor = timezone.localdate(), people.auditor
    assert not limit(people, last_day=today).is_limited
    assert ("Runs" in auditor.page("/runs"), auditor.get("/status")["runs"]) == (True, 0)
    limit(people, last_day=today - timedelta(days=1))
    assert "ended" in auditor.api("GET", "/filings", expect=401).text
    assert {auditor.browser.get(each).status_code for each in ("/", "/account/tokens", "/api/v1/filings")} == {403}
    assert auditor.browser.post("/sign-out").status_code == 302


def test_a_limit_and_a_second_role_exclude_each_other(people):
    admin, both = people.admin.user, people.add("both", "auditor", "preparer").user
    with pytest.raises(BadInput, match="one role is auditor"):
        limit_access(both.pk, entities=["north"], actor=admin)
    limited = limit(people, entities=["north"])
    with pytest.raises(BadInput, match="one role is auditor"):
        update_user(limited.pk, roles=["auditor", "engineer"], full_name="", is_active=True, actor=admin)
    limited.roles = ["auditor", "admin"]
    assert not limited.can(Ability.MANAGE_PEOPLE)


@pytest.mark.quick
def test_a_limited_auditor_is_told_only_of_their_own_filings(people, settings):
    settings.TIEOUT_EMAIL_URL = "smtp://127.0.0.1"
    auditor = limit(people, entities=["north"])
    auditor.email = "auditor@example.com"
    notify("test", "Of anything.", "/", [auditor])
    for entity in ("north", "south"):
        notify("test", entity, "/", [auditor], filed_for=(entity, date(2026, 9, 30)))
    assert [each.detail["text"] for each in Work.objects.filter(kind=SEND_EMAIL)] == ["north"]
