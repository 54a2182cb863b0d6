"""Says how far each line of a report may move from one period to the next without a comment."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from msgspec import structs

from reviews.filings.definitions import Form, Threshold
from tieout_engine.errors import BadInput
from tieout_engine.report_lines import Line
from tieout_engine.text import counted, quoted

DEFAULT_PERCENT, DEFAULT_UNITS = Decimal(25), Decimal(5)


def default_for(rounding: Decimal) -> Threshold:
    """Returns the threshold of a line that has none. It asks for a comment, and does not block a signature."""
    return Threshold(DEFAULT_PERCENT, amount=DEFAULT_UNITS * max(rounding, Decimal(1)), count=DEFAULT_UNITS)


def by_line(form: Form) -> dict[str, Threshold]:
    """Returns the threshold of each line that has one: its own, or else its first schedule's, or else the report's."""
    stated = {each.scope: each for each in form.thresholds}
    found: dict[str, Threshold] = {}
    if general := stated.get(("", "")):
        found = {code: general for schedule in form.schedules for code in schedule.lines}
    for schedule in reversed(form.schedules):
        if schedule.code and (own := stated.get((schedule.code, ""))):
            found |= dict.fromkeys(schedule.lines, own)
    return found | {each.line: each for each in form.thresholds if each.line}


def with_thresholds(form: Form, thresholds: Sequence[Threshold] | None) -> Form:
    """Returns the form with these thresholds. Given None, it keeps those whose line or schedule it still has."""
    scopes = {("", ""), *((each.code, "") for each in form.schedules)}
    scopes.update(("", code) for schedule in form.schedules for code in schedule.lines)
    if thresholds is None:
        return structs.replace(form, thresholds=[each for each in form.thresholds if each.scope in scopes])
    counts = Counter(each.scope for each in thresholds)
    for each in thresholds:
        if each.scope not in scopes:
            field, code = ("line", each.line) if each.line else ("schedule", each.schedule)
            raise BadInput(f"A threshold is for the {field} {quoted(code)}, which the report does not have.")
        if counts[each.scope] > 1:
            raise BadInput(f"There are {counts[each.scope]} thresholds for {each.applies_to}. Give one.")
    return structs.replace(form, thresholds=sorted(thresholds, key=lambda each: (each.line, each.schedule)))


def loosened(before: Form, after: Form, lines: Iterable[Line]) -> Iterator[str]:
    """Yields a sentence for each way in which some of these lines could now move further without a comment."""
    olds, news = by_line(before), by_line(after)
    changes = Counter(
        (old.in_words(line.kind), new and new.in_words(line.kind), (new or old).applies_to)
        for line in lines
        if (old := olds.get(line.code))
        if not (new := news.get(line.code)) or new.percent > old.percent or new.least(line.kind) > old.least(line.kind)
    )
    for (was, now, applies_to), count in changes.items():
        becomes = f"goes from {was} to {now}" if now else f"is removed. It was {was}"
        yield f"The threshold for comments on {applies_to} {becomes}, for {counted(count, 'line')}."
