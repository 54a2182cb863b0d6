"""The proposals, decisions and signatures of the demo bank's people. A step that was taken is not repeated."""

import textwrap
from collections.abc import Mapping
from datetime import timedelta

from django.utils import timezone

from reviews.demo import report
from reviews.demo.people import Person
from reviews.demo.warehouse import CHANGED, DISUSED, PROPOSED

Staff = Mapping[str, Person]
_CHANGES = {
    CHANGED: {
        "reason": "From July 1, checking balances of $25,000 or more earn interest, so they belong on line 13.a.(2).",
        "ticket": "REG-412",
        "fallback_plan": "Run 4f1c9a2 again, and move these balances with an adjustment.",
    },
    PROPOSED: {
        "reason": "The legacy loans booked before July 2019 are being sold, and are no longer held for investment.",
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


def approve_baseline(staff: Staff) -> None:
    engineer = staff["engineer"]
    while not engineer.get_list("/findings?kind=unapproved_version"):  # until the runs are in scope
        engineer.pause()
    if not engineer.get_list("/proposals?kind=baseline"):
        engineer.send("POST", "/baselines", {"reason": "The pipeline as it ran when the bank adopted Tieout."})
    for baseline in engineer.get_list("/proposals?kind=baseline&state=open"):
        staff["risk_officer"].approve(baseline["id"], "Each job agrees with the instructions for Schedule RC.")


def approve_declarations(staff: Staff) -> None:
    """Proposes and approves the declarations that findings offer. Each holds for a version, so for both quarters."""
    engineer = staff["engineer"]
    made = [each["content"]["kind"] for each in engineer.get_list("/proposals?kind=declaration")]
    offers = (finding["declaration"] for finding in engineer.get_list("/findings?state=open"))
    for kind, offer in {offer["kind"]: offer for offer in offers if offer and offer["kind"] not in made}.items():
        engineer.send("POST", "/declarations", offer | _DECLARATIONS[kind])
    for declaration in engineer.get_list("/proposals?kind=declaration&state=open"):
        staff["risk_officer"].approve(declaration["id"], "It agrees with the instructions for this line.")
    engineer.wait_until_idle()


def propose_changes(staff: Staff) -> None:
    for model, words in list(_CHANGES.items())[len(staff["pipeline"].get_list("/changes")) :]:
        version = {"job": {"namespace": report.ENTITY, "name": model.job}, "transform_version": model.version}
        body = {**version, "sql": textwrap.dedent(model.sql).strip(), "author": "engineer", **words}
        staff["pipeline"].send("POST", "/changes", body)


def propose_exceptions(staff: Staff) -> None:
    """Proposes a waiver and a removal from scope, and leaves them in the risk officer's queue."""
    preparer, officer, engineer = staff["preparer"], staff["risk_officer"], staff["engineer"]
    if not preparer.get_list("/proposals?kind=waiver&state=open"):
        for finding in preparer.get_list("/findings?state=open&kind=reference_changed"):
            due_on = timezone.localdate() + timedelta(days=5)
            officer.send("PUT", f"/findings/{finding['id']}/assignment", {"owner": "preparer", "due_on": str(due_on)})
            reason = "Money market accounts bear interest. The old mapping put them on line 13.a.(1) by mistake."
            preparer.send("POST", f"/findings/{finding['id']}/waivers", {"reason": reason})
    if not engineer.get_list("/proposals?kind=scope_removal"):
        reason = "It fed a survey of branches that the bank no longer files."
        engineer.send("POST", "/scope/removals", {"dataset": DISUSED, "reason": reason})


def sign_first_quarter(staff: Staff) -> None:
    preparer, officer = staff["preparer"], staff["risk_officer"]
    if (first_change := officer.get_list("/changes")[-1])["state"] == "validated":
        officer.approve(first_change["id"], "It follows the new product terms. Total deposits do not move.")
    if not any(each["state"] == "approved" for each in preparer.get_list("/proposals?kind=waiver")):
        _waive_the_unproven_loans(preparer, officer)
    first = f"/filings/{preparer.get_list('/filings')[-1]['id']}"
    _ask_about_the_loans(f"{first}/lines/RCONB528/questions", preparer, officer)
    if preparer.send("GET", f"{first}/sign-off")["next"] == "prepared":
        for _, code, *_ in report.LINES:
            officer.send("POST", f"{first}/lines/{code}/ticks")
    preparer.wait_until_idle()
    signers = {"prepared": preparer, "reviewed": officer, "attested": staff["attester"]}
    while meaning := preparer.send("GET", f"{first}/sign-off")["next"]:
        signers[meaning].send("POST", f"{first}/signatures", {"meaning": meaning, "password": preparer.password})


def _waive_the_unproven_loans(preparer: Person, officer: Person) -> None:
    if not preparer.get_list("/proposals?kind=waiver"):
        reason = "No snapshot of the retired system was taken in June. Its export agrees with the servicer's statement."
        for finding in preparer.get_list("/findings?state=open&kind=line_not_proven"):
            preparer.send("POST", f"/findings/{finding['id']}/waivers", {"reason": reason})
    for waiver in officer.get_list("/proposals?kind=waiver&state=open"):
        officer.approve(waiver["id"], "For this quarter only. Reconcile the export before the next.")


def _ask_about_the_loans(questions: str, preparer: Person, officer: Person) -> None:
    if not officer.get_list(questions):
        officer.send("POST", questions, {"text": "Does this include the loans in the retired servicing system?"})
    if not (question := officer.get_list(questions)[0])["answers"]:
        answer = "Yes: $512,040.10, from its export. They have their own entry in the bridge."
        preparer.send("POST", f"{questions}/{question['id']}/answers", {"text": answer})
