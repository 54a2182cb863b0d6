"""Proposals of every kind, with all that happened to each."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from tieout_client.audit.entries import Days, Entry, amount, in_words, table
from tieout_client.workbooks import Sheet
from tieout_engine.money import DOLLAR

_OPEN = {"validating", "validated", "failed", "returned"}
_STATES = {"validated": "Awaiting a decision", "failed": "Failed validation"}
_OUTCOMES = {"reject": "rejected", "return": "returned", "withdraw": "withdrawn", "revoke": "revoked"}
# The rest of a proposal's content can be a whole report.
_CONTENT = ("currency", "ticket", "fallback_plan", "is_emergency", "finding")


class Version(NamedTuple):
    namespace: str = ""
    job: str = ""
    label: str = ""
    fingerprint: str = ""


@dataclass
class Proposal:
    first: Entry
    # As it last read.
    facts: dict[str, Any] = field(default_factory=dict)
    versions: list[Version] = field(default_factory=list)
    steps: list[Entry] = field(default_factory=list)
    state: str = ""
    state_before_range: str = ""
    state_at_end: str = ""
    approvers_needed: int = 0
    approved_by: str = ""
    approved_at: datetime | None = None
    effective_from: str | None = None
    effective_until: str | None = None

    def __str__(self) -> str:
        return f"{in_words(self.facts['kind'])} {self.facts['id']}"

    def is_void(self, step: Entry) -> bool:
        """Returns whether a step approved it as it read before an edit or another validation."""
        return step.facts.get("choice") == "approve" and step.facts["digest"] != self.facts["digest"]

    def restate(self, facts: dict[str, Any]) -> None:
        self.facts |= facts
        self.state = facts.get("state", self.state)
        if self.state != "done":  # which is carried out at once
            self.approvers_needed = self.facts["approvers_needed"]
        if (content := facts.get("content")) is not None:
            stated = [each for each in content.get("versions", [content]) if "logic" in each]
            self.versions = [Version._make([*v["logic"]["job"], v["logic"]["label"], v["fingerprint"]]) for v in stated]
            self.facts["content"] = {name: content.get(name) for name in _CONTENT}

    def decide(self, decision: Entry) -> None:
        self.state = _OUTCOMES.get(decision.facts["choice"], self.state)
        approvals = [each for each in self.steps if each.facts.get("choice") == "approve" and not self.is_void(each)]
        if self.state == "revoked":
            last = decision.facts["effective_until"]
            self.effective_until = last and min(last, self.effective_until or last)
        elif decision.facts["choice"] == "approve" and len(approvals) >= self.approvers_needed:
            self.state, self.approved_at = "approved", decision.at
            self.approved_by = " and ".join(str(each.actor) for each in approvals)
            self.effective_from = max(filter(None, (each.facts["effective_from"] for each in approvals)), default=None)
            self.effective_until = min(filter(None, (e.facts["effective_until"] for e in approvals)), default=None)

    @property
    def decisions(self) -> str:
        return "; ".join(
            f"{_event(step)} by {step.actor}{' (void)' * self.is_void(step)} on {step.at.date()}: {_words(step)}"
            for step in self.steps
            if "choice" in step.facts
        )

    @property
    def currency(self) -> str | None:
        return (self.facts["content"]["currency"] or DOLLAR) if amount(self.facts["effect"]) else None


class Proposals:
    def __init__(self, days: Days) -> None:
        self._days = days
        self._all: dict[int, Proposal] = {}
        self._just_approved: dict[tuple[str, str | None], Proposal] = {}

    def add(self, entry: Entry) -> None:
        facts = entry.facts
        brief = entry._replace(facts={name: facts[name] for name in ("reason", "revision") if name in facts})
        if "choice" in facts:
            (proposal := self._all[facts["proposal"]]).steps.append(entry)
            proposal.decide(entry)
            if proposal.state == "approved":
                self._just_approved[facts["kind"], entry.actor] = proposal
        else:
            (proposal := self._all.setdefault(facts["id"], Proposal(brief))).steps.append(brief)
            proposal.restate(facts)
        if entry.at < self._days.start:
            proposal.state_before_range = proposal.state
        if entry.at <= self._days.end:
            proposal.state_at_end = proposal.state

    def carried_out_by(self, entry: Entry, kind: str) -> Proposal | None:
        """Returns the proposal whose last approval made this entry, which is its approver's next one of that sort."""
        return self._just_approved.pop((kind, entry.actor), None)

    def sheets(self) -> list[Sheet]:
        listed = [
            each
            for each in self._all.values()
            if each.state_before_range in _OPEN or any(self._days.has(step.at) for step in each.steps)
        ]
        versions = [_Row(each, version) for each in listed for version in each.versions or [Version()]]
        steps = [_Step(each, step) for each in listed for step in each.steps]
        return [table("Proposals", versions, _COLUMNS), table("Decisions", steps, _STEP_COLUMNS)]


