"""The incidents that were open in the range, with all that was found and decided about each."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from tieout_client.audit.entries import Days, Entry, amount, in_words, table
from tieout_client.workbooks import Sheet

_ENDINGS = ("incident_closed", "incident_withdrawn")


class Incident(NamedTuple):
    steps: list[Entry]

    @property
    def opened(self) -> Entry:
        return self.steps[0]

    @property
    def ended(self) -> Entry | None:
        return next((step for step in self.steps if step.kind in _ENDINGS), None)

    @property
    def filings(self) -> set[int]:
        """Returns the filings that it reached, or may have. Its search also lists those that only read the dataset."""
        listed = {filing["id"] for step in self.steps for filing in step.facts.get("filings", ())}
        measured = [step.facts for step in self.steps if step.kind == "incident_measured"]
        reached = {each["filing"] for each in measured if each["lines_reached"] or each["why_unmeasured"]}
        return reached | listed.difference(each["filing"] for each in measured)


class Incidents:
    def __init__(self, days: Days) -> None:
        self._days = days
        self._steps: defaultdict[int, list[Entry]] = defaultdict(list)
        self._settling: defaultdict[int, list[Entry]] = defaultdict(list)

    def add(self, entry: Entry) -> None:
        (steps := self._steps[entry.facts["incident"]]).append(entry)
        if entry.kind == "incident_settled_finding":
            self._settling[entry.facts["finding"]] += (e for e in steps if e.number == entry.facts["decision_entry"])

    def decisions_behind(self, waiver: Entry) -> list[Entry]:
        """Returns the decisions not to amend that have just had this finding waived."""
        return self._settling.pop(waiver.facts["id"], [])

    def sheets(self) -> list[Sheet]:
        incidents = map(Incident, self._steps.values())
        listed = [each for each in incidents if self._days.overlaps(each.opened.at, each.ended and each.ended.at)]
        steps = (step for each in listed for step in each.steps)
        return [table("Incidents", listed, _COLUMNS), table("Incident history", steps, _STEP_COLUMNS)]


def _fact(name: str) -> Callable[[Entry], object]:
    return lambda step: step.facts.get(name)


_COLUMNS: dict[str, Callable[[Incident], object]] = {
    "Incident": lambda each: each.opened.facts["incident"],
    "Subject": lambda each: each.opened.facts["subject"],
    "State": lambda each: in_words(each.ended.kind.removeprefix("incident_")) if each.ended else "Open",
    "Opened by": lambda each: each.opened.actor,
    "Opened": lambda each: each.opened.at,
    "Ended": lambda each: each.ended and each.ended.at,
    "Filings reached": lambda each: len(each.filings),
    "Reason": lambda each: each.opened.facts["reason"],
    "Entry": lambda each: each.opened.number,
}
_STEP_COLUMNS: dict[str, Callable[[Entry], object]] = {
    "Incident": _fact("incident"),
    "When": lambda step: step.at,
    "Who": lambda step: step.actor or "Tieout",
    "What": lambda step: step.event,
    "Filing": _fact("filing"),
    "Report": _fact("title"),
    "Entity": _fact("entity"),
    "Period": _fact("period"),
    "Misstatement": _fact("misstatement"),
    "Largest": lambda step: amount(step.facts.get("largest")),
    "Currency": _fact("currency"),
    "Materiality": lambda step: in_words(step.facts.get("materiality", "")),
    "Rule": _fact("rule"),
    "Decision": lambda step: {True: "Amend", False: "Do not amend", None: ""}[step.facts.get("amend")],
    "Reason": _fact("reason"),
    "Entry": lambda step: step.number,
}
