"""Reads a filed file's values for a report, with amounts in full. Where the file can be read in two ways, it asks."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from lineage_app.formats.filed_files.sheets import read_sheets, read_text_table
from lineage_app.formats.filed_files.statements import (
    Codes,
    Fact,
    Format,
    Options,
    Statement,
    a_kind,
    checked_text,
    loose_name,
)
from lineage_app.formats.filed_files.xbrl import declared_encoding, read_xbrl
from lineage_app.formats.tables.files import AmbiguousFile, BadLine, as_text, check_size, is_zip, some_of, unreadable
from lineage_app.formats.tables.sheets import text_of
from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.formats.encodings import notes_on_encoding
from tieout_engine.formats.notations import amounts
from tieout_engine.formats.notations.amounts import Mark
from tieout_engine.formats.notations.units import UNITS
from tieout_engine.report_lines import Line, LineKind
from tieout_engine.text import counted, quoted

MAX_NOTES = 10


class Value(NamedTuple):
    # A number in full, or text.
    filed: Decimal | str
    line: int
    written: str
    # Set where several sheets are read.
    sheet: str = ""
    kind: LineKind = LineKind.AMOUNT

    @property
    def amount(self) -> Decimal | None:
        return self.filed if isinstance(self.filed, Decimal) else None

    @property
    def is_count(self) -> bool:
        return self.kind == LineKind.COUNT


@dataclass(frozen=True)
class Reading:
    format: Format
    values: dict[str, Value]
    unit: str
    rounding: Decimal
    period: date
    filer: str
    sheet: str
    column: str
    unknown_codes: list[str]
    blank_codes: list[str]
    bad_lines: list[BadLine]
    notes: list[str]
    titles: list[str]


def read_filed_values(
    content: bytes,
    lines: Sequence[Line],
    options: Options,
    *,
    currency: str = money.DOLLAR,
    known_as: Collection[str] = (),
) -> Reading:
    """Reads the values of a report's lines. Raises `AmbiguousFile` while anything about them is in doubt.

    Of several filers, the one in `known_as` is read by default.
    """
    check_size(len(content))
    known, known_as = Codes(lines, currency), [options.filer] if options.filer else known_as
    if is_zip(content):
        statement = read_sheets(content, known, options, known_as)
    else:
        text = as_text(content, encoding := options.encoding or declared_encoding(content))
        is_xml = text.lstrip().startswith("<")
        statement = read_xbrl(text, known) if is_xml else read_text_table(text, known, options, known_as)
        statement.notes[:0] = notes_on_encoding(content, encoding)
    if not (wanted := [fact for fact in statement.facts if known.find(fact.code)]):
        held = f" It has {some_of(fact.code for fact in statement.facts)}." if statement.facts else ""
        raise unreadable(f"The file has none of the report's codes, which are {some_of(known.lines)}.{held}")
    if all(fact.fault for fact in wanted):
        raise unreadable(f"None of the report's lines could be read. Line {wanted[0].place}: {wanted[0].fault}")
    in_money = [fact for fact in wanted if fact.kind == LineKind.AMOUNT and fact.cell != ""]
    if in_money and all(fact.is_foreign for fact in in_money):
        raise unreadable(f"The file is in another currency. Line {in_money[0].place}: {in_money[0].fault}")
    return _Reader(statement, known, options, known_as).read(known.lines)


@dataclass
class _Reader:
    statement: Statement
    codes: Codes
    options: Options
    known_as: Collection[str]
    questions: dict[str, str] = field(default_factory=dict)
    bad_lines: list[BadLine] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def read(self, codes: Collection[str]) -> Reading:
        filer, facts = self._of_one_filer(self.statement.facts)
        period, facts = self._of_one_period(facts)
        # Until one filer and one period are chosen, every code would seem to be repeated.
        is_narrowed = "filer" not in self.questions and bool(period or not any(fact.periods for fact in facts))
        wanted = self._of_one_start([fact for fact in facts if self.codes.find(fact.code)], is_narrowed=is_narrowed)
        in_money = [fact for fact in wanted if fact.kind == LineKind.AMOUNT]
        needs_unit = not wanted or any(fact.cell != "" for fact in in_money)
        unit = self._unit(in_money) if needs_unit else self.statement.unit or Decimal(1)
        mark = self._mark(facts, wanted)
        self._check_currency(in_money)
        can_read = is_narrowed and self.questions.keys().isdisjoint(["decimal_mark", "period_start"])
        values = self._values(wanted, unit, mark) if can_read else {}
        if self.questions or period is None:
            raise AmbiguousFile(self.questions)
        filed = [value.amount for value in values.values() if value.kind == LineKind.AMOUNT]
        rounding = self._rounding([amount for amount in filed if amount is not None], in_money, unit)
        return Reading(
            format=self.statement.format,
            values={code: values[code] for code in codes if code in values},
            unit=self.codes.currency.unit_name(unit),
            rounding=rounding,
            period=period,
            filer=filer,
            sheet=self.statement.sheet,
            column=self.statement.column,
            unknown_codes=list(dict.fromkeys(fact.code for fact in facts if not self.codes.find(fact.code))),
            blank_codes=[code for code in codes if code not in values],
            bad_lines=sorted(self.statement.bad_lines + self.bad_lines),
            notes=self.notes[:MAX_NOTES] + self.statement.notes[:MAX_NOTES],
            titles=self.statement.titles,
        )

    def _of_one_filer(self, facts: list[Fact]) -> tuple[str, list[Fact]]:
        filers = {loose_name(fact.filer): fact.filer for fact in reversed(facts) if fact.filer and not fact.fault}
        if len(filers) <= 1 and not (self.options.filer and filers):
            return "".join(filers.values()), facts
        if len(matching := filers.keys() & map(loose_name, self.known_as)) != 1:
            self.questions["filer"] = f"The file has values for {some_of(sorted(filers.values()))}. Name the filer."
            return "", facts
        if len(filers) > 1:
            facts = self._without([f for f in facts if not (f.filer or f.fault)], facts, "It names no filer.")
        [chosen] = matching
        return filers[chosen], [fact for fact in facts if loose_name(fact.filer) in (chosen, "")]

    def _of_one_period(self, facts: list[Fact]) -> tuple[date | None, list[Fact]]:
        dated = {day for fact in facts if self.codes.find(fact.code) for day in fact.periods}
        chosen, listed = self.options.period, ", ".join(map(str, sorted(dated)[:8]))
        if chosen is None and (len(dated) != 1 or self.statement.is_period_implied):
            doubt = f"The file could be for {'any of ' * (len(dated) > 1)}{listed}."
            doubt = doubt if dated else "The file does not state its period."
            self.questions["period"] = f"{doubt} Give the period's last day."
            return None, facts
        period = chosen or min(dated)
        if dated and period not in dated:
            self.questions["period"] = f"The file has no values for {period}. It has them for {listed}."
            return None, facts
        if len(dated) > 1:
            facts = self._without([f for f in facts if not (f.periods or f.fault)], facts, "It names no period.")
        kept = [fact for fact in facts if period in fact.periods or not fact.periods]
        if others := sorted({day for fact in kept for day in fact.periods} - {period}):
            self.notes.append(f"The file also mentions {others[0]}, and the values are taken for {period}.")
        if left_out := len(facts) - len(kept):
            self.notes.append(f"Left out: {counted(left_out, 'value')} for other periods.")
        return period, kept

    def _of_one_start(self, facts: list[Fact], *, is_narrowed: bool) -> list[Fact]:
        """Returns the facts of one start date, to tell a quarter's flows from those of the year to date."""
        starts = sorted({fact.start for fact in facts if fact.start})
        listed = " and from ".join(map(str, starts[:8]))
        if chosen := self.options.period_start:
            if starts and chosen not in starts:
                self.questions["period_start"] = f"The file has no flows from {chosen}. It has them from {listed}."
            elif len(starts) > 1:
                self.notes.append(f"The file has flows from {listed}. Only those from {chosen} are read.")
            return [fact for fact in facts if fact.start in (None, chosen)]
        first: dict[str, Fact] = {}
        for fact in facts if is_narrowed else ():
            if (other := first.setdefault(fact.code, fact)).start != fact.start and other.cell != fact.cell:
                doubt = f"{fact.code} has values for periods from {listed}, such as a year to date and a quarter."
                self.questions.setdefault("period_start", f"{doubt} Give the first day of the one to read.")
        return facts

    def _without(self, unplaced: list[Fact], facts: list[Fact], why: str) -> list[Fact]:
        self.bad_lines += [_bad(fact, f"{fact.code}: {why}") for fact in unplaced if self.codes.find(fact.code)]
        left_out = set(unplaced)
        return [fact for fact in facts if fact not in left_out]

    def _check_currency(self, facts: list[Fact]) -> None:
        if fact := next((fact for fact in facts if fact.currency), None):
            shown = f"The number format on line {fact.place} shows {quoted(fact.currency)}"
            name = self.codes.currency.name
            if self.options.currency:
                self.notes.append(f"{shown}, and you chose {name}.")
            else:
                self.questions["currency"] = f"{shown}, and the report is in {name}. If its amounts are, choose {name}."

    def _unit(self, facts: list[Fact]) -> Decimal:
        """Returns the unit of the facts that state none of their own, and asks where it is in doubt."""
        stated, own = self.statement.units, {fact.unit for fact in facts if fact.cell != "" and not fact.fault}
        unit_name = self.codes.currency.unit_name
        names = " and ".join(map(unit_name, sorted(stated)))
        if any(own) and (len(own) > 1 or stated or self.options.unit):
            self.notes.append("A row or a sheet that states its own unit is read in that unit.")
        if own and None not in own:
            return min(filter(None, own))
        if self.options.unit:
            chosen = UNITS.get(self.options.unit, Decimal(1))
            if stated - {chosen}:
                if self.statement.format in ("XBRL", "SDF"):
                    self.questions["unit"] = f"{self.statement.format} is always in {names}. Leave the unit empty."
                self.notes.append(f"The file mentions {names}, and you chose {unit_name(chosen)}.")
            return chosen
        if self.statement.is_scaled:
            doubt = "The sheet's number format shows amounts smaller than its cells hold them, and the cells are read."
        elif self.statement.unit:
            return self.statement.unit
        else:
            doubt = f"The file mentions {names}." if stated else "The file does not state its unit."
        self.questions["unit"] = f"{doubt} Choose {self.codes.currency.name}, thousands or millions."
        return Decimal(1)

    def _mark(self, facts: list[Fact], wanted: list[Fact]) -> Mark:
        # Three decimals are usual in a ratio, so one that fits either mark casts no doubt on the amounts' mark.
        telling = (f for f in facts if f.kind != LineKind.RATIO or len(amounts.readings(self._digits(f))) == 1)
        if mark := self.options.decimal_mark or amounts.mark_shown_by(filter(None, map(self._digits, telling))):
            return mark
        for fact in wanted:
            digits = self._digits(fact)
            is_plain_ratio = fact.kind == LineKind.RATIO and "," not in digits and "point" in amounts.readings(digits)
            if amounts.depends_on_mark(digits) and not is_plain_ratio:
                self.questions["decimal_mark"] = (
                    f"Line {fact.place} has {quoted(fact.cell)}, and the file's amounts do not settle whether "
                    "a point or a comma marks decimals. Choose the decimal mark."
                )
                break
        return "point"

    def _digits(self, fact: Fact) -> str:
        """Returns a number that is written as text, as `amounts` reads it. It is empty for any other fact."""
        if fact.fault or fact.kind == LineKind.TEXT or not isinstance(fact.cell, str):
            return ""
        if fact.kind == LineKind.RATIO:
            return fact.cell.replace("%", "", 1)
        return self.codes.currency.as_dollars(fact.cell)

    def _values(self, facts: list[Fact], unit: Decimal, mark: Mark) -> dict[str, Value]:
        stated = defaultdict(list)
        for fact in facts:
            code = self.codes.find(fact.code) or fact.code
            try:
                if (filed := self._filed(fact, unit, mark)) is not None:
                    stated[code].append((fact, filed))
            except BadInput as problem:
                self.bad_lines.append(_bad(fact, f"{code}: {problem.message}"))
        values = {}
        for code, repeats in stated.items():
            fact, filed = self._one_of(code, repeats)
            values[code] = Value(filed, fact.line, text_of(fact.cell), fact.sheet, fact.kind)
        if not self.codes.has_kinds and (counts := [code for code, value in values.items() if value.is_count]):
            self.notes.append(f"Read as counts, which have no unit: {some_of(counts)}.")
        return values

    def _filed(self, fact: Fact, unit: Decimal, mark: Mark) -> Decimal | str | None:
        if fact.fault:
            raise BadInput(fact.fault)
        if fact.kind == LineKind.TEXT:
            return checked_text(text_of(fact.cell))
        if (number := self._number(fact, mark)) is None:
            return None
        if fact.kind != LineKind.AMOUNT and self.codes.has_kinds and "$" in self._digits(fact):
            raise BadInput(f"{quoted(fact.cell)} is money, and the line is {a_kind(fact.kind)}.")
        if fact.kind == LineKind.AMOUNT:
            return money.from_units(number, fact.unit or unit) or money.ZERO
        if fact.kind == LineKind.RATIO:
            return self._ratio(fact, number or number.copy_abs())
        if self.codes.has_kinds and number != number.to_integral_value():
            raise BadInput(f"{quoted(text_of(fact.cell))} is not a whole number, and the line is a count.")
        return number or money.ZERO

    def _ratio(self, fact: Fact, number: Decimal) -> Decimal:
        """Returns a ratio in its line's unit, with the digits that it was given."""
        unit = self.codes.unit_of(fact.code)
        is_percentage = "%" in text_of(fact.cell) or fact.is_percentage
        if is_percentage and unit not in ("", "%"):
            raise BadInput(f"{quoted(text_of(fact.cell))} is a percentage, and the line is in {quoted(unit)}.")
        if is_percentage is None or is_percentage == (unit == "%"):
            return number
        sign, digits, exponent = number.as_tuple()
        return Decimal(f"{Decimal((sign, digits, int(exponent) + (-2 if is_percentage else 2))):f}")

    def _number(self, fact: Fact, mark: Mark) -> Decimal | None:
        if isinstance(fact.cell, Decimal):
            return _round_tiny(fact.cell)
        if not fact.cell:
            return None
        if amounts.is_dash(digits := self._digits(fact)):
            if not self.options.dashes:
                question = f"Line {fact.place} has a dash. Choose whether a dash is zero or blank."
                self.questions.setdefault("dashes", question)
            return money.ZERO if self.options.dashes == "zero" else None
        if mark not in (found := amounts.readings(digits)):
            how = f" with a decimal {mark}" if found else ". Write it in full, like 1,234.50 or (1,234.50)"
            raise BadInput(f"{quoted(fact.cell)} is not {a_kind(fact.kind)}{how}.")
        return _round_tiny(found[mark])

    def _one_of(self, code: str, repeats: list[tuple[Fact, Decimal | str]]) -> tuple[Fact, Decimal | str]:
        # XBRL can repeat a fact with fewer digits.
        fact, amount = finest = min(repeats, key=lambda each: each[0].precision or 0)

        def is_rounded(each: Fact, its: Decimal | str) -> bool:
            if isinstance(its, str) or isinstance(amount, str) or each.precision in (None, fact.precision):
                return False
            step = (each.precision or money.ZERO) * (100 if self.codes.unit_of(code) == "%" else 1)
            return abs(its - amount) * 2 <= step

        clashing = (each for each, its in repeats if its != amount and not is_rounded(each, its))
        if not (other := next(clashing, None)):
            return finest
        both = (f"{quoted(text_of(each.cell))} on line {each.place}" for each in (fact, other))
        clash = f"{code} is {' and '.join(both)}."
        if self.options.repeats:
            self.notes.append(f"{clash} The {self.options.repeats} counts.")
        elif fact.sheet != other.sheet:
            self.questions.setdefault("sheet", f"{clash} Name the sheet to read, or choose which repeat counts.")
        else:
            self.questions.setdefault("repeats", f"{clash} Choose whether the first or the last counts.")
        return repeats[-1] if self.options.repeats == "last" else repeats[0]

    def _rounding(self, filed: list[Decimal], facts: list[Fact], unit: Decimal) -> Decimal:
        is_xbrl, stated = self.statement.format == "XBRL", {fact.precision for fact in facts if fact.precision}
        if not (is_xbrl or self.options.rounding) and len(stated) == 1 and (rounded_to := stated.pop() or 0) > 0:
            return Decimal(rounded_to)

        def fits(step: Decimal) -> bool:
            return all(money.to_nearest(amount, step) == amount for amount in filed)

        coarsest = next((step for step in reversed(UNITS.values()) if fits(step)), money.CENT) if any(filed) else unit
        usual = _rounding_in_xbrl(facts) if is_xbrl else min([unit, *(f.unit or unit for f in facts)])
        rounding = self.options.rounding or min(coarsest, usual)
        if not fits(rounding):
            self.notes.append("Some amounts are finer than the rounding. They are kept as they are.")
        elif coarsest > rounding and not self.options.rounding:
            name = self.codes.currency.unit_name(coarsest)
            self.notes.append(f"Every amount is in round {name}. If it was filed so, choose that rounding.")
        return rounding


def _rounding_in_xbrl(facts: list[Fact]) -> Decimal:
    """Returns the finest rounding that `decimals` states. The FFIEC writes 0 there for what was filed in thousands."""
    stated = [fact.precision for fact in facts if fact.precision not in (None, 1) and fact.cell and not fact.fault]
    finest = min((each for each in stated if each is not None), default=UNITS["thousands"])
    return max((unit for unit in UNITS.values() if unit <= finest), default=money.CENT)


def _bad(fact: Fact, message: str) -> BadLine:
    return BadLine(fact.line, message).on_sheet(fact.sheet)


def _round_tiny(number: Decimal) -> Decimal:
    return (
        money.to_nearest(number, Decimal("1e-12"))
        if number.adjusted() < -6 and int(number.as_tuple().exponent) < -12
        else number
    )
