"""The guards on forms, case by case. tests/config/test_forms.py holds every form to them."""

import re
from datetime import timedelta
from http.cookies import SimpleCookie

import pytest
from django.contrib.sessions.models import Session
from django.db.models import F
from django.utils import timezone

from lineage_app.accounts.models import Token
from lineage_app.core.web import idempotency
from lineage_app.core.web.models import KeptForm, Submission
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Finding, FindingCheck, FindingKind, FindingOrigin
from reviews.evidence.retention.models import Hold
from reviews.filings.models import Adjustment, Filing, Report
from reviews.signoff.models import Question
from tests.support import PASSWORD
from tests.support.bank import settle
from tests.support.forms import Tab, follow, form_in, offered_code
from tests.support.sharing import shared

NEW_HOLD = "/retention/new-hold"


def stored():
    rows = [*Submission.objects.values_list(), *KeptForm.objects.values_list()]
    sessions = [each.get_decoded() for each in Session.objects.all()]
    return repr([[bytes(each) if isinstance(each, memoryview) else each for each in row] for row in rows] + sessions)


def double_click(form, **typed):
    """The browser drops the first response, with its cookies."""
    cookies = SimpleCookie({name: each.value for name, each in form.tab.client.cookies.items()})
    form.post(typed)
    form.tab.client.cookies = cookies
    return form.send(**typed)


@pytest.fixture
def admin(people):
    return Tab(people.admin.user)


@pytest.fixture
def preparer(people):
    return Tab(people.preparer.user)


def test_a_repeat_shows_the_same_token_which_is_not_stored_in_clear(admin):
    form = admin.form("/account/tokens")
    first, second = (re.search(r"tieout_[\w-]{40,}", form.send(label="CI").text)[0] for _ in range(2))
    assert first == second
    assert Token.objects.filter(label="CI").count() == 1
    assert first not in stored()


def test_a_late_repeat_shows_no_secret_and_does_nothing(admin):
    form = admin.form("/account/tokens")
    secret = re.search(r"tieout_[\w-]{40,}", form.send(label="CI").text)[0]
    Submission.objects.update(finished_at=F("finished_at") - idempotency.SAME_RESPONSE_FOR)
    page = form.send(label="CI")
    assert "it was carried out then" in page.text
    assert secret not in page.text
    assert Token.objects.filter(label="CI").count() == 1
    form_in(page, admin, form.path).send()
    assert Token.objects.filter(label="CI").count() == 2


def test_a_double_click_on_a_password_or_a_code_leaves_its_owner_signed_in(admin):
    enrolment = admin.form("/account/authenticator")
    recovery = re.search("<li><code>(.*?)<", double_click(enrolment, code=offered_code(admin), password=PASSWORD).text)[
        1
    ]
    assert recovery not in stored()
    new = {"new_password1": "another long password", "new_password2": "another long password"}
    assert (
        "Your password is changed" in double_click(admin.form("/account/password"), old_password=PASSWORD, **new).text
    )
    tab = Tab()
    page = double_click(tab.form("/sign-in"), username="admin", password=new["new_password1"])
    assert "Sign out" in double_click(form_in(page, tab, "/sign-in/code"), code=recovery).text


@pytest.mark.slow
def test_another_text_or_another_file_from_the_same_page_is_no_repeat(bank, preparer):
    line = bank.simple_line()
    form = preparer.form(f"{line.path}/new-adjustment")
    for amount, memo in [("1", b"a"), ("1", b"a"), ("2", b"a"), ("2", b"b"), ("1", b"a")]:
        form.send(amount=amount, reason="Late.", attachments=("memo.txt", memo))
    assert [each.amount for each in Adjustment.objects.order_by("pk")] == [1, 2, 2]


def test_a_refused_form_goes_through_unchanged_once_the_cause_is_gone(people, admin):
    person = people.add("someone", "auditor").user
    form, typed = admin.form("/people"), {"username": "someone", "password": PASSWORD, "roles": "auditor"}
    assert "already a user" in form.send(**typed).text
    type(person).objects.filter(pk=person.pk).update(username="renamed")
    assert "Added someone" in form.send(**typed).text


def test_a_form_whose_process_died_is_not_carried_out_again_unasked(admin):
    form = admin.form(NEW_HOLD)
    form.send(reason="A subpoena.")
    Submission.objects.update(response=None, finished_at=None, started_at=timezone.now() - idempotency.WAIT_LIMIT)
    page = form.send(reason="A subpoena.")
    assert "It may have taken effect" in page.text
    assert form_in(page, admin, NEW_HOLD).values["reason"] == ["A subpoena."]
    assert Hold.objects.count() == 1


def test_an_edit_whose_process_died_does_not_hold_up_the_next(admin):
    admin.form("/policy").send(days_to_file=29)
    long_ago = timezone.now() - idempotency.WAIT_LIMIT
    Submission.objects.update(editing=idempotency.sha256(b"/policy"), finished_at=None, started_at=long_ago)
    assert admin.form("/policy").post({"days_to_file": 28}).status_code == 302
    assert admin.form("/policy").values["days_to_file"] == ["28"]


