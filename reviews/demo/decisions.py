"""The proposals, decisions and signatures of the demo bank's people. A step that was taken is not repeated."""

import textwrap
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Any

from django.utils import timezone

from reviews.demo import general_ledger, report
from reviews.demo.form import SCHEDULES
from reviews.demo.people import Person
from reviews.demo.warehouse import CHANGED, PROPOSED, Model

Staff = Mapping[str, Person]
# The least time that is left to file, however long ago the quarter ended.
DAYS_LEFT = 14
_AGREES = "It agrees with the instructions for the Call Report."
_CHANGES = {
    CHANGED: {
        "reason": "Checking balances of $25,000 or more now earn interest, so they belong on line 13.a.(2).",
        "ticket": "REG-412",
        "fallback_plan": "Run 4f1c9a2 again, and move these balances with an adjustment.",
    },
    PROPOSED: {
        "reason": "The legacy loans booked before July 2019 are being sold, so they move to line 4.a.",
        "ticket": "REG-437",
        "fallback_plan": "Run 4f1c9a2 again. Nothing downstream changes shape.",
    },
}
# By kind: what the engineer adds to the declaration that a finding offers.
_DECLARATIONS = {
    "constant": {
        "value": "Deposit insurance limit",
        "reason": "The first $250,000 of each depositor's balance is insured, so only the rest is reported.",
    },
    "period": {"reason": "The change over the quarter starts from the equity at the prior quarter-end."},
}


def extend_deadline(staff: Staff, period: date) -> None:
    """Allows more days to file if the quarter ended too long ago for its close to be still under way."""
    admin, days = staff["admin"], (timezone.localdate() - period).days + DAYS_LEFT
    if (policy := admin.send("GET", "/policy"))["days_to_file"] < days:
        if not admin.get_list("/proposals?kind=policy&state=open"):
            admin.send("PUT", "/policy", policy | {"days_to_file": days})
        approve_open(staff, "policy", "The regulator has granted an extension.")


def approve_open(staff: Staff, kind: str, comment: str) -> None:
    officer = staff["risk_officer"]
    proposals = officer.get_list(f"/proposals?kind={kind}&state=open")
    with ThreadPoolExecutor(2) as pool:  # most of a decision's time goes on its password
        list(pool.map(lambda each: officer.approve(each["id"], comment), proposals))


def approve_first_versions(staff: Staff, versions: list[dict[str, Any]]) -> None:
    """Proposes and approves each job's first version, before it has run."""
    for version in versions:
        _propose(staff["pipeline"], version | {"reason": "The job's first version.", "ticket": "REG-400"})
    staff["pipeline"].wait_until_idle()
    approve_open(staff, "change", _AGREES)


def approve_ledger_mapping(staff: Staff) -> None:
    if not staff["preparer"].get_list("/proposals?kind=ledger_mapping"):
        staff["preparer"].send("PUT", f"/reports/{report.SLUG}/ledger-mapping", general_ledger.mapping())
    approve_open(staff, "ledger_mapping", "Each range agrees with the chart of accounts.")


def approve_declarations(staff: Staff) -> None:
    """Proposes and approves the declarations that findings offer. Each holds for a version, so for both quarters."""
    engineer = staff["engineer"]
    approve_open(staff, "declaration", _AGREES)  # left by an interrupted load
    engineer.wait_until_idle()
    offers = (finding["declaration"] for finding in engineer.get_list("/findings?state=open"))
    for kind, offer in {offer["kind"]: offer for offer in offers if offer}.items():
        engineer.send("POST", "/declarations", offer | _DECLARATIONS[kind])
    approve_open(staff, "declaration", _AGREES)
    engineer.wait_until_idle()


def propose_change(staff: Staff, model: Model) -> None:
    version = {"job": {"namespace": report.ENTITY, "name": model.job}, "transform_version": model.version}
    _propose(staff["pipeline"], version | {"sql": textwrap.dedent(model.sql).strip(), **_CHANGES[model]})


def _propose(pipeline: Person, change: dict[str, Any]) -> None:
    title = f"{change['job']['name']}, version {change['transform_version']}"
    if all(each["title"] != title for each in pipeline.get_list("/changes")):
        pipeline.send("POST", "/changes", change | {"author": "engineer"})


def sign_prior_quarter(staff: Staff, filing: str) -> None:
    preparer, officer = staff["preparer"], staff["risk_officer"]
    _waive_the_opening_equity(staff)
    _ask_about_the_loans(f"{filing}/lines/RCONB528/questions", preparer, officer)
    if preparer.send("GET", f"{filing}/sign-off")["next"] == "prepared":
        for schedule in SCHEDULES:
            officer.send("POST", f"{filing}/schedules/{schedule}/ticks", {})
    sign(staff, filing)


def sign(staff: Staff, filing: str) -> None:
    (preparer := staff["preparer"]).wait_until_idle()
    signers = {"prepared": preparer, "reviewed": staff["risk_officer"], "attested": staff["attester"]}
    while meaning := preparer.send("GET", f"{filing}/sign-off")["next"]:
        signers[meaning].sign(f"{filing}/signatures", meaning)


def _waive_the_opening_equity(staff: Staff) -> None:
    preparer = staff["preparer"]
    if not preparer.get_list("/proposals?kind=waiver"):
        reason = "No snapshot was kept of the quarter before. Its equity agrees with the audited statements."
        for finding in preparer.get_list("/findings?state=open"):
            preparer.send("POST", f"/findings/{finding['id']}/waivers", {"reason": reason})
    approve_open(staff, "waiver", "For this quarter only. The next has its snapshots.")


def _ask_about_the_loans(questions: str, preparer: Person, officer: Person) -> None:
    if not officer.get_list(questions):
        officer.send("POST", questions, {"text": "Does this include the loans in the retired servicing system?"})
    if not (question := officer.get_list(questions)[0])["answers"]:
        answer = "Yes: $512,040.10, from its export. They have their own entry in the bridge."
        preparer.send("POST", f"{questions}/{question['id']}/answers", {"text": answer})
