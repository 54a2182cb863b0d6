"""Takes the journal's entries in order, and gives the sheets of an audit's workbook."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from tieout_client.audit import NOT_COVERED
from tieout_client.audit.access import Access
from tieout_client.audit.configuration import Configuration
from tieout_client.audit.entries import Days, Entry, Topic, topic_of
from tieout_client.audit.findings import Findings
from tieout_client.audit.incidents import Incidents
from tieout_client.audit.proposals import Proposals
from tieout_client.audit.runs import Runs
from tieout_client.proofs.notes import Checkpoint, encoded
from tieout_client.workbooks import MAX_CHARACTERS, Sheet
from tieout_engine.text import shortened, storable

_CONTENTS = {
    "Proposals": "Every proposal that was open or acted on in these days. A baseline has a row for each job.",
    "Decisions": "All that happened to those proposals, before and after these days too.",
    "Policy": "Every change of policy up to the last day. Before the first, the defaults held.",
    "Reports": "Each line, rule, edit and threshold that changed in these days, with or without an approval.",
    "Other changes": "Tags, scope, entities, owners, assignments, retention, holds, roots, sources and keys.",
    "Unapproved runs": "Runs in scope that ran or arrived in these days without an approval, and their state now.",
    "Roles": "Each role that was held in these days, whenever it was given. A new limit starts a new row.",
    "Tokens": "Each token that was valid in these days. It works only while its owner holds a role.",
    "Changes of access": "Requests, confirmations, resets, locks and all other changes to accounts in these days.",
    "Incidents": "Each incident that was open in these days.",
    "Incident history": "All that was measured and decided in those incidents, before and after these days too.",
    "Waivers": "Each waiver that was in force in these days.",
    "Findings": "Each finding that was not closed before these days. Its age runs until it closed, or to the last day.",
    "Journal": "Every kind of entry, how many these days have, and whether this workbook draws on it.",
}


class Lists:
    """Keeps what the sheets need, and of any other entry only a count."""

    def __init__(self, days: Days) -> None:
        self.days, self._day_texts = days, (str(days.first), str(days.last))
        self.masked: list[int] = []
        self._counts: Counter[tuple[str, bool]] = Counter()
        self._latest = ""
        proposals = self._proposals = Proposals(days)
        self._runs, self._access, self._incidents = Runs(days), Access(days), Incidents(days)
        self._configuration, self._findings = Configuration(days, proposals), Findings(days, proposals, self._incidents)
        self._readers: dict[Topic | None, Callable[[Entry], None]] = {
            Topic.PROPOSALS: proposals.add,
            Topic.CONFIGURATION: self._configuration.add,
            Topic.RUNS: self._runs.add,
            Topic.ACCESS: self._access.add,
            Topic.INCIDENTS: self._incidents.add,
            Topic.FINDINGS: self._findings.add,
        }

    @property
    def as_of(self) -> datetime:
        return datetime.fromisoformat(self._latest)

    def count(self, kind: str, received_at: str) -> None:
        """Notes an entry of any kind. Its time is as its envelope has it, which sorts as text."""
        self._counts[kind, self._day_texts[0] <= received_at[:10] <= self._day_texts[1]] += 1
        self._latest = max(self._latest, received_at)

    def add(self, entry: Entry) -> None:
        """Adds an entry that has a topic. One that is only named like its topic's goes among the other changes."""
        topic, facts = topic_of(entry.kind), entry.facts
        is_wording = entry.kind.endswith(("_proposed", "_edited"))
        if (topic is Topic.ACCESS and "user" not in facts) or (is_wording and "digest" not in facts):
            topic = Topic.CONFIGURATION
        self._readers[topic](entry)

    def sheets(self, checkpoint: Checkpoint) -> list[Sheet]:
        kinds = [
            [kind, self._counts[kind, True], "Yes" if topic_of(kind) else "No"]
            for kind in sorted({kind for kind, _ in self._counts})
        ]
        sheets = [
            *self._proposals.sheets(),
            *self._configuration.sheets(),
            *self._runs.sheets(),
            *self._access.sheets(),
            *self._incidents.sheets(),
            *self._findings.sheets(self.as_of),
            Sheet("Journal", ["Kind of entry", "In these days", "Drawn on"], kinds),
        ]
        sheets.insert(0, self._cover(checkpoint, sheets))
        return [sheet._replace(rows=[list(map(_for_a_cell, row)) for row in sheet.rows]) for sheet in sheets]

    def _cover(self, checkpoint: Checkpoint, sheets: list[Sheet]) -> Sheet:
        rows: list[Sequence[object]] = [
            ["From", self.days.first],
            ["Until", self.days.last],
            ["As of", self.as_of],
            ["Times", "All days and times are in UTC. “Entry” is the number of the journal entry behind a row."],
            ["Journal", f"{checkpoint.origin}, {checkpoint.size:,} entries, root {encoded(checkpoint.root)}"],
            ["To check it", "Run tieout-client verify on the zip that this workbook came in."],
            ["Masked entries", ", ".join(map(str, self.masked)) or "None"],
            [],
            *([sheet.name, _CONTENTS[sheet.name]] for sheet in sheets),
            [],
            *(["Not covered", each] for each in NOT_COVERED),
        ]
        return Sheet("About", ["Audit pack", "Details"], rows)


def _for_a_cell(value: Any) -> object:
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ", "seconds")
    # The entry has it whole. A spreadsheet counts an emoji as two characters.
    return shortened(storable(value), MAX_CHARACTERS // 2) if isinstance(value, str) else value
