"""The language of edits, apart from any filing."""

import re
from contextlib import suppress
from datetime import date
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineage_app.formats.formulas.equations import equations_in
from lineage_app.formats.formulas.evaluation import Evaluator
from lineage_app.formats.formulas.functions import ARGUMENTS
from lineage_app.formats.formulas.syntax import BadFormula, item_text, parse
from lineage_app.formats.formulas.values import Missing, NotRun

VALUES = {
    "A": Fraction(10),
    "B": Fraction(4),
    "ZERO": Fraction(0),
    "NAME": "Main St",
    "ASKED": "Yes",
    "DAY": "20260815",
}


def value_of(item):
    if item.code not in VALUES:
        raise Missing(f"{item.code} is missing.")
    return VALUES[item.code]


def outcome(formula):
    try:
        return Evaluator(value_of, date(2026, 9, 30)).holds(parse(formula).root)
    except NotRun as reason:
        return str(reason)


@pytest.mark.parametrize(
    "formula",
    [
        "cc:A[P0] - cc:B - 1 = 5 and 2 + 3 * 4 = 14 AND (2 + 3) * 4 = 20 And 12 / 2 / 3 = 2 And 12 / 2 * 3 = 18",
        "14-cc:A-cc:B=0 And -cc:A<0 And cc:A--cc:B=14 And CC:A [ p0 ] = +10",
        "0.1 + 0.2 = 0.3 And cc:A / 3 * 3 = cc:A And 1e40 + .01 > 1e40",
        "cc:A − 1 – cc:B[–P1Q] = 5",
        "TRUE Or FALSE And FALSE",
        "Not 1 = 2 And not(false) And NOT FALSE Or FALSE",
        "AND(1 < 2, 2 <= 2, Or(FALSE, 3 <> 4)) And (TRUE Xor FALSE) And TRUE()",
        "Round(2.5) = 3 And Round(-2.5, 0) = -3 And Round(1250, -2) = 1300 And ROUND(1.005, 2) = 1.01",
        "Abs(-3) = 3 And Min(3, 1, 2) = 1 And max(cc:A, cc:B) = 10 And Sum(cc:A, cc:B, 1) = 15 And Avg(1, 2) = 1.5",
        "Int(-1.5) = -2 And Trunc(-1.59, 1) = -1.5 And RoundUp(1.01) = 2 And Mod(-1, 3) = 2 And Sign(-4) = -1",
        "2 ^ 10 = 1024 And Power(2, -1) = 0.5 And Sqrt(16) = 4 And Sqrt(0) = 0 And 1e3 = 1000",
        "If (cc:A > 0, TRUE, cc:GONE > 0) And if(cc:ZERO <> 0, cc:A / cc:ZERO > 1, TRUE) And Not If(FALSE, TRUE)",
        "(cc:GONE > 0 Or cc:A > 0) And Not (cc:GONE > 0 And FALSE) And (cc:ZERO = 0 Or 1 / cc:ZERO > 1)",
        "Exists(cc:ZERO) And ExistsNonNil(cc:ZERO) And Not Exists(cc:GONE) And Not ExistsNonEmpty('')",
        "ExistingOf(cc:GONE, cc:ZERO, cc:A) = 0 And ExistingOf(cc:GONE, 7) = 7",
        "MonthOf(Context.PeriodEndDate) = 9 And yearof(context.period.enddate) = 2026 And DayOf(cc:DAY) = 15",
        "cc:DAY < Context.PeriodEndDate And cc:DAY > 20260101 And Context.PeriodEndDate = '2026-09-30'",
        """cc:NAME = "main st" And Not Exact(cc:NAME, 'main st') And 'it''s' = "it" & Char(39) & "s" """,
        "Len(cc:NAME) = 7 And Left(cc:NAME, 2) & Mid(cc:NAME, 3, 2) & Right(cc:NAME, 3) = Trim(' Main  St')",
        "cc:ASKED And cc:ASKED = TRUE And cc:ASKED = 'true' And cc:ASKED <> 'No' And If(cc:ASKED, 1, 2) = 1",
        " + ".join(["cc:B"] * 2000) + " = 8000",
    ],
    ids=lambda formula: formula[:30],
)
def test_a_formula_holds_and_its_negation_does_not(formula):
    assert (outcome(formula), outcome(f"Not ({formula})")) == (True, False)


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("cc:GONE >= 0", "GONE is missing."),
        ("Sum(cc:A, cc:GONE) > 0", "GONE is missing."),
        ("cc:GONE > 0 And TRUE", "GONE is missing."),
        ("FALSE Or Not cc:GONE > 0", "GONE is missing."),
        ("If(cc:GONE > 0, TRUE, TRUE)", "GONE is missing."),
        ("ExistingOf(cc:LOST, cc:GONE) > 0", "GONE is missing."),
        ("cc:A / cc:ZERO > 1", "It divides by zero."),
        ("ExistingOf(0 / 0, 1) = 1", "It divides by zero."),
        ("cc:NAME > 0", "It has text where it needs a number."),
        ("cc:A - cc:A", "It has a number where it needs TRUE or FALSE."),
        ("MonthOf(cc:NAME) = 1", "It has text where it needs a date."),
        ("9 ^ 9 ^ 9 ^ 9 ^ 9 ^ 9 > 0", "A number in it has too many digits."),
        ("Sqrt(-1) > 0", "It takes the root of a negative number."),
    ],
)
def test_a_formula_without_a_value_says_why(formula, reason):
    assert outcome(formula) == reason


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("cc:A + * 2", "at position 8: .* is not expected here"),
        ("Abs(cc:A > 0", "at position 13: the formula ends before"),
        ("", "at position 1: the formula ends before"),
        ("1 < 2 < 3", "at position 7"),
        ("cc:A >\n $5", "at position 9"),
        ("cc:A = 'open", "at position 8: .* is never closed"),
        ("1 = Median(1)", "at position 5: there is no function"),
        ("Abs(1, 2)", "at position 1: Abs takes 1 argument, and has 2"),
        ("Sum()", "Sum takes 1 argument or more, and has 0"),
        ("RCON2170 > 0", "Write an item as in"),
        ("cc:A[-P1X] > 0", "at position 6: .* is not a period"),
        ("cc:A[-P1Y/13-end] > 0", "is not a period"),
        ("Abs(" * 3000 + "1" + ")" * 3000, "nested more than 100 deep"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_formula_is_refused_with_its_position(formula, message):
    with pytest.raises(BadFormula, match=message):
        parse(formula)


@pytest.mark.parametrize(
    ("written", "current", "read"),
    [
        ("-P1Q", "2026-06-30", "2026-03-31"),
        ("-p2q", "2026-03-31", "2025-09-30"),
        ("-P1Y", "2025-02-28", "2024-02-29"),
        ("-P1M", "2026-03-30", "2026-02-28"),
        ("-P1Q", "2026-09-15", "2026-06-15"),
        ("-P1Y/12-end", "2026-12-31", "2025-12-31"),
        ("-P1Y/12-end", "2026-03-31", "2025-12-31"),
        ("-P1Y/-06-end", "2026-09-30", "2025-06-30"),
    ],
)
def test_an_earlier_period_ends_on_the_right_day(written, current, read):
    assert str(parse(f"cc:A[{written}]").root.period.end(date.fromisoformat(current))) == read


def test_any_code_and_any_report_can_be_named():
    codes = ["13.a", "T-1", 'a "b": c', "é"]
    items = parse(" + ".join([*map(item_text, codes), "fr-y9c:X", '"031-a":Y', "031:Z"])).items
    assert [item.code for item in items] == [*codes, "X", "Y", "Z"]
    assert [item.report for item in items[3:]] == ["", "fr-y9c", "031-a", "031"]


@pytest.mark.parametrize(
    ("formula", "parts"),
    [
        ("X = A + B - C", {"A": 1, "B": 1, "C": -1}),
        ("(A - C) = X", {"A": 1, "C": -1}),
        ("Abs(X - A - B) <= 1000", {"A": 1, "B": 1}),
        ("Abs(X - A + C) < 1000", {"A": 1, "C": -1}),
        ("1000 >= Abs(A + B - X)", {"A": 1, "B": 1}),
        ("Abs((A - C) - X) <= 1", {"A": 1, "C": -1}),
        ("X - Sum(A, ExistingOf(B, 0)) = 0 And A > 0", {"A": 1, "B": 1}),
        ("0 = X - A - B", {"A": 1, "B": 1}),
        ("X = 0.2 * A + B / 2", {"A": Fraction(1, 5), "B": Fraction(1, 2)}),
        ("2 * A = X", {"A": 2}),
        ("X = A", {"A": 1}),
        *((each, None) for each in ("X >= A + B", "X = A * B", "X = A[-P1Q] + B", "X + C = A + B", "X = 0", "1 = 1")),
        *((each, None) for each in ("Abs(X - A) >= 5", "Abs(X - A) <= 0.1 * B", "If(A > 0, X = B + C, TRUE)")),
    ],
)
def test_a_linear_equality_states_a_total(formula, parts):
    written = re.sub(r"\b[ABCX]\b", r"cc:\g<0>", formula)
    totals = {total: terms for total, terms in equations_in(parse(written).root) if total}
    assert totals == ({"X": parts | {"X": -1}} if parts else {})


OPERANDS = st.sampled_from(
    [*map(item_text, [*VALUES, "GONE"]), "0.5", "1e99", "-3", "''", "TRUE", "Context.PeriodEndDate"]
)
FORMULAS = st.recursive(
    OPERANDS,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from([*"+-*/^&=<", "And", "Or"]), inner)
        | st.builds("{}({})".format, st.sampled_from(sorted(ARGUMENTS)), st.lists(inner, max_size=3).map(",".join))
    ),
    max_leaves=6,
)


@given(FORMULAS)
def test_whatever_parses_has_an_outcome(formula):
    with suppress(BadFormula):
        assert isinstance(outcome(formula), bool | str)
        list(equations_in(parse(formula).root))