def test_a_stale_tab_does_not_reactivate_someone(people, admin):
    person = people.engineer.user
    old = admin.form(address := person.get_absolute_url())
    Tab(people.add("other", "admin").user).form(address).send(is_active=[])
    invalid = form_in(old.send(email="no address"), admin, address)
    page = invalid.send(email="audit@bank.example")
    assert "Was <del>Yes</del>" in page.text
    assert "Now <ins>No</ins>" in page.text
    form_in(page, admin, address).send()
    person.refresh_from_db()
    assert (person.is_active, person.email) == (False, "audit@bank.example")


def test_two_who_make_the_same_edit_are_not_in_conflict(admin):
    first, second = admin.form("/policy"), admin.form("/policy")
    first.send(days_to_file=29)
    assert 'id="kept"' not in second.send(days_to_file=29).text


def row(number, code, title):
    cells = {
        "number": "",
        "code": code,
        "title": title,
        "namespace": "warehouse",
        "dataset": "report",
        "column": "value",
    }
    return {f"form-{number}-{name}": text for name, text in (cells | {"where": ""}).items()}


def test_two_edits_of_a_report_are_shown_and_merged(preparer):
    lines = row(0, "A", "Cash") | row(1, "B", "Loans") | row(2, "C", "Bonds") | row(3, "D", "Other")
    preparer.form("/new-report").send(title="Form", **lines, **{"form-TOTAL_FORMS": 4})
    mine, theirs = preparer.form(address := "/reports/form/edit"), preparer.form(address)
    theirs.send(title="Theirs", **row(1, "B", "Net loans") | row(4, "E", "Added by them") | {"form-0-DELETE": "on"})
    typed = row(2, "C2", "Securities") | row(4, "F", "Added") | row(5, "G", "Added too")
    page = mine.send(**typed | {"form-TOTAL_FORMS": 6, "form-3-DELETE": "on"})
    assert "<del>A | Cash | warehouse | report | value</del>" in page.text
    assert "<ins>B | Net loans" in page.text
    assert "no place for" not in page.text
    assert [line.code for line in Report.objects.get().lines] == ["B", "C", "D", "E"]
    form_in(page, preparer, address).send()
    report = Report.objects.get()
    assert report.title == "Theirs"
    assert [line.title for line in report.lines] == ["Net loans", "Securities", "Added", "Added too", "Added by them"]


def test_a_form_that_comes_back_after_a_session_is_still_checked_for_conflicts(people, admin):
    old = admin.form(address := people.auditor.user.get_absolute_url())
    Tab(people.add("other", "admin").user).form(address).send(is_active=[])
    admin.end_session()
    page = admin.sign_in(old.send(full_name="Audit"))
    assert "Now <ins>No</ins>" in form_in(page, admin, address).send().text


def test_a_form_from_before_the_last_sign_in_comes_back(admin):
    old = admin.form(NEW_HOLD)
    admin.end_session()
    admin.sign_in(admin.client.get("/", follow=True))
    page = old.send(reason="<b>A subpoena</b>\r\n& more")
    assert not Hold.objects.exists()
    form_in(page, admin, NEW_HOLD).send()
    assert Hold.objects.get().reason.splitlines() == ["<b>A subpoena</b>", "& more"]
    assert 'id="kept"' not in admin.client.get(page.wsgi_request.get_full_path()).text


def test_signing_in_from_a_second_tab_leads_to_that_tabs_form(admin):
    forms = [admin.form(NEW_HOLD) for _ in range(2)]
    admin.end_session()
    first, second = (form.send(reason=reason) for form, reason in zip(forms, ["One.", "Another."], strict=True))
    admin.sign_in(first)
    assert form_in(admin.sign_in(second), admin, NEW_HOLD).visible["reason"] == ["Another."]
    assert admin.sign_in(second, "someone else").status_code == 403


def test_what_was_typed_is_for_its_sender_alone_and_for_a_day(people, admin):
    form = admin.form(NEW_HOLD)
    admin.end_session()
    sign_in = form.send(reason="A subpoena.")
    assert "it comes back with what you typed" in sign_in.text
    assert "subpoena" not in stored()
    page = admin.sign_in(sign_in, people.risk_officer.user.username)
    assert "subpoena" not in page.text
    owner, address = Tab(people.admin.user), page.wsgi_request.get_full_path()
    assert "subpoena" in owner.client.get(address).text
    KeptForm.objects.update(kept_at=F("kept_at") - timedelta(days=1))
    assert "subpoena" not in owner.client.get(address).text


def test_htmx_is_sent_to_the_form_by_a_header_and_files_are_asked_for_again(bank, preparer):
    bank.define()
    form = preparer.form("/reports/form/upload-filing")
    preparer.end_session()
    response = form.post({"entity": "branch", "file": ("rc.csv", b"L1,1")}, **{"HX-Request": "true"})
    assert response["HX-Redirect"].startswith(f"{form.path}?kept=")
    page = preparer.sign_in(follow(preparer, response))
    assert "Choose rc.csv again" in page.text
    assert form_in(page, preparer, form.path).values["entity"] == ["branch"]


