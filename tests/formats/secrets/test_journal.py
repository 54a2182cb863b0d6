"""No secret gets into the journal, and none that an earlier release let in comes out."""

import json
import re
from contextlib import contextmanager
from io import BytesIO
from unittest import mock
from urllib.parse import urlencode
from zipfile import ZipFile

import pytest
from django.urls import reverse
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.core.web import stale
from lineage_app.core.work.leases import try_lease
from lineage_app.core.work.models import Work
from lineage_app.core.work.tasks import do_pending
from lineage_app.findings.models import Finding
from lineage_app.formats.secrets.masker import Masker
from lineage_app.graph.models import Run
from lineage_app.ingest.backfill.models import Backfill
from lineage_app.ingest.models import Intake
from lineage_app.snapshots import store
from lineage_app.snapshots.models import Miss
from reviews.evidence.retention.files import REMOVING_FILES
from reviews.filings.models import Report
from tests.accounts.support import whole_journal
from tests.evidence.packs import ALL_PROVEN, Downloaded
from tests.support.bank import settle
from tests.support.crawling import crawl
from tests.support.desk import TOTAL, version
from tests.support.events import dataset, event
from tieout_engine.digests import sha256

LOAD = "COPY INTO report FROM 's3://b/k' CREDENTIALS = (AWS_KEY_ID = 'a' AWS_SECRET_KEY = '{}')"
NOON = "2026-10-01T12:00:00Z"
ERROR = {"message": "DataError: Failing row contains (SOURCEROW)", "stackTrace": "Caused by SOURCEROW"}


@contextmanager
def as_release_1_0_0():
    with mock.patch.object(Masker, "_masked", lambda self, value, *others, **more: value):
        yield


def leaky_event(run_id="load", kind="FAIL"):
    read = dataset("entries", snapshot="s3://b/k.parquet?aws_session_token=MADEUP")
    parameters = {"DATABRICKS_TOKEN": "MADEUP"}
    sent = event(kind, "make_load", run_id, NOON, inputs=[read], outputs=[dataset("load")], parameters=parameters)
    sent["job"]["facets"]["sql"] = {"query": LOAD.format("MADEUP"), "dialect": "snowflake"}
    sent["run"]["facets"] |= {
        "errorMessage": {"message": "No answer from host=db password=MADEUP"},
        "environmentVariables": {"environmentVariables": [{"name": "AWS_SESSION_TOKEN", "value": "MADEUP"}]},
    }
    return sent


def test_every_way_into_the_journal_is_masked(desk, people):
    engineer, log = people.engineer, {"run_id": "logged", "job": {"namespace": "jobs", "name": "make_log"}}
    log |= {"transform_version": "v1", "input_snapshot": "a" * 64, "output_snapshot": "b" * 64}
    log |= {"parameters": {"dsn": "password=MADEUP host=db"}, "sql": LOAD.format("MADEUP")}
    escaped = b'{"eventType": "nonsense", "uri": "https://a.example/c?s\\u0069g\\u003dMADEUP"}'
    engineer.api("POST", "/lineage", leaky_event("alone"))
    engineer.api("POST", "/lineage", escaped)
    engineer.api("POST", "/lineage", json.dumps(leaky_event("from PowerShell")).encode("utf-16"))
    engineer.api("POST", "/lineage/batch", [leaky_event("in a batch")])
    engineer.api("POST", "/run-logs", log)
    engineer.api("POST", "/backfills?name=events.jsonl", leaky_event("backfilled"))
    desk.propose("report", LOAD.format("MADEUP"), parameters={"DATABRICKS_TOKEN": "MADEUP"})
    assert (Run.objects.count(), Intake.objects.filter(entry__secrets_masked=True).count()) == (5, 6)
    assert "MADEUP" not in whole_journal()


def test_a_new_password_is_no_new_version_but_a_masked_condition_is(desk):
    desk.in_scope()
    condition = f"{TOTAL} WHERE kind = 'https://a.example/?token={{}}'"
    answers = []
    for sql in (LOAD, condition):
        desk.approved("report", sql.format("MADEUP1"))  # which supersedes the one before
        answers.append([desk.gate("report", sql.format(f"MADEUP{n}"))["allowed"] for n in (1, 2)])
    assert answers == [[True, True], [True, False]]


