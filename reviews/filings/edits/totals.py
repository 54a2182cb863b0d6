"""Works out which lines are totals of which, so that an adjustment can roll up."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, Inexact

from lineage_app.formats.formulas.equations import equations_in
from lineage_app.formats.formulas.syntax import parse
from lineage_app.formats.formulas.values import as_decimal
from reviews.filings.definitions import Edit, EditKind, Equation, Rule
from reviews.filings.edits.definitions import code_among
from reviews.filings.models import Filing
from tieout_engine.report_lines import Line, LineKind


def totals_of(filing: Filing) -> dict[str, dict[str, Decimal]]:
    """Returns each total's own parts, with their multipliers. They can form a loop, as T = A + B and B = T - A do.

    A total has one set of parts, or an adjustment to a cell of a grid would reach the grand total twice. The first
    footing rule for it counts, and otherwise the validity edit with the most parts.
    """
    stated = sorted(filing.form.equations, key=lambda equation: -len(equation.terms))
    totals: dict[str, dict[str, Decimal]] = {}
    for equation in [*map(_as_equation, filing.rules), *stated]:
        total, terms = equation.total, equation.terms
        if total in totals and sorted(terms.values()) == [-1, 1]:
            # Two lines agree and the first is a sum, so it is the second that follows.
            total, terms = max(terms, key=terms.__getitem__), {code: -times for code, times in terms.items()}
        if total and (parts := {code: times for code, times in terms.items() if code != total}):
            totals.setdefault(total, parts)
    return totals


def equations_of(filing: Filing) -> list[dict[str, Decimal]]:
    """Returns the multipliers of each sum of lines that a footing rule or a validity edit holds at zero."""
    return [equation.terms for equation in [*map(_as_equation, filing.rules), *filing.form.equations]]


def equations_stated_by(edits: Sequence[Edit], lines: Sequence[Line]) -> list[Equation]:
    """Returns the equations in the validity edits, among amounts or among counts. The report's form keeps them."""
    kinds, stated = {line.code: line.kind for line in lines}, []
    for edit in edits:
        for total, written in equations_in(parse(edit.formula).root) if edit.kind == EditKind.VALIDITY else ():
            with suppress(Inexact):  # no amount is exactly a third of another
                terms = {code_among(kinds, code): as_decimal(times) for code, times in written.items()}
                if set(map(kinds.get, terms)) in ({LineKind.AMOUNT}, {LineKind.COUNT}):
                    stated.append(Equation(terms, code_among(kinds, total)))
    return stated


def _as_equation(rule: Rule) -> Equation:
    terms = Counter(rule.plus)
    terms.subtract([*rule.minus, rule.total])
    return Equation({code: Decimal(times) for code, times in terms.items() if times}, rule.total)
