import io
import json
import zipfile
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from lineage_app.core.work.models import Work
from lineage_app.core.work.tasks import do_pending
from lineage_app.ingest.backfill import marquez
from lineage_app.ingest.backfill.actions import add_source
from lineage_app.ingest.backfill.models import Backfill, Backfilled, Source
from lineage_app.ingest.backfill.tasks import imports
from lineage_app.ingest.models import Intake
from tests.support.bank import settle
from tests.support.events import dataset, event
from tieout_engine.errors import BadInput


def some_events(count):
    return [event("START", "job", f"run{number}", "2026-10-01T00:00Z") for number in range(count)]


def as_lines(events):
    return "".join(json.dumps(each) + "\n" for each in events)


def upload(people, content, name="events.jsonl"):
    created = people.engineer.api("POST", f"/backfills?name={name}", content, expect=201).json()
    return f"/backfills/{created['id']}"


def test_import_keeps_the_good_lines_names_the_bad_and_marks_what_it_brought(bank, people, tmp_path, capsys):
    known, new = some_events(2)
    bank.send(known)
    log = {"run_id": "r", "job": {"namespace": "n", "name": "j"}, "transform_version": "v", "parameters": {}}
    log |= {"input_snapshot": [], "output_snapshot": []}
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.jsonl").write_text("{cut short\n" + as_lines([known, {"other": 1}, new, log]))
    with pytest.raises(CommandError, match="The rest is kept"):
        call_command("import", tmp_path / "in")
    out, errors = capsys.readouterr()
    assert (
        "2 new, 1 already known, 2 bad" in out,
        "a.jsonl, line 1:" in errors,
        "line 3: It is neither" in errors,
    ) == (True,) * 3
    settle()
    assert (people.auditor.get("/status")["runs"], Backfilled.objects.count()) == (3, 2)
    assert "in/a.jsonl" in people.auditor.page(f"/events/{Backfilled.objects.first().pk}")
    assert "in/a.jsonl" in people.auditor.page("/events")


def test_import_names_the_line_of_an_event_that_it_keeps_in_quarantine(people, tmp_path, capsys):
    (file := tmp_path / "a.jsonl").write_text(as_lines([*some_events(1), event("START", "", "r", "2026-10-01")]))
    with pytest.raises(CommandError):
        call_command("import", file)
    assert "line 2: job.name: This field is required. It is kept in quarantine." in capsys.readouterr().err
    settle()
    assert people.auditor.get("/status")["quarantined"] == 1


def test_an_upload_goes_on_from_where_a_crash_left_it(people, monkeypatch):
    monkeypatch.setattr(imports, "BATCH_EVENTS", 2)
    path, keep, seen = upload(people, ("oops\n" + as_lines(some_events(6))).encode()), imports._store_batch, []

    def crashing_once(backfill, batch, *others):
        seen.extend(item.found.line for item in batch)
        if seen == [1, 2, 3, 4]:
            raise OSError("The disk went away.")
        keep(backfill, batch, *others)

    monkeypatch.setattr(imports, "_store_batch", crashing_once)
    do_pending()
    assert people.auditor.get(path)["state"] == "running"
    Work.objects.update(due_at=timezone.now())
    do_pending()
    found = people.auditor.get(path)
    assert (found["state"], found["new"], found["bad"], seen) == ("done", 6, 1, [1, 2, 3, 4, 3, 4, 5, 6, 7])


def test_a_zip_is_read_and_a_file_without_events_fails_with_the_reason(people):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writing:
        writing.writestr("a/events.jsonl", as_lines(some_events(2)))
        writing.writestr("__MACOSX/._events.jsonl", "junk")
    paths = [upload(people, archive.getvalue(), "a.zip"), upload(people, archive.getvalue()[:50], "b.zip")]
    paths.append(upload(people, b"nothing happened\n", "a.log"))
    settle()
    found = [people.auditor.get(path) for path in paths]
    assert [(each["state"], each["new"], each["bad"]) for each in found] == [("done", 2, 0), *[("failed", 0, 0)] * 2]
    assert "No event was found" in people.auditor.page(paths[2])


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_damaged_member_of_a_zip_is_named_and_the_others_are_kept(people, method):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", method) as writing:
        for name in ("a.jsonl", "b.jsonl"):
            writing.writestr(name, as_lines(some_events(2)))
    content = archive.getvalue()
    path = upload(people, content[:46] + b"\xff" * 20 + content[66:], "logs.zip")
    settle()
    found = people.auditor.get(path)
    assert (found["new"], [each.partition(":")[0] for each in found["problems"]]) == (2, ["logs.zip/a.jsonl"])


def test_a_registered_folder_is_tried_when_a_gap_opens_and_then_less_often(bank, people, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    add_source(str(folder), actor=people.admin.user)
    start, end = bank.events(dataset("report"), dataset("entries"))
    bank.define()
    bank.send(end)
    do_pending()
    assert (Backfill.objects.count(), "start_missing" in bank.findings()) == (1, True)
    (folder / "a.jsonl").write_text(as_lines([start]))
    do_pending()
    assert Backfill.objects.count() == 1
    Source.objects.update(next_try_at=timezone.now())
    do_pending()
    settle()
    assert "start_missing" not in bank.findings()
    assert Source.objects.get().next_try_at > timezone.now() + timedelta(seconds=90)


def pull_from_marquez(people, events, *, max_limit=1000, reads_after=True):
    """Like PostgreSQL, the server gives events of one time in another order at each request."""
    shuffler = Random(1)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked = {name: values[0] for name, values in parse_qs(urlsplit(self.path).query).items()}
            after = datetime.fromisoformat(asked["after"] if reads_after else "1970-01-01T00:00Z")
            timed = [(datetime.fromisoformat(each["eventTime"]), shuffler.random(), each) for each in events]
            listed = [each for time, _, each in sorted(timed) if time >= after]
            page = listed[int(asked["offset"]) :][: min(int(asked["limit"]), max_limit)]
            self.send_response(200 if self.path.startswith("/api/v1/events/lineage?") else 404)
            self.end_headers()
            self.wfile.write(json.dumps({"events": page, "totalCount": len(listed)}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            source = add_source(f"http://127.0.0.1:{server.server_port}/", actor=people.admin.user)
            people.engineer.browser.post(f"/backfills/sources/{source.pk}/try")
            settle()
        finally:
            server.shutdown()
    return Backfill.objects.latest("pk")


def in_bursts(*sizes):
    seconds = [second for second, size in enumerate(sizes) for _ in range(size)]
    return [event("START", "job", f"run{n}", f"2026-10-01T00:00:{each:02}.0004Z") for n, each in enumerate(seconds)]


def test_marquezs_events_that_share_a_time_across_pages_are_each_read_once(people, monkeypatch):
    monkeypatch.setattr(marquez, "PAGE_EVENTS", 4)
    pulled = pull_from_marquez(people, in_bursts(3, 3, 1, 19, 2, 4, 4))
    assert (pulled.state, pulled.new, pulled.known) == ("done", 36, 0)


@pytest.mark.parametrize(
    ("fault", "reason"), [({"reads_after": False}, "ignores `after`"), ({"max_limit": 4}, "More events have the time")]
)
def test_a_server_that_cannot_give_all_its_events_fails_the_backfill(people, monkeypatch, fault, reason):
    monkeypatch.setattr(marquez, "PAGE_EVENTS", 4)
    pulled = pull_from_marquez(people, in_bursts(2, 9), **fault)
    assert (pulled.state, reason in pulled.problems[0]) == ("failed", True)


def test_a_backfill_shows_why_its_event_is_quarantined_and_links_to_it(people):
    path = upload(people, as_lines([*some_events(1), event("DONE", "job", "r", "2026-10-01T00:00Z")]).encode())
    settle()
    page, address = people.auditor.page(path), Intake.objects.get(state="quarantined").get_absolute_url()
    assert all(words in page for words in ("Could not be read</dt><dd>1<", "“DONE” is not one of", f'"{address}"'))
    assert people.auditor.get(path)["quarantined"] == 1


@pytest.mark.parametrize("address", ["relative/folder", "/", "ftp://127.0.0.1", "http://a:b@127.0.0.1", "http://["])
def test_a_source_is_a_folder_apart_from_tieouts_or_an_address_without_a_password(people, address):
    with pytest.raises(BadInput):
        add_source(address, actor=people.admin.user)
