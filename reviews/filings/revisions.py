"""Keeps a filing's states in the journal: how it started, and each change that was made to it as a draft."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

import msgspec
from django.db.models import Model, TextChoices
from django.http import Http404
from django.urls import reverse

from lineage_app.accounts.models import User
from lineage_app.journal import actions as journal
from lineage_app.journal.models import Payload
from reviews.filings.models import REVISED, FiledLine, Filing, LineProof
from reviews.filings.queries import revision_entries
from tieout_engine.report_lines import LineKind

# By a plural noun, what people give to a line or an edit and a change to it can void, such as review marks. The
# function returns, by code or id, whether each still holds. The app that owns them registers it.
CAN_LAPSE: dict[str, Callable[[User, Filing], dict[str, bool]]] = {}
# The cause of an entry that has the values which the pipeline gave. It is part of an earlier revision.
FROM_PIPELINE = "pipeline"


class Cause(TextChoices):
    CREATED = "created", "Started"
    TYPED = "typed", "Values typed"
    REFRESHED = "refreshed", "Refreshed"
    APPROVED = "approved", "Adjustment approved"
    REVOKED = "revoked", "Adjustment revoked"
    LAPSED = "lapsed", "Adjustment lapsed"


_BY_PREPARERS = (Cause.TYPED, Cause.REFRESHED)


class _Stated(msgspec.Struct):
    """The part of an entry that is read here. Numbers are text."""

    cause: str = Cause.CREATED.value
    values: dict[str, str | None] = {}
    before: dict[str, str | None] = {}
    from_pipeline: list[str] = []
    codes: list[str] = []
    proposal: int | None = None
    why: str = ""
    text_from: int | None = None
    incident: int | None = None
    runs_before: list[str] = []
    held: dict[str, list[str]] = {}
    lines: msgspec.Raw = msgspec.Raw()


@dataclass
class Revision:
    """One state of a filing, with the values that the pipeline then gave the lines that it touched."""

    filing: Filing
    number: int
    entry_id: int
    made_by: User | None
    made_at: datetime
    stated: _Stated
    # By code, the value before and after.
    values: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    # For a refresh: the runs that it left the draft resting on, and the adjustments that lapsed before the next one.
    runs_after: list[str] = field(default_factory=list)
    lapses: list["Revision"] = field(default_factory=list)

    def get_absolute_url(self) -> str:
        return reverse("revision", args=[self.filing.pk, self.number])

    @property
    def cause(self) -> Cause:
        return Cause(self.stated.cause)

    @property
    def is_redefined(self) -> bool:
        return self.cause == Cause.REFRESHED and bool(self.stated.lines)

    @property
    def changed(self) -> list[str]:
        return [code for code, (before, after) in self.values.items() if before != after]

    @property
    def new_runs(self) -> list[str]:
        return sorted(set(self.runs_after) - set(self.stated.runs_before))

    @property
    def dropped_runs(self) -> list[str]:
        return sorted(set(self.stated.runs_before) - set(self.runs_after))


class Change(NamedTuple):
    line: FiledLine
    before: Decimal | str | None
    after: Decimal | str | None

    @property
    def before_text(self) -> str:
        return self._text(self.before)

    @property
    def after_text(self) -> str:
        return self._text(self.after)

    def _text(self, value: Decimal | str | None) -> str:
        return self.line.scale.text(value, exact=True) if isinstance(value, Decimal) else value or "Blank"


def record_revision(
    filing: Filing, cause: str, *, actor: User | None, also_about: Iterable[Model] = (), **facts: object
) -> None:
    """Journals a change to a draft. Among the `facts`, `values` and `before` have each value that changed, by code."""
    stated = {"filing": filing.pk, "filing_entry": filing.entry_id, "cause": cause, "values": {}, "before": {}}
    journal.record(REVISED, stated | facts, actor=actor, about=[filing, *also_about])


def revisions_of(filing: Filing) -> list[Revision]:
    """Returns the filing's states, oldest first. A value from the pipeline belongs to the change that asked for it."""
    entries = [filing.entry_id, *revision_entries(filing).values_list("pk", flat=True)]
    payloads = Payload.objects.filter(entry__among=entries).select_related("entry__actor")
    found: list[Revision] = []
    pins: list[Revision] = []
    asked_for: dict[str, Revision] = {}
    for payload in payloads.order_by("entry"):
        entry, stated = payload.entry, msgspec.json.decode(payload.content, type=_Stated)
        if stated.cause != FROM_PIPELINE:
            found.append(revision := Revision(filing, len(found) + 1, entry.pk, entry.actor, entry.received_at, stated))
            if stated.cause in (Cause.CREATED, Cause.REFRESHED):
                pins.append(revision)
                asked_for = {}
            elif stated.cause == Cause.LAPSED:
                pins[-1].lapses.append(revision)
            asked_for |= dict.fromkeys([*stated.values, *stated.from_pipeline, *stated.codes], revision)
        for code, after in stated.values.items():
            values = asked_for.get(code, pins[-1]).values
            values[code] = values[code][0] if code in values else stated.before.get(code), after
    for number, refresh in enumerate(pins[1:], start=2):
        refresh.runs_after = pins[number].stated.runs_before if number < len(pins) else pinned_run_ids(filing)
    return found


