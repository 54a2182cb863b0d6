"""Checks the edits that a report is given."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterator, Sequence
from functools import cache

from lineage_app.formats.formulas.functions import EXISTENCE
from lineage_app.formats.formulas.syntax import MAX_CHARACTERS, BadFormula, parse
from lineage_app.formats.formulas.trees import Call, Item, Node, Period, items_in
from reviews.entities.models import Entity
from reviews.filings.definitions import Edit
from reviews.filings.footing_rules import FOOTING_ID
from reviews.filings.models import Report
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

# It is part of an address.
_UNFIT_ID = re.compile(r"[\\\x00-\x1f]|(\A|/)\.{0,2}(/|\Z)")


class BadEdit(BadInput):
    def __init__(self, edit: Edit, problem: str) -> None:
        super().__init__(f"Edit {quoted(edit.id)}{problem}", field="edits")
        self.edit = edit


def check_syntax(edits: Sequence[Edit]) -> None:
    """Raises BadInput for a bad id or formula. Call it before a transaction, which then finds the formulas parsed."""
    if sum(len(edit.formula) for edit in edits) > MAX_CHARACTERS:
        raise BadInput(f"A report's formulas can have {MAX_CHARACTERS:,} characters in all.", field="edits")
    counts = Counter(edit.id for edit in edits)
    for edit in edits:
        if counts[edit.id] > 1:
            raise BadEdit(edit, f" is defined {counts[edit.id]} times. Give each edit its own id.")
        if _UNFIT_ID.search(edit.id) or FOOTING_ID.fullmatch(edit.id):
            raise BadEdit(
                edit, " needs another id. This one is kept for a footing rule, or does not fit in an address."
            )
        try:
            parse(edit.formula)
        except BadFormula as problem:
            raise BadEdit(edit, f", {problem.message}") from None


def check_edits(report: Report, edits: Sequence[Edit], codes: Collection[str]) -> None:
    """Raises BadInput unless the edits can be those of the report, once its lines have these codes.

    Call `check_syntax` first. An edit that the report already has is not refused for a change to another report.
    """
    old = set(report.form.edits)

    @cache
    def codes_of(slug: str) -> Collection[str] | None:
        if not slug or report.slug in (slug, slug.lower()):
            return codes
        other = Report.objects.filter(slug=slug).first() or Report.objects.filter(slug=slug.lower()).first()
        return {line["code"] for line in other.definition} if other else None

    named = {item.entity for edit in edits for item in parse(edit.formula).items} - {""}
    unknown = named and named - set(Entity.objects.filter(code__among=named).values_list("code", flat=True))
    for edit in edits:
        formula = parse(edit.formula)
        for item in (item for item in formula.items if item.entity in unknown):
            raise BadEdit(
                edit, f", at position {item.start + 1}: there is no entity {quoted(item.entity)}. Add it first."
            )
        optional = {(item.report, item.code) for item in _optional_items(formula.root)}
        for item in (item for item in formula.items if not (item.report and edit in old)):
            where = f", at position {item.start + 1}:"
            if (known := codes_of(item.report)) is None:
                raise BadEdit(edit, f"{where} there is no report {quoted(item.report)}. For this one, write cc.")
            is_needed = item.period == Period() and (item.report, item.code) not in optional
            if is_needed and code_among(known, item.code) not in known:
                whose = f"the report {quoted(item.report)}" if item.report else "the report"
                raise BadEdit(edit, f"{where} {whose} has no line {quoted(item.code)}.")


def code_among(codes: Container[str], written: str) -> str:
    """Returns the code that a formula means. One in capitals can be written in any letter case."""
    return written.upper() if written not in codes and written.upper() in codes else written


def _optional_items(node: Node) -> Iterator[Item]:
    """Yields the items whose existence the formula asks about."""
    if isinstance(node, Call):
        for argument in node.arguments:
            yield from items_in(argument) if node.name in EXISTENCE else _optional_items(argument)
