"""Feeds the demo bank to a running server, through the API and with tokens, as any bank would."""

import json
from collections.abc import Callable

from lineage_app.accounts.roles import Role
from lineage_app.config.server import Server
from lineage_app.snapshots.store import scratch_folder
from reviews.demo import books, decisions, report
from reviews.demo.people import Person
from reviews.demo.pipeline import LOAN_COLUMNS, LOANS, LOANS_EXPORT, Quarter

ACCOUNTS = {**{role.value: role for role in Role}, "attester": Role.RISK_OFFICER, "pipeline": Role.ENGINEER}
DEPOSITS_IN_THE_LEDGER = {
    "account": "2000–2299 Customer deposits",
    "balance": "4217880.91",
    "tolerance": "50.00",
    "reference": "Trial balance of 2026-09-30, page 2",
}


def load(server: Server, password: str, say: Callable[[str], None]) -> None:
    """Loads the demo bank. It can be interrupted and run again, since nothing is added twice."""
    say("Adding people")
    staff = {name: Person.get_or_create(server, name, role, password) for name, role in ACCOUNTS.items()}
    pipeline, preparer = staff["pipeline"], staff["preparer"]
    filed = {filing["period"] for filing in preparer.get_list("/filings")}
    ledger = books.generate()
    with scratch_folder() as folder:
        for period in books.QUARTERS:
            if str(period) not in filed:
                say(f"Running the pipeline for {period}")
                _upload_quarter(quarter := Quarter(ledger, period, folder), pipeline)
                # Together, so that proving the filing stands for the first replay of the runs that enter scope.
                preparer.send("PUT", f"/reports/{report.SLUG}", report.definition())
                _file(quarter, preparer)
            decisions.approve_baseline(staff)
    _tie_deposits(preparer)
    _wait_for_proofs(preparer, say)
    decisions.approve_declarations(staff)
    say("Measuring changes in dollars")
    decisions.propose_changes(staff)
    preparer.wait_until_idle()
    say("Signing the first quarter, and filling the risk officer's queue")
    decisions.sign_first_quarter(staff)
    decisions.propose_exceptions(staff)
    preparer.wait_until_idle()


def _upload_quarter(quarter: Quarter, pipeline: Person) -> None:
    for extract in quarter.extracts.values():
        pipeline.send("PUT", f"/snapshots/{extract.snapshot}", extract.path.read_bytes())
    for execution in quarter.executions:
        assert execution.report
        if not pipeline.get_list(f"/pipelines?run_id={execution.report.run_id}"):
            records = "\n".join(json.dumps(each.as_json()) for each in execution.records)
            pipeline.send("POST", "/item-records", records.encode())
            pipeline.send("POST", "/pipeline-reports", execution.report.as_json())
    pipeline.send("POST", "/lineage/batch", quarter.events)
    if LOANS in quarter.extracts and not pipeline.get_list("/reconciliations"):
        sides = {"left": quarter.extracts[LOANS].snapshot, "right": quarter.extracts[LOANS_EXPORT].snapshot}
        created = pipeline.send("POST", "/reconciliations", {**sides, "key": ["LN_NO"], "columns": LOAN_COLUMNS})
        # Waited for, so that the lines are proved once and not again when it ends.
        while pipeline.send("GET", f"/reconciliations/{created['id']}")["state"] == "pending":
            pipeline.pause()


def _file(quarter: Quarter, preparer: Person) -> None:
    address = f"/reports/{report.SLUG}/filed-files?entity={report.ENTITY}&name=call-report-{quarter.period}.sdf"
    preparer.send("POST", address, report.as_filed(quarter.period, quarter.values))


def _tie_deposits(preparer: Person) -> None:
    latest = max(preparer.get_list("/filings"), key=lambda filing: filing["period"])
    ties = f"/filings/{latest['id']}/lines/RCON2200/ties"
    if not preparer.get_list(ties):
        preparer.send("POST", ties, DEPOSITS_IN_THE_LEDGER)


def _wait_for_proofs(api: Person, say: Callable[[str], None]) -> None:
    shown = -1
    while api.send("GET", "/status")["pending"]:
        progress = [filing["progress"] for filing in api.get_list("/filings")]
        percent = 20 * int(5 * sum(progress) / len(progress))
        if percent > shown:
            shown = percent
            say(f"Replaying every hop: {percent}%")
        api.pause()
