"""Compares two definitions of a report, line by line."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from reviews.filings.line_cells import LABELS, cells_of, kind_in_words
from tieout_engine.report_lines import Line
from tieout_engine.text import counted, quoted

# Up to this many, each line has a sentence of its own.
MAX_SENTENCES = 50
CODES_NAMED = 10


class Change(NamedTuple):
    line: Line
    # new, changed, same or removed
    kind: str
    before: Line | None = None

    @property
    def differences(self) -> str:
        """Returns what a changed line's fields were, and what they become."""
        if self.kind != "changed" or self.before is None:
            return ""
        old, new = cells_of(self.before), cells_of(self.line)
        return "; ".join(f"{LABELS[n]}: {quoted(old[n])} to {quoted(new[n])}" for n in LABELS if old[n] != new[n])


def changes_between(before: Sequence[Line], after: Sequence[Line]) -> list[Change]:
    """Returns the removed lines, and then each of the others."""
    left, changes = {line.code: line for line in before}, []
    for line in after:
        old = left.pop(line.code, None)
        changes.append(Change(line, "new" if old is None else "same" if old == line else "changed", old))
    return [Change(line, "removed") for line in left.values()] + changes


def weakened_lines(before: Sequence[Line], after: Mapping[str, Line]) -> Iterator[str]:
    """Yields a sentence for each line that is removed or takes another value. Many are grouped by what happens."""
    changed = [(old, new) for old in before if _fate(old, new := after.get(old.code))]
    if len(changed) <= MAX_SENTENCES:
        for old, new in changed:
            yield f"The line {old.code}{'' if new else f', {quoted(old.title)},'} {_fate(old, new)}."
        return
    groups = defaultdict(list)
    for old, new in changed:
        groups[_fate(old, new, for_any_code=True)].append(old.code)
    largest = sorted(groups.items(), key=lambda group: -len(group[1]))
    for fate, codes in largest[:MAX_SENTENCES]:
        more = f" and {len(codes) - CODES_NAMED:,} more" if len(codes) > CODES_NAMED else ""
        named = f"{', '.join(codes[:CODES_NAMED])}{more}"
        yield f"Each of {len(codes):,} lines {fate}: {named}." if len(codes) > 1 else f"The line {named} {fate}."
    others = sum(len(codes) for _, codes in largest[MAX_SENTENCES:])
    rest = f"There are other changes to {counted(others, 'line')}. " if others else ""
    yield f"{rest}While this is open, the report’s page lists every line that it changes."


def _fate(old: Line, new: Line | None, *, for_any_code: bool = False) -> str:
    if new is None:
        return "is removed"
    fates = []
    if new.binding != old.binding:
        fates.append(f"moves from {_cell(old, for_any_code)} to {_cell(new, for_any_code)}")
    if (new.kind, new.decimals, new.unit) != (old.kind, old.decimals, old.unit):
        fates.append(f"changes its kind from {_kind(old)} to {_kind(new)}")
    return ", and ".join(fates)


def _cell(line: Line, for_any_code: bool) -> str:
    if line.dataset is None:
        return "typed text"

    def written(value: str | None) -> str:
        return "blank" if value is None else "its code" if for_any_code and value == line.code else quoted(value)

    where = " and ".join(f"{name} is {written(value)}" for name, value in line.where.items())
    column = "its code’s column" if for_any_code and line.column == line.code else line.column
    column = f"the total of {column}" if line.total else column
    return f"{column} of {line.dataset.name} in {line.dataset.namespace}{f' where {where}' if where else ''}"


def _kind(line: Line) -> str:
    unit = f" in {line.unit}" if line.unit not in ("", "%") else ""
    return kind_in_words(line) + unit + ("" if line.decimals is None else f" with {counted(line.decimals, 'decimal')}")
