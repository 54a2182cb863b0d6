"""Findings as they stood on the last day, with their age, and the waivers that were in force."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tieout_client.audit.entries import Days, Entry, amount, in_words, table
from tieout_client.audit.incidents import Incidents
from tieout_client.audit.proposals import Proposals
from tieout_client.workbooks import Sheet
from tieout_engine.money import DOLLAR

_ENDINGS = {"finding_closed": "The finding closed", "finding_updated": "The finding changed"}


@dataclass
class Waiver:
    given: Entry
    # The proposal or the incident in which it was decided.
    basis: str = "No approval"
    proposed_by: str | None = None
    approved_by: str | None = None
    reason: str = ""
    ended: Entry | None = None


@dataclass
class Finding:
    opened: Entry
    facts: dict[str, Any]
    closed_at: datetime | None = None
    waiver: Waiver | None = None


class Findings:
    def __init__(self, days: Days, proposals: Proposals, incidents: Incidents) -> None:
        self._days, self._proposals, self._incidents = days, proposals, incidents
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
            finding.waiver = self._waiver(entry)
            self._waivers.append(finding.waiver)
        elif entry.kind == "finding_closed":
            finding.closed_at = entry.at
            if entry.at < self._days.start:
                del self._all[number]

    def _waiver(self, given: Entry) -> Waiver:
        """A finding is waived by a proposal, or by a decision not to amend a filing for that same error."""
        if proposal := self._proposals.carried_out_by(given, "waiver"):
            return Waiver(given, str(proposal), proposal.first.actor, proposal.approved_by, proposal.facts["reason"])
        if decisions := self._incidents.decisions_behind(given):
            basis = ", ".join(f"Incident {each.facts['incident']}" for each in decisions)
            deciders = " and ".join(dict.fromkeys(str(each.actor) for each in decisions))
            return Waiver(given, basis, None, deciders, " ".join(each.facts["reason"] for each in decisions))
        return Waiver(given)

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
    "Approval": lambda waiver: waiver.basis,
    "Finding": lambda waiver: waiver.given.facts["id"],
    "From": lambda waiver: waiver.given.at,
    "Until": lambda waiver: waiver.ended and waiver.ended.at,
    "Why it ended": lambda waiver: waiver.ended and _ENDINGS.get(waiver.ended.kind, "Its approval ended"),
    "Proposed by": lambda waiver: waiver.proposed_by,
    "Approved by": lambda waiver: waiver.approved_by,
    "Reason": lambda waiver: waiver.reason,
    **{title: _as_waived(value_of) for title, value_of in _STATED.items()},
    "Entry": lambda waiver: waiver.given.number,
}