class _Row(NamedTuple):
    proposal: Proposal
    version: Version


class _Step(NamedTuple):
    proposal: Proposal
    entry: Entry


def _event(step: Entry) -> str:
    return in_words(step.kind.removeprefix("proposal_"))


def _words(step: Entry) -> object:
    return step.actor and step.facts.get("comment", step.facts.get("reason"))


def _state(state: str) -> str:
    return _STATES.get(state, state.capitalize())


def _fact(name: str) -> Callable[[_Row], object]:
    return lambda row: row.proposal.facts[name]


_COLUMNS: dict[str, Callable[[_Row], object]] = {
    "Proposal": lambda row: str(row.proposal),
    "Kind": lambda row: in_words(row.proposal.facts["kind"]),
    "Title": _fact("title"),
    "State": lambda row: _state(row.proposal.state),
    "State on the last day": lambda row: _state(row.proposal.state_at_end),
    "Proposed by": lambda row: row.proposal.first.actor,
    "Author": _fact("author"),
    "Proposed": lambda row: row.proposal.first.at,
    "Approvers needed": lambda row: row.proposal.approvers_needed,
    "Approved by": lambda row: row.proposal.approved_by,
    "Approved": lambda row: row.proposal.approved_at,
    "Effect": lambda row: amount(row.proposal.facts["effect"]),
    "Currency": lambda row: row.proposal.currency,
    "Reason": _fact("reason"),
    "Details": lambda row: " ".join(row.proposal.facts["details"]),
    "Decisions": lambda row: row.proposal.decisions,
    "Namespace": lambda row: row.version.namespace,
    "Job": lambda row: row.version.job,
    "Version": lambda row: row.version.label,
    "Fingerprint": lambda row: row.version.fingerprint,
    "Ticket": lambda row: row.proposal.facts["content"]["ticket"],
    "Fall-back plan": lambda row: row.proposal.facts["content"]["fallback_plan"],
    "Emergency": lambda row: "Yes" if row.proposal.facts["content"]["is_emergency"] else "No",
    "Effective from": lambda row: row.proposal.effective_from,
    "Effective until": lambda row: row.proposal.effective_until,
    "Attachments": lambda row: ", ".join(each["name"] for each in row.proposal.facts["attachments"]),
    "Entry": lambda row: row.proposal.first.number,
}
_STEP_COLUMNS: dict[str, Callable[[_Step], object]] = {
    "Proposal": lambda step: str(step.proposal),
    "When": lambda step: step.entry.at,
    "Who": lambda step: step.entry.actor or "Tieout",
    "What": lambda step: _event(step.entry) + " (void)" * step.proposal.is_void(step.entry),
    "Comment or reason": lambda step: _words(step.entry),
    "Effective from": lambda step: step.entry.facts.get("effective_from"),
    "Effective until": lambda step: step.entry.facts.get("effective_until"),
    "Entry": lambda step: step.entry.number,
}
