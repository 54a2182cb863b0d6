"""The proposals, decisions and signatures of the demo bank's people. A step that was taken is not repeated."""

import textwrap
from collections.abc import Mapping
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
    for proposal in officer.get_list(f"/proposals?kind={kind}&state=open"):
        officer.approve(proposal["id"], comment)


def approve_first_versions(staff: Staff, versions: list[dict[str, Any]]) -> None:
    """Proposes and approves each job's first version, before it has run."""
    pipeline = staff["pipeline"]
    proposed = {each["job"]["name"] for each in pipeline.get_list("/changes")}
    for version in versions:
        if version["job"]["name"] not in proposed:
            words = {"reason": "The job's first version.", "ticket": "REG-400", "author": "engineer"}
            pipeline.send("POST", "/changes", version | words)
    pipeline.wait_until_idle()
    approve_open(staff, "change", "It agrees with the instructions for the Call Report.")


def approve_ledger_mapping(staff: Staff) -> None:
    if not staff["preparer"].get_list("/proposals?kind=ledger_mapping"):
        staff["preparer"].send("PUT", f"/reports/{report.SLUG}/ledger-mapping", general_ledger.mapping())
    approve_open(staff, "ledger_mapping", "Each range agrees with the chart of accounts.")


def approve_declarations(staff: Staff) -> None:
    """Proposes and approves the declarations that findings offer. Each holds for a version, so for both quarters."""
    engineer = staff["engineer"]
    made = [each["content"]["kind"] for each in engineer.get_list("/proposals?kind=declaration")]
    offers = (finding["declaration"] for finding in engineer.get_list("/findings?state=open"))
    for kind, offer in {offer["kind"]: offer for offer in offers if offer and offer["kind"] not in made}.items():
        engineer.send("POST", "/declarations", offer | _DECLARATIONS[kind])
    approve_open(staff, "declaration", "It agrees with the instructions for this line.")
    engineer.wait_until_idle()


def propose_change(staff: Staff, model: Model) -> None:
    if all(each["transform_version"] != model.version for each in staff["pipeline"].get_list("/changes")):
        version = {"job": {"namespace": report.ENTITY, "name": model.job}, "transform_version": model.version}
        body = {**version, "sql": textwrap.dedent(model.sql).strip(), "author": "engineer", **_CHANGES[model]}
        staff["pipeline"].send("POST", "/changes", body)


def sign_prior_quarter(staff: Staff, filing: str) -> None:
    preparer, officer = staff["preparer"], staff["risk_officer"]
    _waive_the_unproven_loans(staff)
    _ask_about_the_loans(f"{filing}/lines/RCONB528/questions", preparer, officer)
    if preparer.send("GET", f"{filing}/sign-off")["next"] == "prepared":
        for schedule in SCHEDULES:
            officer.send("POST", f"{filing}/schedules/{schedule}/ticks", {})
    preparer.wait_until_idle()
    signers = {"prepared": preparer, "reviewed": officer, "attested": staff["attester"]}
    while meaning := preparer.send("GET", f"{filing}/sign-off")["next"]:
        signers[meaning].sign(f"{filing}/signatures", meaning)


def _waive_the_unproven_loans(staff: Staff) -> None:
    preparer = staff["preparer"]
    if not preparer.get_list("/proposals?kind=waiver"):
        reason = "No snapshot of the retired system was taken. Its export agrees with the servicer's statement."
        for finding in preparer.get_list("/findings?state=open&kind=line_not_proven"):
            preparer.send("POST", f"/findings/{finding['id']}/waivers", {"reason": reason})
    approve_open(staff, "waiver", "For this quarter only. Reconcile the export before the next.")


def _ask_about_the_loans(questions: str, preparer: Person, officer: Person) -> None:
    if not officer.get_list(questions):
        officer.send("POST", questions, {"text": "Does this include the loans in the retired servicing system?"})
    if not (question := officer.get_list(questions)[0])["answers"]:
        answer = "Yes: $512,040.10, from its export. They have their own entry in the bridge."
        preparer.send("POST", f"{questions}/{question['id']}/answers", {"text": answer})
