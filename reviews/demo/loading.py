"""Feeds the demo bank to a running server, through the API and with tokens, as any bank would."""

import http.client
import json
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.core.management import CommandError

from lineage_app.accounts.actions import add_token, add_user
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Role
from lineage_app.common import money
from lineage_app.config.server import Server
from lineage_app.snapshots.store import scratch_folder
from reviews.demo import books, report
from reviews.demo.pipeline import LOAN_COLUMNS, LOANS, LOANS_EXPORT, Quarter

PIPELINE_ACCOUNT = "pipeline"
THOUSAND = Decimal(1000)
DEPOSITS_IN_THE_LEDGER = {
    "account": "2000–2299 Customer deposits",
    "balance": "4217880.91",
    "tolerance": "50.00",
    "reference": "Trial balance of 2026-09-30, page 2",
}


@dataclass
class _Api:
    server: Server
    token: str

    def send(self, method: str, path: str, body: object = None) -> Any:
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with closing(http.client.HTTPConnection(self.server.host, self.server.port, timeout=60)) as connection:
            connection.request(method, f"/api/v1{path}", content, {"Authorization": f"Bearer {self.token}"})
            response = connection.getresponse()
            reply = response.read()
        if response.status >= 300:
            raise CommandError(f"{method} {path} answered {response.status}: {reply.decode()}")
        return json.loads(reply) if reply else None


def load(server: Server, password: str, say: Callable[[str], None]) -> None:
    """It can be interrupted and run again: what is already there is not added twice."""
    say("Adding people")
    for name, role in {**{role.value: role for role in Role}, PIPELINE_ACCOUNT: Role.ENGINEER}.items():
        if not User.objects.filter(username=name).exists():
            add_user(name, roles=[role], password=password, actor=None)
    pipeline, preparer = (
        _Api(server, add_token(User.objects.get(username=name), label="Demo loader", actor=None))
        for name in (PIPELINE_ACCOUNT, Role.PREPARER.value)
    )
    filed = {filing["period"] for filing in preparer.send("GET", "/filings")["results"]}
    ledger, quarters = books.generate(), []
    with scratch_folder() as folder:
        for period in (period for period in books.QUARTERS if str(period) not in filed):
            say(f"Running the pipeline for {period}")
            quarters.append(Quarter(ledger, period, folder))
            _deliver(quarters[-1], pipeline)
    # The report comes last. It puts the runs in scope, and proving the filings then stands for their first replay.
    preparer.send("PUT", f"/reports/{report.SLUG}", report.definition())
    for quarter in quarters:
        _file(quarter, preparer)
    _tie_deposits(preparer)
    _wait_for_proofs(preparer, say)


def _deliver(quarter: Quarter, pipeline: _Api) -> None:
    for extract in quarter.extracts.values():
        pipeline.send("PUT", f"/snapshots/{extract.snapshot}", extract.path.read_bytes())
    pipeline.send("POST", "/lineage/batch", quarter.events)
    if LOANS in quarter.extracts and not pipeline.send("GET", "/reconciliations")["results"]:
        sides = {"left": quarter.extracts[LOANS].snapshot, "right": quarter.extracts[LOANS_EXPORT].snapshot}
        created = pipeline.send("POST", "/reconciliations", {**sides, "key": ["LN_NO"], "columns": LOAN_COLUMNS})
        # Waited for, so that the lines are proved once and not again when it ends.
        while pipeline.send("GET", f"/reconciliations/{created['id']}")["state"] == "pending":
            pipeline.server.check()
            time.sleep(0.2)


def _file(quarter: Quarter, preparer: _Api) -> None:
    values = {code: str(money.to_nearest(value, THOUSAND)) for code, value in quarter.values.items()}
    filing = {"entity": report.ENTITY, "period": str(quarter.period), "rounding": str(THOUSAND), "values": values}
    preparer.send("POST", f"/reports/{report.SLUG}/filings", filing)


def _tie_deposits(preparer: _Api) -> None:
    latest = max(preparer.send("GET", "/filings")["results"], key=lambda filing: filing["period"])
    ties = f"/filings/{latest['id']}/lines/RCON2200/ties"
    if not preparer.send("GET", ties)["results"]:
        preparer.send("POST", ties, DEPOSITS_IN_THE_LEDGER)


def _wait_for_proofs(api: _Api, say: Callable[[str], None]) -> None:
    shown = None
    while api.send("GET", "/status")["pending"]:
        api.server.check()
        progress = [filing["progress"] for filing in api.send("GET", "/filings")["results"]]
        percent = 20 * int(5 * sum(progress) / len(progress))
        if percent != shown:
            say(f"Replaying every hop: {(shown := percent)}%")
        time.sleep(0.5)