def test_a_masked_version_keeps_its_approval_when_the_secret_key_changes(desk, settings):
    desk.in_scope()
    desk.approved("report", sql := f"{TOTAL} WHERE kind = 'https://a.example/?token=MADEUP'")
    settings.SECRET_KEY = "another key"
    assert desk.gate("report", sql)["allowed"]


@pytest.mark.parametrize(
    ("condition", "status"),
    [("password <> 'hunter2' AND token <> '***'", "proven"), ("token <> 'https://u:MADEUP@a.example'", "recorded")],
)
def test_columns_named_like_secrets_are_proven_and_a_masked_query_is_not(bank, condition, status):
    columns = "id VARCHAR, password VARCHAR, token VARCHAR, amount DECIMAL(18,2)"
    bank.sql("report", f"{TOTAL} WHERE {condition}", bank.source(columns=columns, rows=[("e1", "a", "b", "5.00")]))
    assert bank.file("5")["status"] == status


@pytest.mark.slow
def test_an_approval_and_an_event_from_before_masking_still_match_what_is_sent_now(desk, bank):
    desk.in_scope()
    with as_release_1_0_0():
        desk.approved("report", LOAD.format("MADEUP"))
        bank.send(leaky_event(kind="COMPLETE"))
    bank.send(leaky_event(kind="COMPLETE"))
    desk.run(sql=LOAD.format("MADEUP"))
    assert desk.gate("report", LOAD.format("MADEUP"))["allowed"]
    assert bank.last_run not in [each["run_id"] for each in desk.open_findings("unapproved_version")]
    assert Run.objects.get(run_id="load").conflicts == []


@pytest.mark.one_database
def test_what_was_stored_unmasked_is_masked_wherever_it_is_served(desk, bank, people, tmp_path):
    with as_release_1_0_0():
        bank.parameters["DATABRICKS_TOKEN"] = "MADEUP"
        bank.sql("report", f"{TOTAL} -- read with password=MADEUP", bank.source())
        line = bank.file("1136.75")
        desk.baseline()
        desk.sign(line)
        bank.send(leaky_event())
        change = desk.propose("report", LOAD.format("MADEUP"))
    assert "MADEUP" in whole_journal()

    job = "namespaces/jobs/jobs/make_load"
    last_run = f"last-run?{urlencode({'name': 'make_report'})}"
    asked = ["runs/load", line.path[1:], f"changes/{change}", last_run, "events/lineage", job, f"{job}/runs"]
    served = {path: people.auditor.api("GET", f"/{path}").getvalue() for path in asked}
    assert all(b"***" in content for content in served.values())
    start = ["/", "/runs", "/events", f"/changes/{change}/edit"]
    for address, _, response in crawl(people.engineer, start=start, of_each_kind=3):
        served[address] = response.getvalue()
    settle()
    pack = Downloaded(people.auditor, f"/filings/{line.filing}", tmp_path)
    served |= pack.members
    assert [where for where, content in served.items() if b"MADEUP" in content] == []

    said = pack.verify("--prove")
    assert (ALL_PROVEN in said, "1 lines against their signatures, since secrets" in said) == (True, True)
    signature = f"journal/{pack.filing['signatures'][0]['entry']}"
    forged = pack.forged({f"{signature}.json": None, f"{signature}.masked.json": pack.members[f"{signature}.json"]})
    assert "not the one that was sealed" in pack.verify(content=forged, expect=1)


def test_the_edits_to_a_returned_change_are_masked(desk, people):
    desk.in_scope()
    with as_release_1_0_0():
        change = desk.propose("report", f"{TOTAL} -- read with password=MADEUP")
    desk.decide(change, "return")
    people.engineer.api("PUT", f"/changes/{change}", version("report", TOTAL, reason="Without the password."))
    page = people.risk_officer.page(f"/changes/{change}")
    assert ('id="edits"' in page, "MADEUP" in page) == (True, False)


