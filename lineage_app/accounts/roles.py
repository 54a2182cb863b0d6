"""Who may do what. Every role can read lineage and filings."""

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
    CORRECT_LINEAGE = "correct lineage by hand", (Role.ENGINEER, Role.PREPARER)
    PREPARE_FILINGS = "define reports and create filings", (Role.PREPARER,)
    READ_ROWS = "see source rows", (Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR)
    FOLLOW_ITEMS = "follow items", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR)
    RECONCILE = "reconcile snapshots", (Role.ENGINEER, Role.PREPARER)
    REPLAY = "replay a filing", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR)
    WIDEN_SCOPE = "put something in regulatory scope", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER)
    NARROW_SCOPE = "propose to take something out of scope", (Role.ENGINEER, Role.PREPARER)
    PROPOSE_CHANGES = "propose changes", (Role.ENGINEER,)
    PROPOSE_EXCEPTIONS = "propose adjustments and waivers", (Role.PREPARER,)
    DECLARE = "propose declarations", (Role.ENGINEER, Role.PREPARER)
    DECIDE = "decide on a proposal", (Role.RISK_OFFICER,)
    WITHDRAW = "withdraw or decide on a proposal", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER)
    ASSIGN_FINDINGS = "give a finding an owner and a date", (Role.RISK_OFFICER,)
    COMMENT = "comment and ask questions", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR)
    ANSWER = "answer questions", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER)
    REVIEW_FILINGS = "review and attest filings", (Role.RISK_OFFICER,)
    SIGN = "sign a filing", (Role.PREPARER, Role.RISK_OFFICER)
    CONFIRM_ACCESS = "confirm a change to someone's access", (Role.RISK_OFFICER, Role.ADMIN)
    VERIFY = "start a verification", (Role.RISK_OFFICER, Role.AUDITOR, Role.ADMIN)
    READ_RETENTION = "see holds and expiries", (Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR, Role.ADMIN)
    HOLD_EVIDENCE = "place or release a legal hold", (Role.RISK_OFFICER, Role.ADMIN)
    TRY_EXPIRY = "make a dry run of an expiry", (Role.PREPARER, Role.RISK_OFFICER, Role.ADMIN)
    PROPOSE_EXPIRY = "propose an expiry", (Role.PREPARER, Role.RISK_OFFICER)
    REGISTER_SOURCES = "register sources to backfill from", (Role.ADMIN,)
    DISCARD_NOTICES = "discard notices that could not be sent", (Role.ADMIN,)
    SET_POLICY = "set the policy", (Role.ADMIN,)
    MANAGE_PEOPLE = "manage people", (Role.ADMIN,)

    def __init__(self, phrase: str, roles: tuple[Role, ...]) -> None:
        self.phrase = phrase
        self.held_by = roles

    @property
    def refusal(self) -> str:
        *others, last = (role.label.lower() for role in self.held_by)
        roles = f"{', '.join(others)} or {last}" if others else last
        return f"To {self.phrase} you need the {roles} role. An admin can give it to you."
