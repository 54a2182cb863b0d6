"""Journal entries as an audit reads them, which of them it reads, and its range of days."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime, time
from decimal import Decimal
from enum import Enum
from functools import cache
from re import fullmatch
from typing import Any, NamedTuple, TypeVar

from tieout_client.workbooks import Sheet

T = TypeVar("T")


class Topic(Enum):
    """The kinds of entry that each part of an audit reads, as a pattern. The first that matches counts."""

    INCIDENTS = "incident_.*"
    FINDINGS = "finding_.*"
    RUNS = "run_unapproved"
    ACCESS = "(user|access|token|identity|authenticator|credentials|password|recovery_code)_.*"
    PROPOSALS = (
        "proposal_.*|.*_(proposed|edited)|change_(validated|failed)|adjustment_(restated|lapsed)"
        "|second_approver_required|emergency_overdue"
    )
    CONFIGURATION = (
        ".*_(set|taken_back)|report_defined|schedules_assigned|journal_key_rotated"
        "|(tag|scope|hold|root|entity|parent)_.*|source_(added|removed)"
    )


@cache
def topic_of(kind: str) -> Topic | None:
    return next((topic for topic in Topic if fullmatch(topic.value, kind)), None)


def may_be_masked(kind: str) -> bool:
    """Returns whether such an entry can quote a pipeline. Decisions, access and the policy are held to their hashes."""
    is_decision = kind.startswith("proposal_") and kind != "proposal_lapsed"
    return not (is_decision or kind == "policy_set" or topic_of(kind) is Topic.ACCESS)


class Entry(NamedTuple):
    number: int
    kind: str
    actor: str | None
    at: datetime
    facts: dict[str, Any]

    @property
    def event(self) -> str:
        return in_words(self.kind)

    def summary(self, *left_out: str) -> str:
        return described({name: value for name, value in self.facts.items() if name not in left_out})


class Days(NamedTuple):
    """A range of whole days in UTC, with both ends in it."""

    first: date
    last: date

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first, time.min, UTC)

    @property
    def end(self) -> datetime:
        return end_of(self.last)

    def has(self, moment: datetime) -> bool:
        return self.start <= moment <= self.end

    def overlaps(self, start: datetime, end: datetime | None) -> bool:
        return start <= self.end and (end is None or end >= max(start, self.start))


def end_of(day: date) -> datetime:
    return datetime.combine(day, time.max, UTC)


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def amount(text: str | None) -> Decimal | None:
    return None if text is None else Decimal(text)


def in_words(name: str) -> str:
    """Returns one of the journal's names as a label. Its word for a correction is "mend"."""
    return " ".join("correction" if word == "mend" else word for word in name.split("_")).capitalize()


def described(value: object) -> str:
    """Returns JSON as text for a cell: {"key": "pii", "roles": ["admin"]} gives `key: pii; roles: ["admin"]`."""
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_plain(each)}" for name, each in value.items() if each not in (None, "", [], {}))
    return "" if value is None else _plain(value)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def table(name: str, records: Iterable[T], columns: Mapping[str, Callable[[T], object]]) -> Sheet:
    return Sheet(name, list(columns), [[value_of(record) for value_of in columns.values()] for record in records])
