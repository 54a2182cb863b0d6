"""Finds each of a line's lists of rows by its name, so that one page and one route serve them all."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from django.db.models import QuerySet
from django.http import Http404
from django.urls import reverse

from lineage_app.accounts.limits import require_unlimited
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.proofs.rows.queries import SourceRows
from reviews.examination import breakdowns, movements, studies
from reviews.examination.breakdowns import Breakdown
from reviews.examination.models import Method, Sample
from reviews.examination.outcomes import BY_ENTITY, Cause, ShownColumn, Topic
from reviews.filings import queries
from reviews.filings.models import FiledLine
from reviews.filings.steps import HopStep
from tieout_engine.text import quoted

_SOURCES = "Source transactions"
_REACHED = "Rows as far back as they could be followed"


@dataclass
class RowList:
    line: FiledLine
    name: str
    kind: str
    title: str
    rows: SourceRows
    # By source, what its rows' `fields` are. Where there are any, each source is a table of its own.
    columns: dict[str, list[ShownColumn]] = field(default_factory=dict)
    step: HopStep | None = None
    sample: Sample | None = None
    # The line no longer has the rows that the sample was drawn from.
    is_outdated: bool = False
    # The side of a ratio that the rows add up to.
    part: str = ""
    # The breakdown that they are a part of.
    breakdown: Breakdown | None = None

    @property
    def in_terms_of(self) -> FiledLine | None:
        """Returns the line if the rows' amounts are in its unit. Those of a ratio's side, or left out, may not be."""
        return None if self.kind == Topic.LEFT_OUT or self.part or self.line.proof.cell.not_a_sum else self.line

    @property
    def address(self) -> str:
        return reverse("row-list", args=[self.line.filing_id, self.line.code, self.name])

    @property
    def hits(self) -> Counter[int] | None:
        """Returns how often a monetary-unit sample hit each position, or None for any other list."""
        return Counter(self.sample.positions) if self.sample and self.sample.method == Method.MONETARY_UNIT else None


def find(reader: User, line: FiledLine, name: str) -> RowList:
    """Returns the list with this name. Raises InProgress while a worker finds the rows, or WrongState if it cannot."""
    reader.require(Ability.READ_ROWS)
    for pattern, finder in _FINDERS.items():
        if named := re.fullmatch(pattern, name):
            return finder(reader, line, name, *named.groups())
    raise Http404(f"A line has no list of rows named {quoted(name)}.")


def names_of(reader: User, line: FiledLine) -> list[dict[str, str]]:
    """Returns the names and titles of the lists that the line's trace offers, from its sources to the line."""
    queries.require_traced(line)
    names = [{"name": "sources", "title": _SOURCES}] if line.proof.cell.answer else []
    if line.proof.cell.partial_answer:
        names.append({"name": "reached", "title": _REACHED})
    for number, side in enumerate(line.proof.cell.sides, start=1):
        names.append({"name": f"side-{number}", "title": f"Rows of the {side.name.lower()}"})
    for step in line.proof.steps.hops:
        offered = {
            Topic.HOP: step.carries_amount,
            Topic.LEFT_OUT: bool(step.hop.sql or step.hop.items or step.hop.workbook) and not reader.is_limited,
        }
        names += [
            {"name": f"{topic}-{step.key}", "title": _title(topic, step), "job": step.hop.job}
            for topic, is_offered in offered.items()
            if is_offered
        ]
    return names


def samples_of(line: FiledLine) -> QuerySet[Sample]:
    return Sample.objects.filter(line=line).select_related("line", "drawn_by").order_by("-id")


def _sources(reader: User, line: FiledLine, name: str) -> RowList:
    if (rows := queries.source_rows(reader, line)) is None:
        raise WrongState("Not all of this line's rows can be reached, and a partial list could mislead.")
    return RowList(line, name, "sources", _SOURCES, rows)


def _reached(reader: User, line: FiledLine, name: str) -> RowList:
    if (rows := queries.reached_rows(reader, line)) is None:
        raise Http404("This line has no rows that stop short of its sources.")
    return RowList(line, name, "reached", _REACHED, rows)