def find_revision(filing: Filing, number: int) -> Revision:
    if not 0 < number <= len(revisions := revisions_of(filing)):
        raise Http404(f"Filing {filing.pk} has no revision {number}.")
    return revisions[number - 1]


def pinned_run_ids(filing: Filing) -> list[str]:
    """Returns the ids of the runs that wrote the datasets of the filing's lines."""
    proofs = LineProof.objects.filter(line__filing=filing).exclude(pinned_run_id="")
    return sorted(proofs.values_list("pinned_run_id", flat=True).distinct())


def changes_in(revision: Revision, *, limit: int | None = None) -> list[Change]:
    """Returns the values that a revision changed, in the form's order."""
    lines = revision.filing.lines.filter(code__among=revision.changed)[:limit]
    return [Change(line, *(_value(line, text) for text in revision.values[line.code])) for line in lines]


def _value(line: FiledLine, text: str | None) -> Decimal | str | None:
    return text if text is None or line.definition.kind == LineKind.TEXT else _number_or_text(text)


def _number_or_text(text: str) -> Decimal | str:
    try:
        return Decimal(text)
    except ArithmeticError:  # the line held text, before the report was redefined
        return text


def changed_since_start(revisions: list[Revision]) -> list[str]:
    """Returns the codes of the lines whose value is no longer the one that the filing was created with."""
    given = revisions[0].stated.values
    now = {code: after for revision in revisions for code, (_, after) in revision.values.items()}

    def is_same(first: str | None, last: str | None) -> bool:
        return first == last or bool(first and last and _number_or_text(first) == _number_or_text(last))

    return [code for code, value in now.items() if not is_same(given.get(code), value)]


def what_holds(reader: User, filing: Filing) -> dict[str, list[str]]:
    """Returns, by its noun, the marks and explanations that a refresh could void."""
    return {noun: [key for key, holds in each(reader, filing).items() if holds] for noun, each in CAN_LAPSE.items()}


def lapsed_since(reader: User, refresh: Revision) -> Iterator[tuple[str, list[str]]]:
    """Yields those that held before a refresh, do not now, and have not been given again."""
    for noun, held in refresh.stated.held.items():
        holds = CAN_LAPSE[noun](reader, refresh.filing) if held and noun in CAN_LAPSE else {}
        if lapsed := [key for key in held if not holds.get(key, True)]:
            yield noun, lapsed


def has_prepared(person: User, filing: Filing) -> bool:
    """Returns whether the person created the filing, typed a value in it or refreshed it."""
    if filing.created_by_id == person.pk and not _was_started_by_a_decision(filing):
        return True
    if not filing.revision:
        return False
    theirs = Payload.objects.filter(entry__in=revision_entries(filing), entry__actor=person)
    return any(msgspec.json.decode(each.content, type=_Stated).cause in _BY_PREPARERS for each in theirs)


def _was_started_by_a_decision(filing: Filing) -> bool:
    """Returns whether an incident started it. Whoever decided that chose none of its values."""
    created = Payload.objects.filter(entry=filing.entry_id) if filing.amends_id else ()
    return any(msgspec.json.decode(each.content, type=_Stated).incident for each in created)


def last_by(person: User, filing: Filing) -> Revision:
    """Returns the last revision that this person made. There has to be one."""
    return next(each for each in reversed(revisions_of(filing)) if each.made_by == person)
