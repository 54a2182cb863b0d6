"""Finds the source rows that signed amendments have corrected, and the filings that still rest on the old ones."""

from collections import defaultdict
from collections.abc import Iterator
from operator import eq
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached
from django.db.models import Exists, OuterRef, QuerySet

from lineage_app.core.batches import grouped
from lineage_app.core.work.actions import request_work
from lineage_app.findings.actions import Cause
from lineage_app.findings.models import Finding, FindingCheck, FindingKind, FindingOrigin, State
from lineage_app.graph import aliases
from lineage_app.proofs.rows.engine import on_failure, workspace
from lineage_app.snapshots.queries import snapshot_statuses
from reviews.changes.validation.outcomes import Impact, LineImpact
from reviews.filings.models import Document, Filing, LineProof, Watch
from reviews.filings.queries import has_been_replaced, is_replaced, same_as
from reviews.incidents.faults import BadRows
from reviews.incidents.reach import rows
from reviews.incidents.reach.patches import patch_for
from reviews.incidents.reach.sources import BadSource
from reviews.incidents.work import FIND_OLD_ROWS
from tieout_engine.digests import digest_of
from tieout_engine.names import Name
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.text import counted, quoted
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import Unproven

CHECK = "corrections"


class Correction(NamedTuple):
    amendment_id: int
    fault: BadRows

    @property
    def about(self) -> str:
        return digest_of(self.fault)


def corrections_of(finding: Finding) -> list[Correction]:
    """Returns those that a `source_corrected` finding is about. An amendment that is itself replaced has none."""
    if finding.kind != FindingKind.SOURCE_CORRECTED or not finding.checked_id:
        return []
    found = corrections_for(finding.checked_id)
    return [each for each in found if _key_of_finding(finding.checked_id, each) == finding.key]


def faults_of(finding: Finding) -> list[BadRows]:
    """Returns the rows that those corrections, which are all alike, are about."""
    return [each.fault for each in corrections_of(finding)[:1]]


def check_filing(filing: Filing) -> None:
    """Has a draft checked for old rows, and closes the findings of a replaced filing.

    A signed filing's rows never change, so it is checked only when an amendment is signed.
    """
    if _signed_amendments().exists() and (not filing.is_frozen or has_been_replaced(filing)):
        request_work(FIND_OLD_ROWS, [filing.pk])


def check_filings_beside(amendment: Filing) -> None:
    """Has every filing checked that shares a dataset with the amendment, or with what that replaces."""
    sharing = _sharing_a_dataset(Watch.objects.filter(same_as(amendment, "filing__")))
    request_work(FIND_OLD_ROWS, sharing.filter(~is_replaced()).values_list("pk", flat=True))


def corrections_for(filing_id: int) -> list[Correction]:
    """Returns each snapshot that another filing's amendment has replaced, of the datasets that this one rests on.

    An amendment is compared with every signed filing before it, so that rows corrected twice get their last values.
    """
    same = {name: OuterRef(name) for name in ("report", "entity", "period")}
    later = Filing.objects.filter(is_frozen=True, pk__gt=OuterRef("pk"), **same)
    sharing = _sharing_a_dataset(Watch.objects.filter(filing=filing_id))
    amendments = _signed_amendments().filter(~Exists(later), pk__in=sharing.values("pk")).exclude(pk=filing_id)
    if not (amendments := amendments.order_by("pk")):
        return []
    signed = Filing.objects.filter(is_frozen=True).filter(Exists(amendments.filter(**same))).order_by("pk")
    series = grouped(signed.only("report", "entity", "period"), lambda each: (each.report_id, each.entity, each.period))
    traces = _traces_of([filing_id, *(each.pk for some in series.values() for each in some)])
    own = aliases.with_other_names(table.dataset_key for table in traces[filing_id].tables.values())
    return [
        Correction(amendment.pk, fault)
        for *earlier, amendment in series.values()
        for amended in earlier
        for fault in _replaced_snapshots(traces[amended.pk], traces[amendment.pk], own)
    ]


def _signed_amendments() -> QuerySet[Filing]:
    return Filing.objects.filter(is_frozen=True, amends__isnull=False)


def _sharing_a_dataset(watches: QuerySet[Watch]) -> QuerySet[Filing]:
    subjects = aliases.with_other_names(watches.values_list("subject", flat=True))
    return Filing.objects.filter(pk__in=Watch.objects.filter(subject__among=subjects).values("filing"))


def _traces_of(filing_ids: list[int]) -> dict[int, Trace]:
    proofs = LineProof.objects.filter(line__filing__among=filing_ids).exclude(trace_document=None)
    pairs = sorted(proofs.values_list("line__filing", "trace_document").distinct())
    documents, traces = Document.objects.in_bulk({digest for _, digest in pairs}), {pk: Trace() for pk in filing_ids}
    for pk, digest in pairs:
        traces[pk].tables |= documents[digest].trace.tables
    return traces


def _replaced_snapshots(before: Trace, after: Trace, wanted: set[str]) -> Iterator[BadRows]:
    """Yields a fault for each source that has another snapshot. Several are paired by what they were read for."""
    old, new = (_sources_by_use(trace, wanted) for trace in (before, after))
    pairs = {}
    for use in old.keys() & new.keys():
        if len(old[use]) == len(new[use]) == 1:
            [wrong], [table] = old[use], new[use].values()
            pairs[wrong, table.snapshot] = Name(table.namespace, table.name)
    for (wrong, corrected), name in sorted(pairs.items()):
        if wrong and corrected and wrong != corrected:
            yield BadRows(name, wrong=wrong, corrected=corrected, ignores_new_rows=True)


