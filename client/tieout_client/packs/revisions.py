"""Works out a filing's heading, definitions and values from the journal entries that created and revised it."""

from datetime import date
from decimal import Decimal

import msgspec

from tieout_client.packs import Document, require
from tieout_client.packs.journal import Entry, Journal
from tieout_engine import money
from tieout_engine.report_lines import Line


class Filed:
    """Holds the filing as the pack's journal has it. Making one raises BadPack if the entries do not follow on."""

    def __init__(self, filing: Document, journal: Journal) -> None:
        self.facts: Document = {"currency": money.DOLLAR} | journal.entry(filing["entry"], "filing_created").payload
        # By code, as the journal writes them. A blank line has none.
        self.values: dict[str, str] = self.facts["values"]
        self.revisions: list[int] = []
        # The adjustments that no longer count, because the value that they were entered against has changed.
        self.lapsed: set[int] = set()
        for entry in sorted(journal.of_kind("draft_revised"), key=lambda each: each.number):
            require(entry.payload, f"It rests on journal entry {entry.number}, and lacks it.")
            about = entry.payload["filing"], entry.payload.get("filing_entry", filing["entry"])
            require(about == (filing["id"], filing["entry"]), f"Journal entry {entry.number} is about another filing.")
            self._revise(entry)
        self.values = {code: value for code, value in self.values.items() if value is not None}
        self.definitions = {line.code: line for line in msgspec.convert(self.facts["lines"], list[Line])}
        self.entity: str = self.facts["entity"]
        self.period, self.rounding = date.fromisoformat(self.facts["period"]), Decimal(self.facts["rounding"])
        self.named_runs: list[str] = self.facts["named_runs"]

    def _revise(self, entry: Entry) -> None:
        for code, before in entry.payload["before"].items():
            follows_on = is_same_value(before, self.values.get(code))
            require(follows_on, f"It lacks a change to line {code} from before journal entry {entry.number}.")
        self.facts |= entry.payload
        self.values |= entry.payload["values"]
        if entry.payload["cause"] == "lapsed":
            self.lapsed.add(entry.payload["proposal"])
        self.revisions.append(entry.number)


def is_same_value(one: str | None, other: str | None) -> bool:
    """Returns whether two values are the same text, the same number, or both blank."""
    if one == other or one is None or other is None:
        return one == other
    try:
        return Decimal(one) == Decimal(other)
    except ArithmeticError:
        return False
