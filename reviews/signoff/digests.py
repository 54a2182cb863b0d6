"""What a tick and a signature bind to."""

from lineage_app.common.digests import digest_of
from reviews.filings.models import FiledLine, Filing


def line_digest(line: FiledLine) -> str:
    """Its definition and value, its trace with every run and snapshot, its verdicts and rows, and its adjustments."""
    proof = line.proof
    found = proof.status, proof.computed, proof.trace_json, proof.cell_json, proof.adjustments
    return digest_of(line.pinned_definition, line.filed, *found)


def line_digests(filing: Filing) -> dict[str, str]:
    return {line.code: line_digest(line) for line in filing.lines.select_related("proof").iterator(chunk_size=50)}


def filing_digest(filing: Filing, lines: dict[str, str] | None = None) -> str:
    heading = filing.report.slug, filing.title, filing.entity, filing.period, filing.rounding
    lines = line_digests(filing) if lines is None else lines
    return digest_of(filing.pk, heading, filing.blank_codes, filing.footing, filing.amends_id, lines)
