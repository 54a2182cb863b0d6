"""Sums up what a filing's proofs rest on, reading each trace once however many lines share it."""

from collections import defaultdict
from typing import NamedTuple

import msgspec
from django.db.models import Min

from reviews.filings.models import Document, FiledLine, Filing
from reviews.filings.steps import Steps
from tieout_engine.verdicts import HopProof

LINES_NAMED = 5


class _Part(msgspec.Struct):
    assumptions: list[str] = []


class _Cell(msgspec.Struct):
    """As much of a stored cell's proof as has its assumptions."""

    hops: dict[str, _Part] = {}
    sources: dict[str, _Part] = {}


class Assumption(NamedTuple):
    text: str
    first_lines: list[FiledLine]
    other_lines: int


def traces_of(filing: Filing) -> list[Steps]:
    """Returns the steps of one line for each of the filing's traces."""
    first = filing.lines.numbers().order_by().values("proof__trace_document").annotate(first=Min("pk")).values("first")
    return [line.proof.steps for line in filing.lines.filter(pk__in=first).with_proofs()]


def assumptions_of(filing: Filing) -> list[Assumption]:
    """Returns what the proofs take for granted, each with the lines that rest on it."""
    rows = list(filing.lines.numbers().values_list("pk", "proof__hops_document", "proof__cell_json"))
    documents = Document.objects.in_bulk({shared for _, shared, _ in rows if shared})
    usual = {pk: {key: hop for key, hop in each.hops.items() if hop.assumptions} for pk, each in documents.items()}
    resting: dict[str, list[int]] = defaultdict(list)
    decoder = msgspec.json.Decoder(_Cell)
    for pk, shared, text in rows:
        cell = decoder.decode(text or "{}")
        parts: list[_Part | HopProof] = [*(usual.get(shared, {}) | cell.hops).values(), *cell.sources.values()]
        for assumption in dict.fromkeys(each for part in parts for each in part.assumptions):
            resting[assumption].append(pk)
    named = {pk for ids in resting.values() for pk in ids[:LINES_NAMED]}
    lines = {line.pk: line for line in filing.lines.filter(pk__among=named)}
    return [
        Assumption(text, [lines[pk] for pk in ids[:LINES_NAMED]], len(ids[LINES_NAMED:]))
        for text, ids in resting.items()
    ]
