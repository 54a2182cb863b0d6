"""Changes to the policy, to reports and to other settings, whether or not they needed an approval."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from tieout_client.audit.entries import Days, Entry, described, in_words, table
from tieout_client.audit.proposals import Proposal, Proposals
from tieout_client.workbooks import Sheet
from tieout_engine.money import DOLLAR
from tieout_engine.report_lines import Line
from tieout_engine.text import counted

Parts = dict[str, Any]

# In force until the first change, and so in no journal entry.
DEFAULT_POLICY: Parts = {
    "threshold": None,
    "currency": DOLLAR,
    "days_to_decide": 5,
    "days_to_ratify": 3,
    "days_to_file": 30,
    "requires_line_review": False,
    "material_amount": None,
    "material_percent": None,
    "material_line": "",
}


class Change(NamedTuple):
    entry: Entry
    proposal: Proposal | None
    part: str
    before: object
    after: object


class Configuration:
    def __init__(self, days: Days, proposals: Proposals) -> None:
        self._days, self._proposals = days, proposals
        self._policy = _parts_of_policy(DEFAULT_POLICY)
        self._reports: dict[str, Parts] = {}
        self._of_policy: list[Change] = []
        self._of_reports: list[Change] = []
        self._others: list[Entry] = []

    def add(self, entry: Entry) -> None:
        if entry.kind == "policy_set":
            self._add_policy(entry)
        elif entry.kind == "report_defined":
            self._add_report(entry)
        elif self._days.has(entry.at):
            self._others.append(entry)

    def _add_policy(self, entry: Entry) -> None:
        """Keeps those before the range too, since they say which policy was in force."""
        proposal = self._proposals.carried_out_by(entry, "policy")
        parts = self._policy | _parts_of_policy(entry.facts)
        if entry.at <= self._days.end:
            found = list(_differences(self._policy, parts)) or [("Nothing changed", None, None)]
            self._of_policy += (Change(entry, proposal, *each) for each in found)
        self._policy = parts

    def _add_report(self, entry: Entry) -> None:
        proposal, slug = self._proposals.carried_out_by(entry, "redefinition"), entry.facts["slug"]
        before, self._reports[slug] = self._reports.get(slug), _parts_of_report(entry.facts)
        if not self._days.has(entry.at):
            return
        found: list[tuple[str, object, object]] = [
            ("New report", None, counted(len(entry.facts["definition"]), "line"))
        ]
        if before:
            found = list(_differences(before, self._reports[slug])) or [("Order or layout", None, None)]
        brief = entry._replace(facts={"slug": slug})
        self._of_reports += (Change(brief, proposal, *each) for each in found)

    def sheets(self) -> list[Sheet]:
        of_reports = {"Report": lambda change: change.entry.facts["slug"], **_COLUMNS}
        return [
            table("Policy", self._of_policy, _COLUMNS),
            table("Reports", self._of_reports, of_reports),
            table("Other changes", self._others, _OTHER_COLUMNS),
        ]


def _parts_of_policy(facts: dict[str, Any]) -> Parts:
    return {in_words(name): "none" if value in (None, "") else value for name, value in facts.items()}


def _parts_of_report(facts: dict[str, Any]) -> Parts:
    """Returns a definition's parts by name. Lines get their defaults, which 1.0.0 did not write down."""
    form, lines = facts.get("form_json", {}), msgspec.to_builtins(msgspec.convert(facts["definition"], list[Line]))
    return {
        "Title": facts["title"],
        "Currency": facts.get("currency", DOLLAR),
        **{f"Line {line['code']}": line for line in lines},
        **{f"Rule {described(rule)}": "In force" for rule in facts["footing"]},
        **{f"Edit {edit['id']}": edit for edit in form.get("edits", ())},
        **{f"Threshold of {t['line'] or t['schedule'] or 'the report'}": t for t in form.get("thresholds", ())},
    }


def _differences(before: Parts, after: Parts) -> Iterator[tuple[str, object, object]]:
    """Yields each part that differs, with its two values. Of a record that both have, only the fields that differ."""
    for name in before | after:
        if (old := before.get(name)) != (new := after.get(name)):
            if isinstance(old, dict) and isinstance(new, dict):
                fields = [each for each in old | new if old.get(each) != new.get(each)]
                old, new = ({each: side.get(each) for each in fields} for side in (old, new))
            yield name, old, new


_COLUMNS: dict[str, Callable[[Change], object]] = {
    "When": lambda change: change.entry.at,
    "Changed by": lambda change: (change.proposal.first if change.proposal else change.entry).actor,
    "What": lambda change: change.part,
    "Before": lambda change: described(change.before),
    "After": lambda change: described(change.after),
    "Approval": lambda change: str(change.proposal or "None needed"),
    "Approved by": lambda change: change.proposal and change.proposal.approved_by,
    "Entry": lambda change: change.entry.number,
}
_OTHER_COLUMNS: dict[str, Callable[[Entry], object]] = {
    "When": lambda entry: entry.at,
    "Who": lambda entry: entry.actor,
    "What": lambda entry: entry.event,
    "Details": lambda entry: entry.summary(),
    "Entry": lambda entry: entry.number,
}