def test_an_uploaded_file_is_removed_once_it_has_been_read_unless_it_is_also_something_else(people):
    contents = [json.dumps(leaky_event(run_id)).encode() for run_id in ("alone", "also a snapshot")]
    names = [f"sha256:{sha256(content)}" for content in contents]
    people.engineer.api("PUT", f"/snapshots/{names[1]}", contents[1])
    for content in contents * 2:
        people.engineer.api("POST", "/backfills?name=events.jsonl", content)
    settle()
    assert list(map(store.is_intact, names)) == [False, True]
    assert list(Backfill.objects.values_list("state", "stored_as")) == [("done", "")] * 4


def test_an_uploaded_file_stays_while_a_backup_may_need_it(people):
    name = f"sha256:{sha256(content := b'No event, and password=MADEUP')}"
    with try_lease(REMOVING_FILES):  # as a backup does
        people.engineer.api("POST", "/backfills?name=events.jsonl", content)
        do_pending()
        assert (Backfill.objects.get().state, store.is_intact(name)) == ("done", True)
    Work.objects.update(due_at=timezone.now())
    do_pending()
    assert not store.is_intact(name)


@pytest.mark.slow
def test_a_ciphers_key_stays_out_of_the_journal_and_an_earlier_approval_still_covers_it(desk, bank):
    desk.in_scope()
    sql = f"{TOTAL} WHERE pgp_sym_decrypt(id, '{{}}') <> ''"
    with as_release_1_0_0():
        desk.approved("report", sql.format("EARLIER1"))
    assert [desk.gate("report", sql.format(f"EARLIER{n}"))["allowed"] for n in (1, 2)] == [True, False]
    desk.approved("report", sql.format("MADEUP1"))
    assert [desk.gate("report", sql.format(f"MADEUP{n}"))["allowed"] for n in (1, 2)] == [True, False]
    assert "MADEUP" not in whole_journal()


def cleared(people, role):
    person = people.add(f"cleared-{role}", role)
    User.objects.filter(pk=person.user.pk).update(is_cleared=True)
    return person


@pytest.mark.slow
def test_an_error_is_shown_only_to_row_readers_who_are_cleared(bank, people):
    sent = event("FAIL", "make_load", "load", NOON, outputs=[dataset("load")])
    sent["run"].setdefault("facets", {})["errorMessage"] = ERROR
    bank.send(sent)
    job, intake = "namespaces/jobs/jobs/make_load", Intake.objects.get()
    asked = ["events/lineage", "events", "jobs/runs/load", "namespaces/jobs/jobs", job, f"{job}/runs"]
    pages = [intake.run.get_absolute_url(), intake.get_absolute_url(), reverse("event-payload", args=[intake.pk])]
    readers = {cleared(people, "engineer"): False, people.admin: False, people.preparer: False}
    for person, may_see in (readers | {cleared(people, "preparer"): True}).items():
        served = [person.api("GET", f"/{path}").getvalue().decode() for path in asked] + [*map(person.page, pages)]
        assert {("DataError" in each, "SOURCEROW" in each) for each in served} == {(True, may_see)}
    assert [at for at, _, page in crawl(people.preparer, start=pages) if b"SOURCEROW" in page.getvalue()] == []


@pytest.mark.slow
def test_a_pack_has_an_errors_text_only_for_a_reader_who_is_cleared(bank, people, tmp_path):
    source = bank.source()
    start, end = bank.events(bank.upload(bank.compute("report", TOTAL, source)), source, sql=TOTAL)
    end["run"].setdefault("facets", {})["errorMessage"] = ERROR
    bank.send(start, end)
    line = bank.file("1136.75")
    for person, may_see in [(people.auditor, False), (cleared(people, "auditor"), True)]:
        pack = Downloaded(person, f"/filings/{line.filing}", tmp_path)
        whole = b"".join(pack.members.values())
        assert (b"DataError" in whole, b"SOURCEROW" in whole) == (True, may_see)
        assert ALL_PROVEN in pack.verify("--prove")


