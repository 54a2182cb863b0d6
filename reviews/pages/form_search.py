"""Finds a filing's lines by code, number and caption."""

import msgspec
from django.db.models import TextField
from django.db.models.functions import Cast

from reviews.filings.models import Filing
from tieout_engine.report_lines import Line, number_parts

MAX_WORDS = 20


def codes_matching(filing: Filing, text: str) -> set[str]:
    """Returns the lines that have each word of the text in their code or caption, or as their schedule or number.

    A number is found however it is punctuated, with the lines under it: 13.a finds 13a and 13.a.(1), and not 130.a.
    A word that is some line's code, number or schedule is taken as that alone, or "RC 1" would find most of the form.
    """
    stored = filing.lines.order_by().values_list(Cast("pinned_definition", TextField()), flat=True)
    found = list(map(msgspec.json.Decoder(Line).decode, stored))
    for word in text.casefold().split()[:MAX_WORDS]:
        placed = [line for line in found if line.code.casefold() == word or _is_at(line, number_parts(word))]
        found = placed or [line for line in found if word in _words_of(line)]
    return {line.code for line in found}


def _words_of(line: Line) -> str:
    return " ".join([line.code, line.title, *(place.column_title for place in line.places)]).casefold()


def _is_at(line: Line, wanted: tuple[str, ...]) -> bool:
    return bool(wanted) and any(
        number_parts(place.number)[: len(wanted)] == wanted or "".join(number_parts(place.schedule)) == "".join(wanted)
        for place in line.places
    )
