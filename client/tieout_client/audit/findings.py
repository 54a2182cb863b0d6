"""Findings as they stood on the last day, with their age, and the waivers that were in force."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tieout_client.audit.entries import Days, Entry, amount, in_words, table
from tieout_client.audit.proposals import Proposal, Proposals
from tieout_client.workbooks import Sheet
from tieout_engine.money import DOLLAR

_ENDINGS = {"finding_closed": "The finding closed", "finding_updated": "The finding changed"}


@dataclass
class Waiver:
    given: Entry
    proposal: Proposal
    ended: Entry | None = None


@dataclass
class Finding:
    opened: Entry
    facts: dict[str, Any]
    closed_at: datetime | None = None
    waiver: Waiver | None = None


class Findings:
    def __init__(self, days: Days, proposals: Proposals) -> None:
        self._days, self._proposals = days, proposals
        self._all: dict[int, Finding] = {}
        self._waivers: list[Waiver] = []

    def add(self, entry: Entry) -> None:
        number = entry.facts["id"]
        if entry.kind == "finding_opened":
            self._all[number] = Finding(entry, entry.facts)
        if (finding := self._all.get(number)) is None:  # a comment on one that closed before the range
            return
        if entry.at <= self._days.end:
            finding.facts = finding.facts | entry.facts
        if finding.waiver and "state" in entry.facts:
            finding.waiver.ended, finding.waiver = entry, None
        if entry.kind == "finding_waived":
            if (proposal := self._proposals.carried_out_by(entry, "waiver")) is None:
                raise ValueError(f"entry {entry.number} waives a finding without an approval")
            finding.waiver = Waiver(entry, proposal)
            self._waivers.append(finding.waiver)
        elif entry.kind == "finding_closed":
            finding.closed_at = entry.at
            if entry.at < self._days.start:
                del self._all[number]

    def sheets(self, as_of: datetime) -> list[Sheet]:
        def age(finding: Finding) -> int:
            return (min(finding.closed_at or as_of, as_of, self._days.end).date() - finding.opened.at.date()).days

        columns: dict[str, Callable[[Finding], object]] = {
            "Finding": lambda each: each.facts["id"],
            "State on the last day": lambda each: in_words(each.facts["state"]),
            "Opened": lambda each: each.opened.at,
            "Closed": lambda each: each.closed_at,
            "Age in days": age,
            "Owner": lambda each: each.facts.get("owner"),
            "Due": lambda each: each.facts.get("due_on"),
            **{title: _of_finding(value_of) for title, value_of in _STATED.items()},
            "Entry": lambda each: each.opened.number,
        }
        findings = [each for each in self._all.values() if each.opened.at <= self._days.end]
        waivers = [each for each in self._waivers if self._days.overlaps(each.given.at, each.ended and each.ended.at)]
        return [table("Waivers", waivers, _WAIVER_COLUMNS), table("Findings", findings, columns)]


Stated = Callable[[dict[str, Any]], object]


def _of_finding(value_of: Stated) -> Callable[[Finding], object]:
    return lambda finding: value_of(finding.facts)


def _as_waived(value_of: Stated) -> Callable[[Waiver], object]:
    return lambda waiver: value_of(waiver.given.facts)


_STATED: dict[str, Stated] = {
    "Kind": lambda facts: in_words(facts["kind"]),
    "Subject": lambda facts: facts["subject"],
    "Amount": lambda facts: amount(facts["amount"]),
    "Currency": lambda facts: facts["amount"] and facts.get("currency", DOLLAR),
    "Message": lambda facts: facts["message"],
}
_WAIVER_COLUMNS: dict[str, Callable[[Waiver], object]] = {
    "Proposal": lambda waiver: str(waiver.proposal),
    "Finding": lambda waiver: waiver.given.facts["id"],
    "From": lambda waiver: waiver.given.at,
    "Until": lambda waiver: waiver.ended and waiver.ended.at,
    "Why it ended": lambda waiver: waiver.ended and _ENDINGS.get(waiver.ended.kind, "It was revoked"),
    "Proposed by": lambda waiver: waiver.proposal.first.actor,
    "Approved by": lambda waiver: waiver.proposal.approved_by,
    "Reason": lambda waiver: waiver.proposal.facts["reason"],
    **{title: _as_waived(value_of) for title, value_of in _STATED.items()},
    "Entry": lambda waiver: waiver.given.number,
}