@pytest.mark.one_database
def test_a_credential_in_a_stored_name_is_masked_wherever_the_name_is_served(desk, bank, people, tmp_path):
    namespace = "jdbc:oracle:thin:app/MADEUP@db"
    name = f"https://a.example/entries.csv?sv=1&sig=MADEUP.{'MADEUP' * 50}&se=2"
    with as_release_1_0_0():
        source = bank.source()
        report = bank.upload(bank.compute("report", TOTAL, source))
        bank.send(*bank.events(report, source.mention() | {"namespace": namespace}, sql=TOTAL))
        line = bank.file("1136.75")
        desk.baseline()
        desk.sign(line)
        copy = event("COMPLETE", "load --password MADEUP", "load", NOON, inputs=[dataset(name)], outputs=[dataset("b")])
        copy["job"]["facets"]["sql"] = {"query": f"""SELECT pgp_sym_decrypt(a, 'MADEUP') AS a FROM "{name}" """}
        bank.send(copy)
    asked = ["/runs/load", line.path, f"{line.path}/rows.csv", "/namespaces", "/search?q=a", "/namespaces/jobs/jobs"]
    served = {path: people.auditor.api("GET", path).getvalue() for path in asked}
    assert [path for path, content in served.items() if b"***" not in content] == []
    refused = []
    for address, _, response in crawl(people.preparer, start=["/", "/runs", "/datasets", "/jobs"], of_each_kind=3):
        served[address] = response.getvalue()
        refused += [address] * (response.status_code != 200)
    workbook = ZipFile(BytesIO(people.auditor.browser.get("/datasets?datasets-export=xlsx").getvalue()))
    served["workbook"] = b"".join(map(workbook.read, workbook.namelist()))
    pack = Downloaded(people.auditor, f"/filings/{line.filing}", tmp_path)
    served |= pack.members
    assert {where: re.findall(b".{0,60}MADEUP", each)[:2] for where, each in served.items() if b"MADEUP" in each} == {}
    assert (refused, ALL_PROVEN in pack.verify("--prove")) == ([], True)


def test_no_search_or_filter_matches_the_masked_part_of_a_stored_name(desk, bank, people):
    desk.in_scope()  # or the graph would start at the newest dataset
    with as_release_1_0_0():
        bank.send(event("COMPLETE", "load", "load", NOON, outputs=[dataset("s3://b/ledger.csv?sv=1&sig=MADEUP")]))

    def finds(text):
        searches = {"/search": "q", "/datasets": "datasets-filter", "/lineage": "graph-find", "/api/v1/search": "q"}
        return {"b/ledger.csv" in people.auditor.page(path, **{field: text}) for path, field in searches.items()}

    assert (finds("Ledger"), finds("sig=MAD"), finds("sig=M_D")) == ({True}, {False}, {False})


def test_no_filter_matches_a_credential_that_a_finding_or_a_pointer_quotes(desk, bank, people):
    name = "s3://b/ledger.csv?sv=1&sig=MADEUP"
    desk.in_scope()
    with as_release_1_0_0():
        bank.send(event("COMPLETE", "load", "load", NOON, outputs=[dataset(name)]))
    assert Finding.objects.update(message=f"Nothing wrote {name}.")
    Miss.objects.create(key="k", run_id="load", is_output=True, pointer=f"{name}TOO", run_key="k", reason="Gone.")

    def finds(text):
        filters = {"/findings": "findings-filter", "/pointers": "misses-filter"}
        return {"b/ledger.csv" in people.engineer.page(path, **{field: text}) for path, field in filters.items()}

    assert (finds("Ledger"), finds("sig=MAD"), finds("UPTOO")) == ({True}, {False}, {False})


def test_a_report_that_is_saved_as_it_was_shown_keeps_a_name_with_a_credential(bank, people):
    named = {"namespace": "jdbc:oracle:thin:app/MADEUP@db", "name": "totals"}
    with as_release_1_0_0():
        bank.send(event("COMPLETE", "load", "load", NOON, outputs=[named]))
        line = {"code": "A", "title": "A", "dataset": named, "column": "total"}
        people.preparer.api("PUT", "/reports/rc", {"title": "RC", "lines": [line]})
    before = Report.objects.get(slug="rc").definition
    page = people.preparer.page("/reports/rc/edit")
    typed = dict(re.findall(r'<input[^>]* name="([^"]+)"[^>]* value="([^"]*)"', page))
    assert typed["form-0-namespace"] == "jdbc:oracle:thin:app/***@db"
    assert "MADEUP" not in stale.shown_text(typed[f"{stale.PREFIX}lines"])
    assert people.preparer.browser.post("/reports/rc/edit", typed | {"title": "Renamed"}).status_code == 302
    assert Report.objects.values_list("title", "definition").get(slug="rc") == ("Renamed", before)
