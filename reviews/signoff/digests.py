"""What a tick and a signature bind to."""

import msgspec

from reviews.filings.models import FiledLine, Filing
from tieout_engine.digests import digest_of, sha256


def as_signed(line: FiledLine) -> bytes:
    """Returns the bytes that are signed for a line: its definition, value, trace, verdicts, rows and adjustments.

    An evidence pack has these very bytes.
    """
    proof = line.proof
    stated = {"definition": line.pinned_definition, "filed": line.filed, "adjustments": proof.adjustments}
    found = {"trace": msgspec.Raw(proof.trace_json), "cell": msgspec.Raw(proof.cell_json or "null")}
    return msgspec.json.encode(stated | found | {"status": proof.status, "computed": proof.computed}, order="sorted")


def line_digest(line: FiledLine) -> str:
    return sha256(as_signed(line))


def line_digests(filing: Filing) -> dict[str, str]:
    return {line.code: line_digest(line) for line in filing.lines.select_related("proof").iterator(chunk_size=50)}


def filing_digest(filing: Filing, lines: dict[str, str] | None = None) -> str:
    heading = filing.report.slug, filing.title, filing.entity, filing.period, filing.rounding
    lines = line_digests(filing) if lines is None else lines
    return digest_of(filing.pk, heading, filing.blank_codes, filing.footing, filing.amends_id, lines)
