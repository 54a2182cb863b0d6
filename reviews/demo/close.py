"""The work that has been done on the current quarter's draft. A step that was taken is not repeated."""

import base64
from datetime import timedelta

from django.utils import timezone

from reviews.demo import report
from reviews.demo.decisions import Staff, approve_open
from reviews.demo.general_ledger import LATE_INVOICE
from reviews.demo.people import Person
from reviews.demo.warehouse import DISUSED

_REMAPPED = (
    "Money market accounts bear interest, and the product table now says so. Checking balances of $25,000 or more have "
    "also begun to earn interest. Both moved from line 13.a.(1) to 13.a.(2), and total deposits are not affected."
)


def work_on(staff: Staff, filing: str) -> None:
    """Takes the draft to the middle of its close, with something left for each person to do."""
    _adjust(staff, filing)
    staff["preparer"].wait_until_idle()
    _explain(staff["preparer"], filing)
    _sign_off_deposits(staff, filing)
    staff["preparer"].wait_until_idle()
    _hand_out_findings(staff)
    _propose_exceptions(staff["preparer"], staff["engineer"])


def _adjust(staff: Staff, filing: str) -> None:
    if not staff["preparer"].get_list(f"{filing}/adjustments"):
        invoice = f"Invoice 7731: two cash machines, delivered to Riverside. Total due: ${LATE_INVOICE:,}\n"
        entry = {
            "lines": dict.fromkeys(("RCON2145", "RCON2930", "RCOND985"), str(LATE_INVOICE)),
            "reason": "Two cash machines were delivered before the quarter ended. The invoice missed the extract.",
            "attachments": [{"name": "invoice-7731.txt", "content": base64.b64encode(invoice.encode()).decode()}],
        }
        staff["preparer"].send("POST", f"{filing}/adjustments", entry)
    approve_open(staff, "adjustment", "It agrees with the invoice, and the general ledger has it.")


def _explain(preparer: Person, filing: str) -> None:
    if not preparer.get_list(f"{filing}/edits?state=explained"):
        preparer.send("POST", f"{filing}/edits/Q210/explanation", {"text": _REMAPPED})
    for code in ("RCON6631", "RCON6636"):
        if not preparer.get_list(comments := f"{filing}/lines/{code}/movement/comments"):
            preparer.send("POST", comments, {"text": _REMAPPED})


def _sign_off_deposits(staff: Staff, filing: str) -> None:
    officer, assignments = staff["risk_officer"], f"/reports/{report.SLUG}/assignments"
    if not any(each["reviewer"] for each in officer.get_list(assignments)):
        people = {"preparer": "schedule_preparer", "reviewer": "schedule_reviewer"}
        officer.send("POST", assignments, {"schedules": ["RC-E", "RC-N"], **people})
    signed = len(officer.send("GET", f"{filing}/sign-off")["schedules"])
    for name, meaning in [("schedule_preparer", "prepared"), ("schedule_reviewer", "reviewed")][signed:]:
        staff[name].sign(f"{filing}/schedules/RC-E/sign-offs", meaning)


def _hand_out_findings(staff: Staff) -> None:
    officer, due_on = staff["risk_officer"], timezone.localdate() + timedelta(days=7)
    for finding in officer.get_list("/findings?state=open"):
        if not finding["owner"]:
            officer.send("PUT", f"/findings/{finding['id']}/assignment", {"owner": "preparer", "due_on": str(due_on)})


def _propose_exceptions(preparer: Person, engineer: Person) -> None:
    """Proposes a waiver and a removal from scope, and leaves them in the risk officer's queue."""
    if not preparer.get_list("/proposals?kind=waiver&state=open"):
        for finding in preparer.get_list("/findings?state=open&kind=reference_changed"):
            reason = "Money market accounts bear interest. The old mapping put them on line 13.a.(1) by mistake."
            preparer.send("POST", f"/findings/{finding['id']}/waivers", {"reason": reason})
    if not engineer.get_list("/proposals?kind=scope_removal"):
        reason = "It fed a survey of branches that the bank no longer files."
        engineer.send("POST", "/scope/removals", {"dataset": DISUSED, "reason": reason})
