"""This release, and the latest version of each stored format that it reads. CONTRIBUTING.md says where each is stated.

A format's number goes up when an earlier reader would misread it. Every earlier number stays readable.
"""

from enum import StrEnum

RELEASE = "1.0.0"
# Raise it when the same evidence could get another verdict, so that lines are proved again.
ENGINE = 7


class Format(StrEnum):
    JOURNAL = "the journal"
    PACK = "evidence packs"
    BACKUP = "backups"
    SPOOL = "the spool"
    ITEMS = "item lineage"

    @property
    def latest(self) -> int:
        return _LATEST[self]

    def objection_to(self, stated: int) -> str:
        """Ends a sentence about what states that version. Empty if it can be read."""
        if stated <= self.latest:
            return ""
        return f"is in format {stated} of {self}, which is later than Tieout {RELEASE} reads. Use a later release"


_LATEST = {Format.JOURNAL: 1, Format.PACK: 2, Format.BACKUP: 1, Format.SPOOL: 1, Format.ITEMS: 1}