def _at_hop(reader: User, line: FiledLine, name: str, kind: str, key: str) -> RowList:
    if (topic := Topic(kind)) == Topic.LEFT_OUT:
        require_unlimited(reader)  # what a hop leaves out is often another entity's or period's
    queries.require_traced(line)
    if not isinstance(step := line.proof.steps.by_key.get(key), HopStep):
        raise Http404("This line's trace has no such hop.")
    outcome = studies.outcome_for_lines(reader, topic, [line], step.key)
    [file] = outcome.files.values()
    rows = queries.open_list(reader, line, name, file.answer, outcome.trace, file.subtotals)
    return RowList(line, name, topic, _title(topic, step), rows, file.columns, step)


def _side(reader: User, line: FiledLine, name: str, number: str) -> RowList:
    queries.require_traced(line)
    if int(number) > len(line.proof.cell.sides):
        raise Http404("This line is not a ratio with such a side.")
    side = line.proof.cell.sides[int(number) - 1]
    rows = queries.open_list(reader, line, name, side.answer, line.proof.trace)
    return RowList(line, name, "side", f"Rows of the {side.name.lower()}", rows, part=side.name.lower())


def _moved(reader: User, line: FiledLine, name: str, bar_name: str) -> RowList:
    movement = movements.movement_of(reader, line)
    if movement is None or (file := movement.outcome.files.get(bar_name)) is None:
        raise Http404("This line's movement has no such bar with rows behind it.")
    [bar] = (bar for bar in movement.bars if bar.name == bar_name)
    rows = queries.open_list(reader, line, name, file.answer, movement.outcome.trace, file.subtotals)
    return RowList(
        line,
        name,
        "moved",
        f"{bar.cause.label}: {bar.title if bar.cause == Cause.REFERENCE else bar.title.lower()}",
        rows,
    )


def _part(reader: User, line: FiledLine, name: str, *named: str) -> RowList:
    dataset, in_hex, side, part_name, is_prior, unmasked = named
    if int(dataset) == BY_ENTITY:
        found = breakdowns.breakdown_by_entity(reader, line, side=int(side))
    elif table := next((each for each in breakdowns.tables_of(line) if each.dataset_pk == int(dataset)), None):
        column = bytes.fromhex(in_hex).decode(errors="replace")
        found = breakdowns.breakdown_of(reader, line, table, column, side=int(side), unmasked=int(unmasked or 0))
    else:
        raise Http404("The line does not come from this dataset.")
    period = found.prior if is_prior else line
    if not (
        period and (part := found.parts.named(part_name)) and (answer := found.answer_of(part, is_prior=bool(is_prior)))
    ):
        raise Http404("This breakdown has no such part with rows behind it.")
    rows = queries.open_list(reader, line, name, answer, found.outcome.trace)
    has = "has no value" if part.value is None else f"is {quoted(part.value)}"
    title = f"Rows for {period.filing.period} whose {found.by.column} {has}"
    return RowList(line, name, "part", title, rows, part=found.side, breakdown=found)


def _sample(reader: User, line: FiledLine, name: str, number: str) -> RowList:
    if (sample := samples_of(line).filter(pk=int(number)).first()) is None:
        raise Http404(f"This line has no sample {number}.")
    rows = queries.open_list(reader, line, name, sample.answer, sample.sources)
    drawn = rows.at(set(sample.positions))
    return RowList(
        line, name, "sample", str(sample), drawn, sample=sample, is_outdated=_has_changed(reader, line, rows)
    )


def _has_changed(reader: User, line: FiledLine, earlier: SourceRows) -> bool:
    try:
        return (rows := queries.source_rows(reader, line)) is None or not rows.has_same_rows(earlier)
    except WrongState:  # it is being traced again
        return True


def _title(topic: Topic, step: HopStep) -> str:
    return f"Rows of {step.table.name} in this line" if topic == Topic.HOP else f"Rows left out by {step.title}"


_FINDERS: dict[str, Callable[..., RowList]] = {
    "sources": _sources,
    "reached": _reached,
    "(hop|left-out)-(.+)": _at_hop,
    "side-([1-9])": _side,
    "moved-(.+)": _moved,
    "part-([0-9]{1,18})-((?:[0-9a-f]{2})+)-([0-2])-([0-9a-z]+)(-prior)?(?:-u([0-9]{1,18}))?": _part,
    "sample-([0-9]{1,15})": _sample,
}
