"""Opens a release's data with today's code, carries on with it, and writes down what happened at each step."""

import argparse
import gzip
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from lineage_app.accounts.models import Token, User
from lineage_app.accounts.roles import Role
from lineage_app.core.work.tasks import do_pending
from lineage_app.findings.models import Finding
from lineage_app.graph.scope.models import ScopedRun
from reviews.filings.models import LineProof
from reviews.proposals.models import Proposal
from tests.evidence.integrity.superuser import seal, verdict
from tests.releases import stored
from tests.releases.stored.asking import ask, serving
from tests.support.bank import settle
from tests.support.services import postgresql_programs
from tieout_client import flush


def main():
    fixtures, scratch = map(Path, sys.argv[1:])
    recorded = stored.read_json(fixtures / stored.ANSWERS)
    then, tokens = datetime.fromisoformat(recorded["at"]), recorded["tokens"]
    PBKDF2PasswordHasher.iterations = 2000  # more than it was stored with, as after any later Django

    def answers():
        do_pending()
        settle()
        said = {question: ask(tokens, question, body) for question, body in recorded["questions"].items()}
        seal()
        return {"answers": said, "verdict": verdict()}

    _set_clock(then)
    _restore(fixtures)
    found = {"restored": answers()}
    proofs = LineProof.objects.filter(line__filing__progress__expired_at=None)
    later = "line__later_proof__engine", "line__later_proof__is_due_to_engine"
    found["proofs"] = list(proofs.values_list("engine", "is_frozen", *later))
    found["audit"] = _audit(tokens, scratch)
    call_command("rebuild")
    found["rebuilt"] = answers()
    _set_clock(then + timedelta(days=30 * 365))
    found["decades later"] = answers()
    found["carried on"] = _carry_on(recorded, fixtures, scratch)
    stored.write_json(scratch / stored.ANSWERS, found)


def _set_clock(moment):
    """So that nothing depends on the year in which the tests run. It goes on ticking."""
    offset = moment - datetime.now(UTC)

    class Shifted(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + offset

    timezone.datetime = Shifted


def _restore(fixtures):
    if connection.vendor == "sqlite":
        call_command("restore", fixtures / stored.BACKUP)
    else:
        shutil.unpack_archive(fixtures / stored.HOME, settings.TIEOUT_HOME)
        options = ["--no-psqlrc", "--quiet", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-"]
        command = [postgresql_programs() / "psql", *options, os.environ["DATABASE_URL"]]
        subprocess.run(command, input=gzip.decompress((fixtures / stored.DUMP).read_bytes()), check=True)
        call_command("migrate", verbosity=0)
    settings.SECRET_KEY = (settings.TIEOUT_HOME / "secret-key").read_text()  # as the next command would read it


def _audit(tokens, scratch):
    """Downloads an audit pack of all time, and returns what the tables say that it should list."""
    asked = ask(tokens, "auditor POST /audit/packs", {"first": "2020-01-01", "last": "2099-12-31"})
    settle()
    (scratch / stored.AUDIT_PACK).write_bytes(
        ask(tokens, f"auditor GET /audit/packs/{asked['body']['id']}.zip")["body"]
    )
    runs = ScopedRun.objects.filter(run__state="COMPLETE").exclude(proposal_id__isnull=False, is_ratified=False)
    return {
        "Proposals": [(each.title, each.get_state_display()) for each in Proposal.objects.all()],
        "Findings": [(each.pk, each.get_state_display()) for each in Finding.objects.all()],
        "Tokens": list(Token.objects.values_list("user__username", "pk")),
        "Roles": [
            (user.username, Role(role).label) for user in User.objects.filter(is_active=True) for role in user.roles
        ],
        "Unapproved runs": list(runs.values_list("run__run_id", "run__job__name")),
    }


def _carry_on(recorded, fixtures, scratch):
    """What the release left half done is finished with its passwords, its tokens and its key."""
    tokens, password, found = recorded["tokens"], {"password": recorded["password"]}, {}
    signing = f"risk_officer POST /filings/{recorded['prepared_filing']}/signatures"
    found["signature"] = ask(tokens, signing, {"meaning": "reviewed"} | password)
    change = f"/changes/{recorded['undecided_change']}"
    as_read = recorded["answers"][f"auditor GET {change}"]["body"]["digest"]
    decision = {"decision": "approve", "comment": "Read it.", "digest": as_read}
    found["decision"] = ask(tokens, f"risk_officer POST {change}/decisions", decision | password)

    shutil.unpack_archive(fixtures / stored.SPOOL, scratch / "spool")
    with serving(tokens["engineer"]):
        found["flush"] = flush.run(argparse.Namespace(wait=0))
    settle()
    found["spooled_run"] = ask(tokens, f"auditor GET /runs/{recorded['spooled_run']}")
    found["spooled_items"] = ask(tokens, f"auditor GET /pipelines?run_id={recorded['spooled_run']}")

    for _ in range(2):
        pack = ask(tokens, f"auditor GET /filings/{recorded['signed_filing']}/evidence.zip")
        settle()
    assert pack["status"] == 200, pack
    (scratch / stored.PACK).write_bytes(pack["body"])
    (scratch / stored.KEY).write_text(ask(tokens, "auditor GET /journal/key")["body"])
    seal()
    return found | {"verdict": verdict()}
