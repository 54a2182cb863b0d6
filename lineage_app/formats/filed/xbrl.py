"""Reads an XBRL instance without its taxonomy. Nothing that it links to is fetched."""

import re
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from lineage_app.formats.filed.statements import Fact, Statement
from lineage_app.formats.tables.files import unreadable
from tieout_engine.errors import TooLarge
from tieout_engine.formats.written.days import days_in
from tieout_engine.text import counted, quoted

MAX_ELEMENTS = 200_000
_NUMBER = re.compile(r"[+-]?([0-9]{1,26}(\.[0-9]{0,12})?|\.[0-9]{1,12})")


class _Context(NamedTuple):
    filer: str
    periods: frozenset[date]
    is_breakdown: bool


class _NumberedTree(TreeBuilder):
    """Keeps each element's line, for the messages."""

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


def read_xbrl(text: str) -> Statement:
    root, lines = _parsed(text)
    if _local(root) != "xbrl":
        raise unreadable(f"It is XML that starts with {quoted(_local(root))}, and not an XBRL instance.")
    contexts = {each.get("id"): _context(each) for each in root.iterfind("{*}context")}
    currencies = {each.get("id"): _measure(each) for each in root.iterfind("{*}unit")}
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
            fault = _fault(written, currencies.get(element.get("unitRef", "")))
            cell = Decimal(written) if written and not fault else written
            statement.facts.append(Fact(line, code, cell, context.periods, context.filer, fault=fault))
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
    """Namespaces change from year to year, and names do not."""
    return element.tag.rpartition("}")[2]


def _context(element: Element) -> _Context:
    end = element.findtext("{*}period/{*}instant") or element.findtext("{*}period/{*}endDate") or ""
    is_breakdown = bool(element.findall("{*}entity/{*}segment/*") or element.findall("{*}scenario/*"))
    return _Context(element.findtext("{*}entity/{*}identifier", "").strip(), days_in(end), is_breakdown)


def _measure(unit: Element) -> str:
    return " per ".join((each.text or "").strip().rpartition(":")[2] for each in unit.iterfind(".//{*}measure"))


def _fault(written: str, measure: str | None) -> str:
    if not written:
        return ""
    if measure is None:
        return f"{quoted(written)} has no unit, so it is not an amount."
    if measure.upper() != "USD":
        return f"{quoted(written)} is in {quoted(measure)}, and not in dollars."
    return "" if _NUMBER.fullmatch(written) else f"{quoted(written)} is not a number as XBRL writes one."
