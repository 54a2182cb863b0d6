"""Raises the findings about a filing's own lines, and finds all those that bear on a filing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from operator import itemgetter

from django.db.models import F, Q, QuerySet
from django.urls import reverse

from lineage_app.core.batches import grouped
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Finding, FindingCheck, FindingKind, FindingOrigin
from lineage_app.graph.keys import run_key
from lineage_app.graph.models import ExpiredRun
from reviews.filings import declarations, footing_rules, queries, workbook_faults
from reviews.filings.models import Document, FiledLine, Filing, FilingRun, LaterProof, NoNumber, Proof, TracedFile
from tieout_engine import bridges, money
from tieout_engine.digests import digest_of
from tieout_engine.judgement import repeats_in_words
from tieout_engine.report_lines import Line, LineKind
from tieout_engine.text import counted
from tieout_engine.verdicts import Fault, Status, weakest


def report_on_filing(filing: Filing, check: str, causes: Iterable[Cause]) -> None:
    """Opens and closes the findings of one check. A replaced filing has nothing left to correct, so it keeps none."""
    origin = FindingOrigin(FindingCheck.FILING, filing.pk, check)
    report_causes(origin, () if queries.has_been_replaced(filing) else causes)


def causes_in(filing: Filing, proofs: list[Proof]) -> Iterator[Cause]:
    subject, lines = str(filing), {proof.line.code: proof.line for proof in proofs}
    proofs = [proof for proof in proofs if proof.status not in list(NoNumber)]
    # The last line of each trace stands for the others, as the last of equal causes is the one kept.
    by_trace = list({proof.trace_document_id: proof for proof in proofs}.values())
    faulty = [proof for proof in proofs if proof.status != Status.PROVEN]
    yield from _mismatches(filing, by_trace, subject)
    yield from _counted_twice(faulty, subject)
    yield from workbook_faults.causes_in(filing, faulty)
    yield from _unproven(filing, faulty, subject)
    runs = {pk for proof in by_trace for pk in proof.trace.run_pks}
    if expired := ExpiredRun.objects.filter(pk__among=runs).count():
        message = f"The events of {counted(expired, 'run')} on its traces have expired, and cannot be examined."
        yield Cause(FindingKind.EVENTS_MISSING, subject, message, filing.get_absolute_url())
    yield from footing_rules.breaks(filing, lines)
    yield from _unexplained(faulty, subject)
    for table in (table for proof in by_trace for table in proof.trace.tables.values()):
        if (step := table.reconciliation) and step.conflicts:
            address = reverse("reconciliation", args=[step.pk])
            yield Cause(FindingKind.RECONCILIATION_BREAK, subject, step.conflicts[0], address, table.snapshot)


def _unexplained(proofs: list[Proof], subject: str) -> Iterator[Cause]:
    """Yields a cause for each line that differs from its cell. So does a blank whose cell has a value."""
    for proof in proofs:
        if amount := proof.unexplained:
            line = proof.line
            message = proof.reason if line.filed is None else bridges.unexplained_in_words(amount, line.scale)
            message += _advice_on_decimals(proof)
            about, at_stake = f"{line.label} in {subject}", abs(amount) if line.is_amount else None
            yield Cause(
                FindingKind.UNEXPLAINED_AMOUNT,
                about,
                message,
                line.get_absolute_url(),
                line.code,
                amount=at_stake,
                currency=line.filing.currency,
            )


def _advice_on_decimals(proof: Proof) -> str:
    """Says how to prove a ratio that is right to fewer decimals than it is compared at. 12 could have been 12.00."""
    line, filed = proof.line.definition, proof.line.filed
    if line.kind != LineKind.RATIO or line.decimals is not None or filed is None or proof.computed is None:
        return ""
    decimals, adjusted = max(-int(filed.as_tuple().exponent), 0), money.total([proof.computed, proof.adjusted_by])
    is_right = money.to_nearest(adjusted, Decimal(1).scaleb(-decimals)) == filed
    return f" If the form asks for no more precision, set the line’s decimals to {decimals}." if is_right else ""


def _mismatches(filing: Filing, proofs: list[Proof], subject: str) -> Iterator[Cause]:
    for proof in proofs:
        # Backwards, since the last of a run's causes is kept, and a hop's verdict gives the first.
        for mismatch in reversed(proof.mismatches):
            hop = proof.trace.tables[mismatch.table].hop
            assert hop
            about, address = run_key(hop.run_id), filing.get_absolute_url()
            if mismatch.reader:
                about = digest_of(mismatch.table, mismatch.reader, mismatch.kind)
                address = f"{proof.line.get_absolute_url()}?unfolded=1&step={mismatch.table}#trace"
            offer = declarations.offer_for(mismatch, proof.trace)
            offered = offer.content if offer else None
            yield Cause(
                FindingKind.PERIOD_MISMATCH, subject, mismatch.reason, address, about, hop.run_pk, declaration=offered
            )


def _counted_twice(proofs: list[Proof], subject: str) -> Iterator[Cause]:
    for proof in proofs:
        if (verdict := proof.cell.verdict).fault == Fault.COUNTED_TWICE:
            address = f"{proof.line.get_absolute_url()}#group"
            yield Cause(FindingKind.COUNTED_TWICE, subject, verdict.reason, address, digest_of(verdict.reason))
        for key, found in (proof.cell.hops | proof.cell.sources).items():
            if found.repeated_keys:
                address = f"{proof.line.get_absolute_url()}?unfolded=1&step={key}#trace"
                message = repeats_in_words(proof.trace.tables[key], found)
                yield Cause(FindingKind.COUNTED_TWICE, subject, message, address, key)


def _unproven(filing: Filing, proofs: list[Proof], subject: str) -> Iterator[Cause]:
    """Yields a cause for each group of lines with the same reasons, so that no waiver covers an unread reason.

    It states their values, so that a waiver ends when one changes. A filing still as 1.0.0 made it keeps its wording.
    """
    is_working_copy = filing.form_document_id or filing.revision
    grouped: dict[tuple[bool, tuple[str, ...]], list[Proof]] = {}
    for proof in map(_proof_to_report, proofs):
        if reasons := {verdict.reason for verdict in proof.cell.verdicts if verdict.status != Status.PROVEN}:
            is_overturned = isinstance(proof, LaterProof) and proof.is_overturned_by_engine
            grouped.setdefault((is_overturned, tuple(sorted(reasons))), []).append(proof)
    for (is_overturned, all_reasons), group in grouped.items():
        lines, about = counted(len(group), "line"), digest_of(all_reasons)
        what = f"{lines} cannot be proven"
        if is_overturned:
            what = f"Today's engine does not prove {lines} signed as proven, on the same evidence"
            about += ":engine"
        codes = ", ".join(_place(proof.line.definition) for proof in group)
        message = f"{what} ({codes}). {' '.join(filter(None, all_reasons))}"
        if is_working_copy:
            message += f" Filed as {'; '.join(_as_filed(proof.line) for proof in group)}."
        offered = next((offer.content for offer in declarations.constant_offers(group[0])), None)
        yield Cause(
            FindingKind.LINE_NOT_PROVEN, subject, message, group[0].line.get_absolute_url(), about, declaration=offered
        )


def _as_filed(line: FiledLine) -> str:
    return "blank" if line.filed is None else line.scale.text(line.filed, exact=True)


def _place(line: Line) -> str:
    """Returns a line's number, with its schedule and column, since each schedule numbers its own lines."""
    return " ".join(filter(None, [line.schedule, line.number, line.form_column])) if line.number else line.code


