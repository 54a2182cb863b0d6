"""Runs a small bank through every feature, and keeps what it stored and what the API then said."""

import gzip
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from unittest.mock import patch

from django.conf import settings
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from lineage_app.journal.models import Payload
from lineage_app.journal.sealing.keys import Keys, save_keys
from reviews.evidence.integrity.backups import back_up
from tests.evidence.integrity.busy_bank import busy_bank
from tests.evidence.integrity.superuser import ALL_IS_WELL, seal, verdict
from tests.evidence.packs import Downloaded
from tests.releases import ROOT, stored
from tests.releases.stored.asking import ask, serving, without_wording
from tests.support import PASSWORD
from tests.support.bank import PERIOD, Bank, Line, settle
from tests.support.desk import TOTAL, Desk, version
from tests.support.events import event
from tests.support.people import People
from tests.support.services import postgresql_programs
from tieout_client import Client, Snapshot
from tieout_client.emit.outbox import close_outboxes
from tieout_client.items import Options, Pipeline, TieoutSink

NOT_A_SECRET = "for-tests-only-and-not-a-secret!"
WITHOUT_VOIDS = f"{TOTAL} WHERE kind <> 'void'"


def main():
    fixtures, scratch = map(Path, sys.argv[1:])
    fixtures.mkdir(parents=True)
    _start_empty()
    desk = Desk(Bank(people := People(), scratch))
    with patch("socket.gethostname", return_value="pipeline-host"):
        made = _work(desk)
        spooled_run = _load_fees(scratch, "2026-12-31")
        close_outboxes()
    pack = Downloaded(people.auditor, f"/filings/{made.line.filing}", scratch)
    tokens = {name: person.token for name, person in vars(people).items()}
    questions = _questions(people.auditor, made)
    journal = "\n".join(each.content.decode() for each in Payload.objects.all())
    answers = {question: ask(tokens, question, body) for question, body in questions.items()}
    assert not (failed := {question: each for question, each in answers.items() if each["status"] >= 300}), failed
    settle()
    seal()
    assert verdict() == ALL_IS_WELL
    recorded = {
        "at": timezone.now().isoformat(),
        "password": PASSWORD,
        "tokens": tokens,
        "signed_filing": made.line.filing,
        "prepared_filing": made.fees.filing,
        "undecided_change": made.undecided,
        "spooled_run": spooled_run,
        "questions": questions,
        "answers": without_wording(answers, journal),
    }
    stored.write_json(fixtures / stored.ANSWERS, recorded)
    shutil.make_archive(fixtures / Path(stored.SPOOL).stem, "zip", scratch / "spool", "queue")
    if connection.vendor == "sqlite":
        (fixtures.parent / stored.PACK).write_bytes(pack.content)
        shutil.copy(scratch / "key.txt", fixtures.parent / stored.KEY)
        back_up(fixtures / stored.BACKUP)
        (fixtures / stored.BACKUP).chmod(0o644)
    else:
        _dump(fixtures)
    _refuse_traces_of_this_machine([*fixtures.iterdir(), *fixtures.parent.glob(stored.PACK)], scratch, journal)


def _start_empty():
    settings.ALLOWED_HOSTS.append("testserver")
    settings.SECRET_KEY = NOT_A_SECRET
    (settings.TIEOUT_HOME / "secret-key").write_text(NOT_A_SECRET)
    PBKDF2PasswordHasher.iterations = 1000  # it is quicker, and a hash states its own count
    call_command("migrate", verbosity=0)
    save_keys(Keys(f"tieout/{NOT_A_SECRET[:-1]}", NOT_A_SECRET.encode()), replace=True)


def _work(desk):
    bank, people = desk.bank, desk.people
    with serving(people.engineer.token):
        _load_fees(bank.folder, PERIOD)
        assert Client().flush()
    fees = {"code": "F1", "title": "Fees", "dataset": {"namespace": "ledger", "name": "totals"}, "column": "amount"}
    people.preparer.api("PUT", "/reports/fees", {"title": "Fee income", "lines": [fees]})
    body = {"entity": "bank", "period": PERIOD, "rounding": "1", "values": {"F1": "350"}}
    filing = people.preparer.api("POST", "/reports/fees/filings", body).json()["id"]
    settle()

    made = busy_bank(desk, with_pointer=False)
    made.fees = Line(bank, filing, "F1")
    assert (made.line["status"], made.fees["status"]) == ("proven", "proven")
    desk.sign(made.line, "attested")
    desk.sign(made.fees)
    made.approved = desk.approved("report", WITHOUT_VOIDS, "v2")
    people.risk_officer.api("POST", "/retention/holds", {"covers": "filing", "filing": filing, "reason": "A dispute."})
    made.event = event("COMPLETE", "export", "sent-twice", bank.clock)
    bank.send(made.event, {"eventType": "START"})
    return made


