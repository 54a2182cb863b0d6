"""Who may do what. Every role can read lineage and filings."""

from enum import Enum

from django.db import models


class Role(models.TextChoices):
    ENGINEER = "engineer"
    PREPARER = "preparer"
    RISK_OFFICER = "risk_officer", "Risk officer"
    AUDITOR = "auditor"
    ADMIN = "admin"


class Ability(Enum):
    SEND_LINEAGE = "send events and snapshots", (Role.ENGINEER,)
    TAG_DATASETS = "tag datasets", (Role.ENGINEER,)
    PREPARE_FILINGS = "define reports and create filings", (Role.PREPARER,)
    READ_ROWS = "see source rows", (Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR)
    RECONCILE = "reconcile snapshots", (Role.ENGINEER, Role.PREPARER)
    REPLAY = "replay a filing", (Role.ENGINEER, Role.PREPARER, Role.RISK_OFFICER, Role.AUDITOR)
    MANAGE_PEOPLE = "manage people", (Role.ADMIN,)

    def __init__(self, phrase: str, roles: tuple[Role, ...]) -> None:
        self.phrase = phrase
        self.held_by = roles

    @property
    def refusal(self) -> str:
        *others, last = (role.label.lower() for role in self.held_by)
        roles = f"{', '.join(others)} or {last}" if others else last
        return f"To {self.phrase} you need the {roles} role. An admin can give it to you."