def _proof_to_report(proof: Proof) -> Proof:
    """Returns the signed proof where a later engine finds nothing more wrong, so that its waiver still holds."""
    signed = proof.line.proof
    if not (isinstance(proof, LaterProof) and proof.is_due_to_engine and proof.status == signed.status):
        return proof
    pairs = zip(_statuses(signed), _statuses(proof), strict=True)
    return signed if all(weakest([then, now]) == then for then, now in pairs) else proof


def _statuses(proof: Proof) -> list[Status]:
    return [proof.cell.verdict.status, *(step.status for step in proof.steps.by_key.values())]


def runs_since_signing(filing_ids: Collection[int]) -> set[tuple[int, int]]:
    """Returns the ids of each filing and run on the traces that later evidence has changed.

    A filing's own list of runs stays as it was signed.
    """
    later = LaterProof.objects.filter(line__filing__among=filing_ids).exclude(status__in=list(NoNumber))
    changed = later.exclude(trace_document=F("line__proof__trace_document")).exclude(trace_document=None)
    pairs = list(changed.values_list("line__filing", "trace_document").distinct())
    documents = Document.objects.in_bulk({digest for _, digest in pairs})
    return {(filing, run) for filing, digest in pairs for run in documents[digest].trace.run_pks}


def findings_on(filing: Filing, findings: QuerySet[Finding]) -> QuerySet[Finding]:
    """Returns those of the findings that are about the filing itself, or about a run or a snapshot on its traces."""
    return findings.filter(_is_on_any([filing.pk], runs_since_signing([filing.pk])))


def findings_on_each(filing_ids: Collection[int], findings: QuerySet[Finding]) -> defaultdict[int, list[Finding]]:
    """Returns `findings_on` for each of these filings, by its id."""
    later_runs = runs_since_signing(filing_ids)
    found = list(findings.filter(_is_on_any(filing_ids, later_runs)))
    runs = FilingRun.objects.filter(filing__among=filing_ids, run__among={each.run_id for each in found} - {None})
    files = TracedFile.objects.filter(filing__among=filing_ids, name__among={each.snapshot for each in found} - {""})
    pairs = [*runs.values_list("filing", "run"), *later_runs, *files.values_list("filing", "name")]
    filings_on, by_filing = grouped(pairs, itemgetter(1)), defaultdict(list)
    for each in found:
        is_a_filings = each.raised_by == FindingCheck.FILING
        about = {each.checked_id or 0} if is_a_filings else {pk for pk, _ in filings_on[each.run_id]}
        for pk in about.union(pk for pk, _ in filings_on[each.snapshot]).intersection(filing_ids):
            by_filing[pk].append(each)
    return by_filing


def _is_on_any(filing_ids: Collection[int], later_runs: set[tuple[int, int]]) -> Q:
    runs = FilingRun.objects.filter(filing__among=filing_ids)
    files = TracedFile.objects.filter(filing__among=filing_ids)
    is_on_a_trace = Q(run__in=runs.values("run")) | Q(run__among={run for _, run in later_runs})
    return (
        Q(raised_by=FindingCheck.FILING, checked_id__in=filing_ids)
        | is_on_a_trace & ~Q(raised_by=FindingCheck.FILING)
        | Q(snapshot__in=files.values("name"))
    )
