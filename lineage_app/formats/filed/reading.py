"""A filed file's values for a report, in dollars. Where the file can be read in two ways, it asks."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple

from lineage_app.formats.filed.statements import Codes, Fact, Format, Statement
from lineage_app.formats.filed.value_tables import read_value_table
from lineage_app.formats.filed.xbrl import read_xbrl
from lineage_app.formats.tables.files import BadLine, Unsettled, as_text, check_size, is_zip, some_of, unreadable
from lineage_app.formats.tables.sheets import text_of
from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.formats.written import amounts
from tieout_engine.formats.written.amounts import Mark
from tieout_engine.formats.written.units import UNITS, unit_name
from tieout_engine.text import counted, quoted

MAX_NOTES = 10


@dataclass(frozen=True)
class Options:
    """Each settles one doubt. Left empty, it is as the file says."""

    unit: Literal["dollars", "thousands", "millions", ""] = ""
    rounding: Decimal | None = None
    decimal_mark: Mark | Literal[""] = ""
    period: date | None = None
    filer: str = ""
    sheet: str = ""
    column: str = ""
    repeats: Literal["first", "last", ""] = ""
    dashes: Literal["zero", "blank", ""] = ""


class Value(NamedTuple):
    amount: Decimal
    line: int
    written: str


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


def read_filed_values(content: bytes, codes: Collection[str], options: Options) -> Reading:
    """Raises `Unsettled`, and gives no value at all, while anything about the report's lines is in doubt."""
    check_size(len(content))
    known = Codes(codes)
    if not is_zip(content) and (text := as_text(content)).lstrip().startswith("<"):
        statement = read_xbrl(text)
    else:
        statement = read_value_table(content, known, sheet=options.sheet, column=options.column, period=options.period)
    if not (wanted := [fact for fact in statement.facts if known.find(fact.code)]):
        held = f" It has {some_of(fact.code for fact in statement.facts)}." if statement.facts else ""
        raise unreadable(f"The file has none of the report's codes, which are {some_of(codes)}.{held}")
    if all(fact.fault for fact in wanted):
        raise unreadable(f"None of the report's lines could be read. Line {wanted[0].line:,}: {wanted[0].fault}")
    return _Reader(statement, known, options).read(codes)


