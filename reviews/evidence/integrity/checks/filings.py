"""Checks filings and signatures, as the pages show them, against the journal."""

from django.db.models import Count, Exists, OuterRef, Subquery, Value
from django.db.models.functions import Coalesce

from lineage_app.journal.models import Subject
from lineage_app.journal.sealing.verification import Altered
from reviews.evidence.integrity.checks.entry_pairs import MADE, compare, label, with_entries
from reviews.evidence.integrity.checks.facts import (
    BATCH_SIZE,
    Stated,
    consistent_read,
    of_kinds,
    read,
    require_agreement,
    values_of,
)
from reviews.filings.digests import faulty_blank_digests, filing_digest, line_digests, stored_line_digests
from reviews.filings.models import REVISED, Discard, Document, FiledLine, Filing, Freeze, LineProof, Progress
from reviews.signoff.models import Signature, SignedWaiver
from tieout_engine.digests import sha256
from tieout_engine.money import DOLLAR
from tieout_engine.text import quoted

_HEADING = (
    "title entity period currency rounding named_runs pinned_at footing form_document_id amends_id reason created_at"
)


@consistent_read()
def check_filings() -> int:
    for digest, text in Document.objects.values_list("digest", "text").iterator(BATCH_SIZE):
        if sha256(text.encode()) != digest:
            raise Altered(f"The stored trace or form {digest} has been changed.")
    for filing, created in with_entries(Filing.objects.prefetch_related("report"), ["filing_created"], by="created_by"):
        stated = _as_revised(filing, created)
        shown = values_of(filing, _HEADING) | {"report": filing.report.slug}
        require_agreement(label(filing), shown, stated.facts, stated.entry_id)
        _check_lines(filing, stated)
    discards = with_entries(Discard.objects.all(), ["filing_discarded"], **MADE)
    compare(discards, "reason", lambda discard: {"filing": discard.filing_id})
    if line := FiledLine.objects.filter(~Exists(LineProof.objects.filter(line=OuterRef("pk")))).first():
        raise Altered(f"The proof of line {quoted(line.code)} of filing {line.filing_id} has been deleted.")
    if filing_id := Filing.objects.filter(progress=None).values_list("pk", flat=True).first():
        raise Altered(f"The progress of filing {filing_id} has been deleted.")
    _check_counts()
    return Filing.objects.count()


def _as_revised(filing: Filing, created: Stated) -> Stated:
    """Returns the filing's last entry, with all that its entries have said of the filing up to then."""
    facts = {"currency": DOLLAR, "pinned_at": created.facts["created_at"]} | created.facts  # 1.0.0 stated neither
    last = created
    for last in read(of_kinds([REVISED]).filter(subjects__record=Subject.name_of(filing))):
        facts |= last.facts | {"values": facts["values"] | last.facts["values"]}
    return last._replace(facts=facts)


def _check_lines(filing: Filing, stated: Stated) -> None:
    values, defined = stated.facts["values"], {line["code"]: line for line in stated.facts["lines"]}
    lines = {line.code: line for line in filing.lines.all()}
    for code in sorted(lines.keys() | defined.keys()):
        what = f"Line {quoted(code)} of filing {filing.pk}"
        if code not in lines:
            raise Altered(f"{what} is in journal entry {stated.entry_id}, and has been deleted.")
        shown = {"filed_value": lines[code].value, "definition": lines[code].pinned_definition}
        filed = {"filed_value": values.get(code), "definition": defined.get(code)}
        require_agreement(what, shown, filed, stated.entry_id)


def _check_counts() -> None:
    counted = LineProof.objects.values_list("line__filing", "status").annotate(Count("pk"))
    found = {(filing, status): count for filing, status, count in counted}
    for progress in Progress.objects.iterator():
        if any(found.get((progress.pk, status), 0) != count for status, count in progress.counts.items()):
            raise Altered(f"Filing {progress.pk} is not listed as its lines have it.")


@consistent_read()
def check_signatures() -> int:
    signatures = Signature.objects.prefetch_related("filing__report", "filing__freeze")
    for signature, stated in with_entries(signatures, ["filing_signed"], by="made_by"):
        shown = values_of(signature, "meaning name statement digest made_at") | {"filing": signature.filing_id}
        waivers = SignedWaiver.objects.filter(signature=signature).values_list("waiver_id", flat=True)
        signed = stated.facts | {"waivers": sorted(map(int, stated.facts["waivers"]))}
        require_agreement(label(signature), shown | {"waivers": sorted(waivers)}, signed, stated.entry_id)
        _check_is_as_signed(signature.filing, stated)
    _check_only_the_signed_look_signed()
    return signatures.count()


def _check_is_as_signed(filing: Filing, stated: Stated) -> None:
    lines, was_signed = line_digests(filing), f"what was signed in journal entry {stated.entry_id}"
    for code, digest in lines.items():
        if digest != stated.facts["lines"].get(code):
            raise Altered(f"The proof of line {quoted(code)} of filing {filing.pk} is not {was_signed}.")
    if faulty_blank_digests(filing) != stated.facts.get("blanks", {}):
        raise Altered(f"The proof of a blank line of filing {filing.pk} is not {was_signed}.")
    if filing_digest(filing, lines) != stated.facts["digest"]:
        raise Altered(f"{label(filing)} is not {was_signed}.")
    if stored_line_digests(filing) != lines:
        raise Altered(f"{label(filing)} is not shown as {was_signed}.")
    is_frozen = filing.is_frozen and hasattr(filing, "freeze") and filing.freeze.digest == stated.facts["digest"]
    if not is_frozen or filing.lines.exclude(is_frozen=True, proof__is_frozen=True).exists():
        raise Altered(f"{label(filing)} is no longer frozen as {was_signed}.")


def _check_only_the_signed_look_signed() -> None:
    signed = Signature.objects.values("filing")
    frozen = Freeze.objects.exclude(filing__in=signed).values_list("filing", flat=True)
    frozen_lines = FiledLine.objects.filter(proof__is_frozen=True).exclude(filing__in=signed)
    if filing_id := frozen.first() or frozen_lines.values_list("filing", flat=True).first():
        raise Altered(f"Filing {filing_id} is frozen, and nobody has signed it.")
    last = Signature.objects.filter(filing=OuterRef("filing")).order_by("-entry_id").values("meaning")[:1]
    if progress := Progress.objects.exclude(signed_as=Coalesce(Subquery(last), Value(""))).first():
        raise Altered(f"Filing {progress.filing_id} is not listed as its signatures have it.")
