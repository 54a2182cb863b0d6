"""The source rows that a change moves in one line."""

from django.http import Http404

from lineage_app.accounts.models import User
from lineage_app.core.web.listings import Column
from lineage_app.proofs.rows.queries import SourceRows, open_rows
from reviews.changes.models import Candidate
from reviews.changes.restatements.results import recomputed_line
from reviews.changes.validation.outcomes import LineImpact
from reviews.filings.queries import find_filing
from tieout_engine.text import quoted


def columns_for(line: LineImpact) -> list[Column]:
    unit = f" ({symbol})" if (symbol := line.scale.prefix.strip()) else ""
    return [
        Column("System", "table.namespace", sort="source"),
        Column("Dataset", "table.name", sort="source"),
        Column("Id", "key", "code"),
        Column("Time", "occurred_at"),
        Column(f"Before{unit}", "before", "amount"),
        Column(f"After{unit}", "after", "amount"),
        Column(f"Change{unit}", "contribution", "amount"),
    ]


def moved_rows(
    reader: User, candidate: Candidate, filing_id: int, code: str, *, is_restated: bool
) -> tuple[LineImpact, dict[str, SourceRows]]:
    """Returns a version's impact on one line, and its rows by kind: those that came in, dropped out or changed.

    The impact is that of its change's validation or, if it `is_restated`, that against what was filed.
    """
    filing = find_filing(reader, filing_id)
    impact = recomputed_line(candidate, filing, code) if is_restated else candidate.change.impact
    line = next((each for each in impact.lines if (each.filing, each.code) == (filing_id, code)), None)
    if line is None:
        raise Http404(f"{candidate.proposal} was not measured on a line {quoted(code)} of filing {filing_id}.")
    subject = {candidate.proposal.kind: candidate.proposal_id, "filing": filing_id, "line": code}
    return line, {
        kind: open_rows(
            file.answer, impact.sources, reader=reader, subject=subject | {"list": kind}, subtotals=file.subtotals
        )
        for kind, file in line.rows.items()
    }
