"""Reads an XBRL instance without its taxonomy. Nothing that it links to is fetched."""

import re
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from lineage_app.formats.filed_files.statements import Codes, Fact, Statement, a_kind
from lineage_app.formats.tables.files import unreadable
from tieout_engine import money
from tieout_engine.errors import TooLarge
from tieout_engine.formats.notations.days import days_in
from tieout_engine.report_lines import LineKind
from tieout_engine.text import counted, quoted

MAX_ELEMENTS = 200_000
MAX_DECIMALS = 12
_NOT_MONEY = ("pure", "nonmonetary", "shares")
_MIDNIGHT = re.compile(r"T00:00:00(\.0+)?(?![.0-9])")
_NUMBER = re.compile(r"[+-]?([0-9]{1,26}(\.[0-9]{0,12})?|\.[0-9]{1,12})")


class _Context(NamedTuple):
    filer: str
    periods: frozenset[date]
    start: date | None
    is_breakdown: bool


class _NumberedTree(TreeBuilder):
    """Builds an XML tree, and keeps each element's line for the messages."""

    expat: Any

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[Element, int] = {}

    def start(self, tag: Any, attributes: dict[Any, Any], /) -> Element:
        if len(self.lines) == MAX_ELEMENTS:
            raise TooLarge(f"An XBRL file can have {MAX_ELEMENTS:,} elements at most.", field="file")
        element = super().start(tag, attributes)
        self.lines[element] = self.expat.CurrentLineNumber
        return element


def declared_encoding(content: bytes) -> str:
    """Returns the code page that an XML declaration names. An editor that saves in another leaves "UTF-8" standing."""
    found = re.match(rb"""\s*<\?xml[^>]{0,100}encoding *= *["'](?!utf)([\w.-]{1,40})""", content, re.IGNORECASE)
    return found[1].decode() if found else ""


def read_xbrl(text: str, codes: Codes) -> Statement:
    root, lines = _parsed(text)
    if _local(root) != "xbrl":
        raise unreadable(f"It is XML that starts with {quoted(_local(root))}, and not an XBRL instance.")
    contexts = {each.get("id"): _context(each) for each in root.iterfind("{*}context")}
    measures = {each.get("id"): _measure(each) for each in root.iterfind("{*}unit")}
    statement, breakdowns = Statement("XBRL", units={Decimal(1)}), 0
    for element in root.iter():
        if (reference := element.get("contextRef")) is None:
            continue
        line, code, written = lines[element], _local(element), (element.text or "").strip()
        if (context := contexts.get(reference)) is None:
            fault = f"Its context, {quoted(reference)}, is not in the file."
            statement.facts.append(Fact(line, code, written, fault=fault))
        elif context.is_breakdown:
            breakdowns += 1
        else:
            fact = Fact(line, code, written, context.periods, context.filer, start=context.start)
            fact = _as_its_kind(fact, measures.get(element.get("unitRef", "")), codes)
            statement.facts.append(_with_precision(fact, _precision(element)))
    if breakdowns:
        statement.notes.append(f"Left out: {counted(breakdowns, 'fact')} for a segment or a scenario.")
    return statement


def _parsed(text: str) -> tuple[Element, dict[Element, int]]:
    document = text.lstrip()
    skipped = text[: len(text) - len(document)].count("\n")
    tree = _NumberedTree()
    parser = DefusedXMLParser(target=tree, forbid_dtd=True)
    tree.expat = parser.parser
    try:
        parser.feed(document)
        root = parser.close()
    except DefusedXmlException as error:
        raise unreadable("It has a DOCTYPE, which an XBRL instance does not. Inline XBRL is not read.") from error
    except ParseError as error:
        problem = str(error).partition(":")[0]
        raise unreadable(f"Line {error.position[0] + skipped:,} is not valid XML: {problem}.") from error
    return root, {element: line + skipped for element, line in tree.lines.items()}


def _local(element: Element) -> str:
    """Returns an element's name without its namespace, which changes from year to year."""
    return element.tag.rpartition("}")[2]


def _context(element: Element) -> _Context:
    end = element.findtext("{*}period/{*}instant") or element.findtext("{*}period/{*}endDate") or ""
    is_breakdown = bool(element.findall("{*}entity/{*}segment/*") or element.findall("{*}scenario/*"))
    # A date alone is the end of that day, and a date with a time is that moment (XBRL 2.1, section 4.7.2).
    ends = frozenset(day - timedelta(bool(_MIDNIGHT.search(end)) and day > date.min) for day in days_in(end))
    start = min(days_in(element.findtext("{*}period/{*}startDate", "")), default=None)
    return _Context(element.findtext("{*}entity/{*}identifier", "").strip(), ends, start, is_breakdown)


def _precision(fact: Element) -> Decimal | None:
    """Returns 1000 for decimals="-3", and 0 for an exact value."""
    if (decimals := fact.get("decimals", "").strip()) == "INF":
        return Decimal(0)
    return Decimal(10) ** -int(decimals) if re.fullmatch(r"[+-]?[0-9]{1,2}", decimals) else None


def _with_precision(fact: Fact, precision: Decimal | None) -> Fact:
    """Gives a ratio the zeros that its precision implies: 0.12 with decimals="4" cannot stand for 0.1234."""
    if fact.kind == LineKind.RATIO and isinstance(fact.cell, Decimal) and precision:
        places = min(max(-precision.adjusted(), -int(fact.cell.as_tuple().exponent), 0), MAX_DECIMALS)
        fact = replace(fact, cell=Decimal(money.plain(fact.cell, places=places)))
    return replace(fact, precision=precision)


def _measure(unit: Element) -> str:
    return " per ".join((each.text or "").strip().rpartition(":")[2] for each in unit.iterfind(".//{*}measure"))


def _as_its_kind(fact: Fact, measure: str | None, codes: Codes) -> Fact:
    """Returns the fact with its number, or with why its measure does not fit its line."""
    kind, written, is_pure = codes.kind_of(fact.code), str(fact.cell), (measure or "").casefold() in _NOT_MONEY
    if not (codes.has_kinds or is_pure):
        kind = LineKind.AMOUNT  # the measure outranks a caption
    fact = replace(fact, kind=kind)
    if kind == LineKind.TEXT or not written:
        return fact
    if measure is None:
        return replace(fact, fault=f"{quoted(written)} has no unit, so it is not {a_kind(kind)}.")
    if kind != LineKind.AMOUNT and not is_pure:
        return replace(fact, fault=f"{quoted(written)} is in {quoted(measure)}, and the line is {a_kind(kind)}.")
    if kind == LineKind.AMOUNT and measure.upper() != codes.currency.code:
        fault = f"{quoted(written)} is in {quoted(measure)}, and not in {codes.currency.name}."
        return replace(fact, fault=fault, is_foreign=not is_pure)
    if not _NUMBER.fullmatch(written):
        return replace(fact, fault=f"{quoted(written)} is not a number as XBRL writes one.")
    return replace(fact, cell=Decimal(written), is_percentage=False)