def _load_fees(folder, period):
    """A job that is code, with item records. Returns its run's id."""
    rows, types = [("F1", 250), ("F2", 100)], {"id": "VARCHAR", "amount": "DECIMAL(18,2)"}
    (folder / "fees.csv").write_text("id,amount\n" + "".join(f"{key},{amount}\n" for key, amount in rows))
    (folder / "totals.csv").write_text(f"id,amount\n{period},350\n")
    fees = Snapshot("ledger", "fees", folder / "fees.csv", fields=types, row_key="id", system_of_record=True)
    logic = {"version": "v1", "time_zone": "UTC", "parameters": {"reporting_date": period, "entity": "bank"}}
    with Client().run("jobs", "load_fees", inputs=[fees], **logic) as run:
        flow = Pipeline("Fees", items=Options.complete(), item_sinks=[TieoutSink()])
        read = flow.source("fees", rows, key=lambda row: row[0])
        added = read.aggregate("add", by=lambda row: period, initial=int, add=lambda total, row: total + row[1])
        added.sink("totals", lambda row: None)
        flow.run()
        run.output(Snapshot("ledger", "totals", folder / "totals.csv", fields=types, row_key="id"))
    return run.id


def _questions(auditor, made):
    """Each with its body. None of them stores anything that another's answer shows."""

    def each_of(path, *more):
        ids = [each["id"] for each in auditor.get(path)["results"]]
        assert ids, path
        return [path, *(f"{path}/{each}{rest}" for each in ids for rest in ("", *more))]

    paths = [
        *(path for listed in ("/findings", "/proposals", "/changes", "/reconciliations") for path in each_of(listed)),
        *each_of("/filings", "/sign-off"),
        *each_of("/pipelines", "/items.csv"),
        *(f"{line.path}{rest}" for line in (made.line, made.fees) for rest in ("", "/rows.csv", "/lists")),
        *(f"{made.line.path}/{rest}" for rest in ("questions", "samples", "ties")),
        *(f"/filings/{made.draft}/{rest}" for rest in ("file", "file/content")),
        *(f"/runs/{run}" for run in (made.run, made.revoked_run, *made.fees.runs)),
        *("/status", "/policy", "/reports/form", "/reports/fees", "/retention/policy", "/retention/holds"),
        *("/journal/key?retired=true", f"/journal/entries/1/proof?size={seal().size}"),
        "/scope?namespace=warehouse&name=entries",
        "/trace?namespace=warehouse&name=report&field=value",
        "/namespaces/warehouse/datasets/report/versions",
    ]
    return dict.fromkeys(f"auditor GET {path}" for path in paths) | {
        f"engineer GET /snapshots/{made.source.snapshot}": None,
        # These two hold the fingerprint of a version, and the identity of an event.
        "engineer POST /gate": version("report", WITHOUT_VOIDS, "v2"),
        "engineer POST /lineage": made.event,
    }


def _dump(fixtures):
    """As docs/operations.md says, but in plain SQL, which any later PostgreSQL reads."""
    command = [postgresql_programs() / "pg_dump", "--no-owner", os.environ["DATABASE_URL"]]
    dump = re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", subprocess.check_output(command))  # unknown to an older psql
    (fixtures / stored.DUMP).write_bytes(gzip.compress(dump, mtime=0))
    for name in ("broker", "cache", "scratch"):
        shutil.rmtree(settings.TIEOUT_HOME / name, ignore_errors=True)
    shutil.make_archive(fixtures / Path(stored.HOME).stem, "zip", settings.TIEOUT_HOME)


def _refuse_traces_of_this_machine(files, scratch, journal):
    traces = [str(scratch), f"{ROOT}/", f"{sys.prefix}/", f"{socket.gethostname()}-"]
    contents = {path: b"".join(_unpacked(path)) for path in files}
    for name, content in (contents | {"The journal": journal.encode()}).items():
        assert not (found := [each for each in traces if each.encode() in content]), f"{name} has {found}."


def _unpacked(path):
    if path.name.endswith(".tar.gz"):
        with tarfile.open(path) as archive:
            return [archive.extractfile(each).read() for each in archive]
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return [archive.read(each) for each in archive.namelist()]
    return [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()]
