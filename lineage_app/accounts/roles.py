"""Who may do what. Every role can read lineage and filings, and all else is an `Ability`.

`User.can` is the one check. `User.require` raises where it says no, and a template asks `user|can:"READ_ROWS"`.
An action or a query requires its own ability. A view requires it too, or an API route `needs` it, so as to refuse
before it reads any input. Which records a limited auditor or token reaches is in `limits`.
"""

from enum import Enum

from django.db import models


class Role(models.TextChoices):
    ENGINEER = "engineer"
    PREPARER = "preparer"
    RISK_OFFICER = "risk_officer", "Risk officer"
    AUDITOR = "auditor"
    ADMIN = "admin"


# Given only with a second person: those that read rows, and admin, or an admin could make up the second person.
GUARDED_ROLES = frozenset({Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR, Role.ADMIN})
FIRST_ACCOUNT = f"tieout add-user NAME --role {Role.ADMIN} --role {Role.ENGINEER}"


class Ability(Enum):
    SEND_LINEAGE = "send events and snapshots", (Role.ENGINEER,)
    TAG_DATASETS = "tag datasets", (Role.ENGINEER,)
    EDIT_CATALOG = "set owners and definitions", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER)
    CORRECT_LINEAGE = "correct lineage by hand", (Role.ENGINEER, Role.PREPARER)
    PREPARE_FILINGS = "define reports and create filings", (Role.PREPARER,)
    UPLOAD_WORKBOOKS = "upload a workbook", (Role.PREPARER,)
    MANAGE_ENTITIES = "name entities and propose their parents", (Role.PREPARER,)
    READ_ROWS = "see source rows", (Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR)
    UNMASK = "unmask personal data", (Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR)  # with a clearance
    FOLLOW_ITEMS = "follow items", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR)
    RECONCILE = "reconcile snapshots", (Role.ENGINEER, Role.PREPARER)
    REPLAY = "replay a filing", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR)
    WIDEN_SCOPE = "put something in regulatory scope", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER)
    NARROW_SCOPE = "propose to take something out of scope", (Role.ENGINEER, Role.PREPARER)
    PROPOSE_CHANGES = "propose changes", (Role.ENGINEER,)
    PROPOSE_WORKBOOKS = "propose a change to a workbook", (Role.ENGINEER, Role.PREPARER)
    PROPOSE_EXCEPTIONS = "propose adjustments and waivers", (Role.PREPARER,)
    DECLARE = "propose declarations", (Role.ENGINEER, Role.PREPARER)
    DECIDE = "decide on a proposal", (Role.RISK_OFFICER,)
    WITHDRAW = "withdraw or decide on a proposal", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER)
    ASSIGN_FINDINGS = "give a finding an owner and a date", (Role.RISK_OFFICER,)
    COMMENT = "comment and ask questions", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR)
    ANSWER = "answer questions", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER)
    EXPLAIN_MOVEMENTS = "comment on a movement", (Role.PREPARER, Role.RISK_OFFICER)
    REVIEW_FILINGS = "review and attest filings", (Role.RISK_OFFICER,)
    SIGN = "sign a filing", (Role.PREPARER, Role.RISK_OFFICER)
    ASSIGN_SCHEDULES = "give a schedule its preparer and reviewer", (Role.PREPARER, Role.RISK_OFFICER)
    OPEN_INCIDENTS = "open an incident", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER)
    DECIDE_INCIDENTS = "decide on an incident", (Role.RISK_OFFICER,)
    CONFIRM_ACCESS = "confirm a change to someone's access", (Role.RISK_OFFICER, Role.ADMIN)
    VERIFY = "start a verification", (Role.RISK_OFFICER, Role.AUDITOR, Role.ADMIN)
    AUDIT = "get an audit pack", (Role.RISK_OFFICER, Role.AUDITOR)
    READ_RETENTION = "see holds and expiries", (Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR, Role.ADMIN)
    HOLD_EVIDENCE = "place or release a legal hold", (Role.RISK_OFFICER, Role.ADMIN)
    TRY_EXPIRY = "make a dry run of an expiry", (Role.PREPARER, Role.RISK_OFFICER, Role.ADMIN)
    PROPOSE_EXPIRY = "propose an expiry", (Role.PREPARER, Role.RISK_OFFICER)
    REGISTER_SOURCES = "register sources to backfill from", (Role.ADMIN,)
    MANAGE_ROOTS = "allow or remove a root", (Role.ADMIN,), ""
    DISCARD_NOTICES = "discard notices that could not be sent", (Role.ADMIN,)
    SET_POLICY = "set the policy", (Role.ADMIN,)
    MANAGE_PEOPLE = "manage people", (Role.ADMIN,)

    def __init__(self, phrase: str, roles: tuple[Role, ...], advice: str = "An admin can give it to you.") -> None:
        *others, last = (role.label.lower() for role in roles)
        choice = f"{', '.join(others)} or {last}" if others else last
        self.held_by, self.role_names = roles, choice
        self.refusal = f"To {phrase} you need the {choice} role. {advice}".strip()
