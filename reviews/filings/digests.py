"""What a signature and a review mark bind to."""

import msgspec

from reviews.filings.models import FiledLine, Filing, LineProof, NoNumber
from tieout_engine.digests import digest_of, sha256


def as_signed(line: FiledLine) -> bytes:
    """Returns the bytes that are signed for a line: its definition, value, trace, verdicts, rows and adjustments.

    They name the documents that lines share by their hashes, which 1.0.0 did not. A pack has these very bytes.
    """
    proof = line.proof
    stated = {"definition": line.pinned_definition, "filed": line.value, "adjustments": proof.adjustments}
    stated |= {"status": proof.status, "computed": proof.computed, "cell": msgspec.Raw(proof.cell_json or "null")}
    if proof.hops_document_id:
        stated |= {"trace_sha256": proof.trace_document_id, "hops_sha256": proof.hops_document_id}
    else:
        stated["trace"] = msgspec.Raw(proof.trace_document.text if proof.trace_document else "{}")
    return msgspec.json.encode(stated, order="sorted")


def line_digest(line: FiledLine) -> str:
    return sha256(as_signed(line))


def review_digest(line: FiledLine) -> str:
    """Returns a digest of what a reviewer has seen of a line. A rerun that leaves it all alone keeps their mark."""
    proof, tables = line.proof, line.proof.trace.tables
    logic = sorted(hop.fingerprint for table in tables.values() if (hop := table.run))
    sources = sorted(
        (tables[key].dataset_key, each.rows, each.amount) for key, each in proof.cell.sources.items() if each.rows
    )
    outcome = proof.status, proof.reason, proof.computed, proof.adjustments, proof.cell.assumptions
    unit = [] if line.is_amount else [line.definition.kind, line.definition.unit]  # 1.0.0 had only amounts
    return digest_of(line.definition.binding, line.value, outcome, logic, sources, *unit)


def line_digests(filing: Filing) -> dict[str, str]:
    """Works out the digest of each line that has a value, by its code."""
    return {line.code: line_digest(line) for line in filing.lines.with_values().with_proofs().iterator(1000)}


def faulty_blank_digests(filing: Filing) -> dict[str, str]:
    """Works out the same for each blank line that has something wrong with it, such as a value in its cell."""
    faulty = filing.lines.filter(filed=None, text="").exclude(proof__status=NoNumber.BLANK)
    return {line.code: line_digest(line) for line in faulty.with_proofs().iterator(1000)}


def stored_line_digests(filing: Filing) -> dict[str, str]:
    """Returns the same digests as they were stored, which is enough for a page."""
    return dict(LineProof.objects.filter(line__in=filing.lines.with_values()).values_list("line__code", "digest"))


def filing_digest(filing: Filing, lines: dict[str, str]) -> str:
    heading = filing.report.slug, filing.title, filing.entity, filing.period, filing.rounding
    form = [filing.currency, filing.form_document_id] if filing.form_document_id else []  # 1.0.0 had neither
    return digest_of(filing.pk, heading, filing.blank_codes, filing.footing, filing.amends_id, lines, *form)