@pytest.mark.slow
def test_text_whose_form_is_gone_is_shown(desk, people):
    proposal, officer = desk.adjust(shared(desk.bank.simple_line), "1"), Tab(people.risk_officer.user)
    form = officer.form(f"/proposals/{proposal}", f"/proposals/{proposal}/decide")
    desk.decide(proposal, "reject", by=desk.second_officer)
    officer.end_session()
    page = officer.sign_in(form.send(choice="approve", comment="Agreed to the voucher.", password=PASSWORD))
    assert "Agreed to the voucher." in page.text
    assert PASSWORD not in page.text


def test_a_form_that_names_no_origin_leads_to_no_route_that_takes_only_a_post(admin):
    form = admin.form("/retention", "/retention/dry-runs")
    admin.end_session()
    assert admin.sign_in(form.send(**{"form-origin": "altered"})).status_code == 200


@pytest.mark.slow
def test_a_question_of_spaces_gets_a_message_at_its_field(bank, people):
    line, tab = shared(bank.simple_line), Tab(people.auditor.user)
    form = form_in(tab.form(line.path, f"{line.path}/questions").send(text="  "), tab, f"{line.path}/questions")
    assert form.tag.select_one("textarea[aria-invalid] + .errorlist").text == "This field is required."
    assert form.tag.find_parent("details").has_attr("open")
    form.send(text="Why?")
    assert Question.objects.get().text == "Why?"


@pytest.mark.parametrize("day", ["0027-01-15", "1027-01-15", "9027-01-15"])
def test_a_day_in_an_unlikely_year_gets_a_message_at_its_field(people, day):
    report_causes(
        FindingOrigin(FindingCheck.SENDER, None, "test"),
        [Cause(FindingKind.SNAPSHOT_MISSING, "A job", "It is missing.", "/runs")],
    )
    address = Finding.objects.get().get_absolute_url()
    page = Tab(people.risk_officer.user).form(address, f"{address}/assign").send(due_on=day)
    assert f'id="id_due_on_error"><li>The year is {int(day[:4])}.' in page.text
    people.risk_officer.api("PUT", f"{address}/assignment", {"owner": None, "due_on": day}, expect=400)


@pytest.mark.slow
def test_amending_leads_to_the_amendment_in_progress_and_never_replaces_it_unasked(desk, preparer):
    line = desk.ready_line()
    for meaning in ("prepared", "reviewed", "attested"):
        desk.sign(line, meaning)
    address = f"/reports/form/new-filing?amends={line.filing}"
    first, second = preparer.form(address), preparer.form(address)
    draft = first.post({"reason": "Late."}).url
    assert preparer.client.get(address).url == draft
    page = second.send(reason="Later.")
    assert f'<a href="{draft}">that filing</a>' in page.text
    assert Filing.objects.count() == 2
    form_in(page, preparer, second.path).send(replaces=draft.rpartition("/")[2])
    assert Filing.objects.last().reason == "Later."


@pytest.mark.slow
def test_a_new_filing_replaces_only_the_draft_that_it_was_started_from(bank, preparer):
    like = f"/reports/form/new-filing?like={bank.simple_line().filing}"
    assert "another filing in progress" in preparer.form("/reports/form/new-filing").send().text
    first, second = preparer.form(like), preparer.form(like)
    assert first.post().status_code == 302
    assert "another filing in progress" in second.send().text


@pytest.mark.slow
def test_a_download_gives_the_zip_or_its_progress(bank, people):
    line, browser = shared(bank.simple_line), people.auditor.browser
    browser.get(address := f"/filings/{line.filing}/evidence")
    settle()
    assert f'href="{address}?download"' in browser.get(address).text
    people.auditor.api("POST", f"{line.path}/questions", {"text": "Why?"})
    assert "Being built" in browser.get(f"{address}?download", follow=True).text
    settle()
    assert browser.get(f"{address}?download").getvalue().startswith(b"PK")


@pytest.mark.slow
def test_a_line_that_has_changed_since_it_was_opened_is_not_marked_as_reviewed(desk, people):
    line = shared(desk.bank.simple_line)
    form = Tab(people.risk_officer.user).form(line.path, f"{line.path}/tick")
    desk.decide(desk.adjust(line, "1"))
    page = form.send()
    assert "has changed since you opened it" in page.text
    assert "is marked as reviewed" in form_in(page, form.tab, form.path).send().text


def test_an_upload_does_not_replace_a_draft_that_its_preview_did_not_show(bank, preparer):
    bank.define()
    form, file = preparer.form("/reports/form/upload-filing"), ("filed.csv", b"Code,Value\nL1,1\n")
    form = form_in(form.send(file=file, unit="dollars", entity="bank", period="2026-09-30"), preparer, form.path)
    confirm = form.tag.select_one("[name=confirm]")["value"]
    bank.file("2")
    page = form.send(file=file, confirm=confirm)
    assert "created after your preview" in page.text
    assert form_in(page, preparer, form.path).post({"file": file, "confirm": confirm}).status_code == 302
