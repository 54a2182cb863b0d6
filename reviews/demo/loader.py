"""Feeds the demo bank to a running server, through the API and with tokens, as any bank would."""

import json
from collections.abc import Callable
from datetime import date

from lineage_app.accounts.roles import Role
from lineage_app.config.server import Server
from lineage_app.snapshots.store import scratch_folder
from reviews.demo import books, close, decisions, general_ledger, group, incident, report
from reviews.demo.people import Person
from reviews.demo.pipeline import LOAN_COLUMNS, LOANS, LOANS_EXPORT, Extract, Quarter
from reviews.demo.warehouse import CHANGED, PROPOSED

ACCOUNTS = {
    **{role.value: role for role in Role},
    "attester": Role.RISK_OFFICER,
    "schedule_preparer": Role.PREPARER,
    "schedule_reviewer": Role.RISK_OFFICER,
    "pipeline": Role.ENGINEER,
}


def load(server: Server, calendar: books.Calendar, password: str, say: Callable[[str], None]) -> None:
    """Loads the demo bank. It can be interrupted and run again, since nothing is added twice."""
    say("Adding people")
    staff = {name: Person.get_or_create(server, name, role, password) for name, role in ACCOUNTS.items()}
    pipeline, preparer = staff["pipeline"], staff["preparer"]
    ledger = books.generate(calendar)
    decisions.extend_deadline(staff, calendar.current)
    with scratch_folder() as folder:
        if not _filing_for(calendar.prior, preparer):
            say("Approving each job's first version, and the ledger's mapping")
            trial = Quarter(ledger, calendar.opening, folder)
            pipeline.send("POST", "/lineage/batch", trial.announcements())
            for name in trial.cells:  # a workbook is proposed as a file, here with the opening balances pasted in
                _upload(trial.extracts[name], pipeline)
            pipeline.wait_until_idle()
            decisions.approve_first_versions(staff, list(trial.versions.values()))
            preparer.send("PUT", f"/reports/{report.SLUG}", report.definition())
            decisions.approve_ledger_mapping(staff)
            group.add_entities(staff, calendar.opening)

            say(f"Running the pipeline for {calendar.prior}, and proving its filing")
            _upload_quarter(quarter := Quarter(ledger, calendar.prior, folder), staff)
            address = f"/reports/{report.SLUG}/filed-files?entity={report.ENTITY}&name=call-report-{quarter.period}.sdf"
            preparer.send("POST", address, report.as_filed(quarter.period, quarter.values()))
        if not _filing_for(calendar.current, preparer):
            preparer.wait_until_idle()
            say("Signing it, and approving a change for the next quarter")
            decisions.approve_declarations(staff)
            decisions.propose_change(staff, CHANGED)
            decisions.sign_prior_quarter(staff, _filing_for(calendar.prior, preparer))
            preparer.wait_until_idle()
            decisions.approve_open(staff, "change", "It follows the new product terms. Total deposits do not move.")

            say(f"Running the pipeline for {calendar.current}, and starting a draft from it")
            _upload_quarter(Quarter(ledger, calendar.current, folder), staff)
            draft = {"entity": report.ENTITY, "period": str(calendar.current), "rounding": "1000", "carry_text": True}
            preparer.send("POST", f"/reports/{report.SLUG}/filings", draft)
    preparer.wait_until_idle()
    say("Filing for the holding company, opening an incident, and taking the close halfway")
    group.file_deposits(staff, calendar.prior)
    incident.open_incident(staff)
    close.work_on(staff, _filing_for(calendar.current, preparer))
    decisions.propose_change(staff, PROPOSED)
    preparer.wait_until_idle()


def _filing_for(period: date, reader: Person) -> str:
    """Returns the address of the bank's filing for the period in the API, which is empty if there is none."""
    filings = (each for each in reader.get_list("/filings") if each["entity"] == report.ENTITY)
    return next((f"/filings/{each['id']}" for each in filings if each["period"] == str(period)), "")


def _upload(extract: Extract, pipeline: Person) -> None:
    pipeline.send("PUT", f"/snapshots/{extract.snapshot}", extract.path.read_bytes())


def _upload_quarter(quarter: Quarter, staff: decisions.Staff) -> None:
    pipeline, preparer, trial_balances = staff["pipeline"], staff["preparer"], f"/reports/{report.SLUG}/trial-balances"
    if all(each["period"] != str(quarter.period) for each in preparer.get_list(trial_balances)):
        about = f"entity={report.ENTITY}&period={quarter.period}&name=trial-balance-{quarter.period}.csv"
        preparer.send("POST", f"{trial_balances}?{about}", general_ledger.trial_balance(is_current=quarter.is_current))
    for extract in (*quarter.batches, *quarter.extracts.values()):
        _upload(extract, pipeline)
    if not pipeline.get_list(f"/pipelines?run_id={quarter.validation.report.run_id}"):
        records = "\n".join(json.dumps(each.as_json()) for each in quarter.validation.records)
        pipeline.send("POST", "/item-records", records.encode())
        pipeline.send("POST", "/pipeline-reports", quarter.validation.report.as_json())
    pipeline.wait_until_idle()  # for the item records, without which the dead-lettered entry looks lost
    pipeline.send("POST", "/lineage/batch", quarter.events)
    if LOANS in quarter.extracts and not pipeline.get_list("/reconciliations"):
        sides = {"left": quarter.extracts[LOANS].snapshot, "right": quarter.extracts[LOANS_EXPORT].snapshot}
        created = pipeline.send("POST", "/reconciliations", {**sides, "key": ["LN_NO"], "columns": LOAN_COLUMNS})
        # Waited for, so that the lines are proved once and not again when it ends.
        while pipeline.send("GET", f"/reconciliations/{created['id']}")["state"] == "pending":
            pipeline.pause()
