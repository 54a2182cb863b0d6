"""Finds the ties that are in force on a filing."""

import msgspec

from reviews.filings.ledger.models import Tie
from reviews.filings.ledger.ties import BROKEN, LineTie
from reviews.filings.models import Filing
from tieout_engine.bridges import Adjusted


def ties_on(filing: Filing, code: str | None = None) -> list[LineTie]:
    """Returns the tie in force for each line that has one, in the form's order. With `code`, only that line's."""
    typed = Tie.objects.filter(line__filing=filing, **({"line__code": code} if code else {}))
    typed = typed.select_related("line__proof", "stated_by").order_by("line__position", "pk")
    return [
        LineTie(
            filing.pk,
            tie.line.code,
            tie.line.label,
            tie.line.proof.computed,
            msgspec.convert(tie.line.proof.adjustments, list[Adjusted]),
            tie.balance,
            tie.tolerance,
            tie,
        )
        for tie in {tie.line_id: tie for tie in typed}.values()
    ]


def broken_codes(filing: Filing) -> set[str]:
    """Returns the codes of the lines that differ from the ledger, or are mapped and have no trial balance."""
    return {tie.code for tie in ties_on(filing) if tie.state in BROKEN}
