"""States this release, and the latest version that it reads of each stored format.

A format's number goes up when an earlier reader would misread it. Every earlier number stays readable.
"""

from enum import StrEnum

RELEASE = "1.0.0"
# Raise it when the same evidence could get another verdict, so that lines are proved again.
ENGINE = 14


class Format(StrEnum):
    JOURNAL = "the journal"
    PACK = "evidence packs"
    AUDIT = "audit packs"
    BACKUP = "backups"
    SPOOL = "the spool"
    ITEMS = "item lineage"
    PARTS = "lists of parts"

    @property
    def latest(self) -> int:
        return _LATEST[self]

    def objection_to(self, stated: int) -> str:
        """Returns why a stated version cannot be read, as the end of a sentence. It is empty if it can be."""
        if stated <= self.latest:
            return ""
        return f"is in format {stated} of {self}, which is later than Tieout {RELEASE} reads. Use a later release"


_LATEST = {
    Format.JOURNAL: 1,
    Format.PACK: 3,
    Format.AUDIT: 1,
    Format.BACKUP: 1,
    Format.SPOOL: 1,
    Format.ITEMS: 1,
    Format.PARTS: 1,
}