def _sources_by_use(trace: Trace, wanted: set[str]) -> dict[tuple[str, ...], dict[str, Table]]:
    """Returns the sources by snapshot: of each dataset, of it for each period and entity, and of that for each job."""
    keys, found = aliases.keys_of_each(wanted), defaultdict[tuple[str, ...], dict[str, Table]](dict)
    readers = defaultdict(list)
    for hop in filter(None, (table.run for table in trace.tables.values())):
        for read in hop.reads:
            readers[read.table].append(hop)
    for key, table in reversed(trace.tables.items()):
        if step := table.reconciliation:  # an original is read for whatever its export is
            readers[step.original] += readers[key]
        if not (table.run or table.link) and table.dataset_key in wanted:
            found[(dataset := min(keys.get(table.dataset_key, {table.dataset_key})),)][table.snapshot] = table
            for hop in readers[key]:
                use = dataset, hop.parameters.get(PERIOD, ""), hop.parameters.get(ENTITY, "")
                found[use][table.snapshot] = found[*use, hop.job][table.snapshot] = table
    return found


def causes_in(filing: Filing, version: str) -> Iterator[Cause]:
    """Yields a cause for each correction that would move a line, or might. `version` is a digest of the proofs."""
    corrections, readable = corrections_for(filing.pk), []
    stored = snapshot_statuses(name for each in corrections for name in (each.fault.wrong, each.fault.corrected))
    known = {
        each.key: each for each in Finding.objects.filter(origin=str(_origin(filing.pk))).exclude(state=State.CLOSED)
    }
    for correction in corrections:
        if stored[correction.fault.wrong].is_stored and stored[correction.fault.corrected].is_stored:
            readable.append(correction)
        # The old rows can no longer be read, which does not put right what was found with them.
        elif last := known.get(_key_of_finding(filing.pk, correction)):
            stated = last.subject, last.message, last.address, correction.about
            yield Cause(FindingKind.SOURCE_CORRECTED, *stated, amount=last.amount, currency=last.currency)
    reaches = [_reach_of(each, filing, version) for each in readable if _changes_rows(each.fault)]
    reaches = sorted((each for each in reaches if each.lines), key=lambda each: -len(each.edits))
    for number, each in enumerate(reaches):
        if not any(map(each.repeats, reaches[:number])):
            yield _cause(filing, each.correction, each.lines)


class _Reach(NamedTuple):
    correction: Correction
    # The lines that would move, or might, and a hash of what is done to each of the filing's bad rows.
    lines: list[LineImpact]
    edits: set[int]

    def repeats(self, other: "_Reach") -> bool:
        """Returns whether it adds nothing: its rows are among the other's, or it is the same error in an export."""
        if self.edits and self.edits <= other.edits and any(line.movement for line in other.lines):
            return True
        one, another = self.correction, other.correction
        is_a_copy = one.amendment_id == another.amendment_id and one.fault.dataset != another.fault.dataset
        figures = ([(line.code, line.after) for line in each.lines] for each in (self, other))
        return (is_a_copy or not any(line.movement for line in self.lines)) and eq(*figures)


@cached(
    LRUCache(500_000, getsizeof=lambda reach: 100 + 10 * len(reach.lines) + len(reach.edits)),
    key=lambda correction, filing, version: digest_of(correction, filing.pk, version),
    lock=Lock(),
)
def _reach_of(correction: Correction, filing: Filing, version: str) -> _Reach:
    """Measures a correction in a filing. A draft is traced again far more often than its rows change."""
    impact = rows.measure(correction.fault, filing, with_rows=False, edits=(edits := set[int]()))
    return _Reach(correction, [line for line in impact.lines if line.movement != 0], edits)


@cached(LRUCache(1024), key=digest_of, lock=Lock())
def _changes_rows(fault: BadRows) -> bool:
    """Returns whether any row was changed or dropped, unless the two snapshots are known only to differ in new ones."""
    source = BadSource(fault)
    try:
        with workspace() as space, on_failure("The snapshots could not be compared."):
            patch = patch_for(source, source.table, None, space)
    except Unproven:
        return True
    return patch.drops or bool(patch.changed)


def _cause(filing: Filing, correction: Correction, lines: list[LineImpact]) -> Cause:
    impact, name = Impact(lines), quoted(correction.fault.dataset.name)
    # It does not say which amendment, since a limited auditor may read it. See `corrections_of`.
    message = (
        f"Another filing's signed amendment changed or dropped rows of {name}, and this filing "
        f"{'still rests' if impact.moved else 'may still rest'} on the old ones."
    )
    largest = max(impact.moved, key=lambda line: (bool(line.currency_of_amount), line.size), default=None)
    if largest:
        most = f"{counted(len(impact.moved), 'line')} would move, this one most. " if impact.moved[1:] else ""
        words = largest.in_words
        message += f" {most}{quoted(largest.label)} is computed as {words['before']}, and should be {words['after']}."
    if unmeasured := impact.unmeasured:
        message += f" {counted(len(unmeasured), 'line')} could not be measured. {unmeasured[0].remark}"
    return Cause(
        FindingKind.SOURCE_CORRECTED,
        str(filing),
        message,
        filing.lines.get(code=(largest or lines[0]).code).get_absolute_url(),
        correction.about,
        amount=next((line.size for line in impact.most_moved), None),
        currency=filing.currency,
    )


def _origin(filing_id: int) -> FindingOrigin:
    return FindingOrigin(FindingCheck.FILING, filing_id, CHECK)


def _key_of_finding(filing_id: int, correction: Correction) -> str:
    return _origin(filing_id).key_of(FindingKind.SOURCE_CORRECTED, correction.about)