@dataclass
class _Reader:
    statement: Statement
    codes: Codes
    options: Options
    questions: dict[str, str] = field(default_factory=dict)
    bad_lines: list[BadLine] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def read(self, codes: Collection[str]) -> Reading:
        filer, facts = self._of_one_filer(self.statement.facts)
        period, facts = self._of_one_period(facts)
        # Until one filer and one period are chosen, every code would seem to be repeated.
        is_narrowed = "filer" not in self.questions and (period or not any(fact.periods for fact in facts))
        wanted = [fact for fact in facts if self.codes.find(fact.code)]
        unit, mark = self._unit(wanted), self._mark(facts, wanted)
        values = self._values(wanted, unit, mark) if is_narrowed and "decimal_mark" not in self.questions else {}
        if self.questions or period is None:
            raise Unsettled(self.questions)
        rounding = self._rounding([value.amount for value in values.values()], unit)
        return Reading(
            format=self.statement.format,
            values={code: values[code] for code in codes if code in values},
            unit=unit_name(unit),
            rounding=rounding,
            period=period,
            filer=filer,
            sheet=self.statement.sheet,
            column=self.statement.column,
            unknown_codes=list(dict.fromkeys(fact.code for fact in facts if not self.codes.find(fact.code))),
            blank_codes=[code for code in codes if code not in values],
            bad_lines=sorted(self.statement.bad_lines + self.bad_lines),
            notes=self.notes + self.statement.notes[:MAX_NOTES],
        )

    def _of_one_filer(self, facts: list[Fact]) -> tuple[str, list[Fact]]:
        filers = {fact.filer.casefold(): fact.filer for fact in reversed(facts) if fact.filer and not fact.fault}
        chosen = self.options.filer.casefold()
        if len(filers) <= 1 and not (chosen and filers):
            return "".join(filers.values()), facts
        if chosen not in filers:
            self.questions["filer"] = f"The file has values for {some_of(sorted(filers.values()))}. Name the filer."
            return "", facts
        if len(filers) > 1:
            facts = self._without([f for f in facts if not (f.filer or f.fault)], facts, "It names no filer.")
        return filers[chosen], [fact for fact in facts if fact.filer.casefold() in (chosen, "")]

    def _of_one_period(self, facts: list[Fact]) -> tuple[date | None, list[Fact]]:
        dated = {day for fact in facts if self.codes.find(fact.code) for day in fact.periods}
        chosen, found = self.options.period, sorted(dated or self.statement.periods)
        listed = ", ".join(map(str, found[:8]))
        if chosen is None and len(found) != 1:
            doubt = f"The file could be for any of {listed}." if found else "The file does not state its period."
            self.questions["period"] = f"{doubt} Give the period's last day."
            return None, facts
        period = chosen or found[0]
        if dated and period not in dated:
            self.questions["period"] = f"The file has no values for {period}. It has them for {listed}."
            return None, facts
        if not dated and set(found) - {period}:
            self.notes.append(f"The file mentions {listed}, and every value is taken for {period}.")
        if len(dated) > 1:
            facts = self._without([f for f in facts if not (f.periods or f.fault)], facts, "It names no period.")
        kept = [fact for fact in facts if period in fact.periods or not fact.periods]
        if left_out := len(facts) - len(kept):
            self.notes.append(f"Left out: {counted(left_out, 'value')} for other periods.")
        return period, kept

    def _without(self, unplaced: list[Fact], facts: list[Fact], why: str) -> list[Fact]:
        self.bad_lines += [BadLine(f.line, f"{f.code}: {why}") for f in unplaced if self.codes.find(f.code)]
        left_out = set(unplaced)
        return [fact for fact in facts if fact not in left_out]

    def _unit(self, facts: list[Fact]) -> Decimal:
        """That of the facts that state none of their own."""
        stated, own = self.statement.units, {fact.unit for fact in facts if fact.cell != "" and not fact.fault}
        names = " and ".join(map(unit_name, sorted(stated)))
        if any(own):
            self.notes.append("A row that states its own unit is read in that unit.")
        if own and None not in own:
            return min(filter(None, own))
        if self.options.unit:
            chosen = UNITS[self.options.unit]
            if stated - {chosen}:
                if self.statement.format in ("XBRL", "SDF"):
                    self.questions["unit"] = f"{self.statement.format} is always in {names}. Leave the unit empty."
                self.notes.append(f"The file mentions {names}, and you chose {self.options.unit}.")
            return chosen
        if self.statement.is_scaled:
            doubt = "The sheet's number format shows amounts smaller than its cells hold them, and the cells are read."
        elif len(stated) == 1 and stated <= set(UNITS.values()):
            return min(stated)
        else:
            doubt = f"The file mentions {names}." if stated else "The file does not state its unit."
        self.questions["unit"] = f"{doubt} Choose dollars, thousands or millions."
        return Decimal(1)

    def _mark(self, facts: list[Fact], wanted: list[Fact]) -> Mark:
        texts = (fact.cell for fact in facts if isinstance(fact.cell, str) and not fact.fault)
        if mark := self.options.decimal_mark or amounts.mark_shown_by(texts):
            return mark
        for fact in wanted:
            if isinstance(fact.cell, str) and not fact.fault and amounts.depends_on_mark(fact.cell):
                self.questions["decimal_mark"] = (
                    f"Line {fact.line:,} has {quoted(fact.cell)}, and the file's amounts do not settle whether "
                    "a point or a comma marks decimals. Choose the decimal mark."
                )
                break
        return "point"

    def _values(self, facts: list[Fact], unit: Decimal, mark: Mark) -> dict[str, Value]:
        stated = defaultdict(list)
        for fact in facts:
            code = self.codes.find(fact.code) or fact.code
            try:
                if (count := self._count(fact, mark)) is not None:
                    amount = money.from_units(count, fact.unit or unit) or money.ZERO
                    stated[code].append(Value(amount, fact.line, text_of(fact.cell)))
            except BadInput as problem:
                self.bad_lines.append(BadLine(fact.line, f"{code}: {problem.message}"))
        return {code: self._one_of(code, values) for code, values in stated.items()}

    def _count(self, fact: Fact, mark: Mark) -> Decimal | None:
        if fact.fault:
            raise BadInput(fact.fault)
        if isinstance(fact.cell, Decimal):
            return money.to_nearest(fact.cell, Decimal("1e-12")) if fact.cell.adjusted() < -6 else fact.cell
        if not fact.cell:
            return None
        if amounts.is_dash(fact.cell):
            if not self.options.dashes:
                question = f"Line {fact.line:,} has a dash. Choose whether a dash is zero or blank."
                self.questions.setdefault("dashes", question)
            return money.ZERO if self.options.dashes == "zero" else None
        if mark not in (found := amounts.readings(fact.cell)):
            how = f" with a decimal {mark}" if found else ". Write it in full, like 1,234.50 or (1,234.50)"
            raise BadInput(f"{quoted(fact.cell)} is not an amount{how}.")
        return found[mark]

    def _one_of(self, code: str, values: list[Value]) -> Value:
        first = values[0]
        if not (other := next((value for value in values if value.amount != first.amount), None)):
            return first
        both = (f"{quoted(each.written)} on line {each.line:,}" for each in (first, other))
        clash = f"{code} is {' and '.join(both)}."
        if not self.options.repeats:
            self.questions.setdefault("repeats", f"{clash} Choose whether the first or the last counts.")
        self.notes.append(f"{clash} The {self.options.repeats} counts.")
        return values[-1] if self.options.repeats == "last" else first

    def _rounding(self, filed: list[Decimal], unit: Decimal) -> Decimal:
        def fits(step: Decimal) -> bool:
            return all(money.to_nearest(amount, step) == amount for amount in filed)

        coarsest = next((step for step in reversed(UNITS.values()) if fits(step)), money.CENT) if any(filed) else unit
        # XBRL spells out in dollars what was filed in thousands.
        usual = UNITS["thousands"] if self.statement.format == "XBRL" else unit
        rounding = self.options.rounding or min(coarsest, usual)
        if not fits(rounding):
            self.notes.append("Some amounts are finer than the rounding. They are kept as they are.")
        elif coarsest > rounding and not self.options.rounding:
            self.notes.append(
                f"Every amount is in round {unit_name(coarsest)}. If it was filed so, choose that rounding."
            )
        return rounding
