"""Checks the store's bytes against the hashes that name them.

This can take hours, so it holds no transaction. Whether a missing file has expired is asked after it is missed.
"""

from collections.abc import Iterator
from functools import cache
from operator import itemgetter
from typing import TypeVar

from django.db.models import Exists, Model, OuterRef, QuerySet

from lineage_app.core.batches import batches, grouped
from lineage_app.journal.models import Expired
from lineage_app.journal.sealing.verification import Altered
from lineage_app.proofs.items.models import RecordFile
from lineage_app.snapshots import store
from lineage_app.snapshots.models import ExpiredSnapshot, Part, Snapshot
from reviews.evidence.integrity.checks.facts import BATCH_SIZE
from reviews.examination.models import Sample
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.ledger.models import TrialBalance
from reviews.filings.models import FiledLine, LaterProof, LineProof, Progress
from reviews.proposals.models import Attachment
from tieout_engine.answers import file_of
from tieout_engine.formats.part_lists import MAX_LIST_MB
from tieout_engine.sizes import MB
from tieout_engine.text import quoted

Row = TypeVar("Row", bound=Model)


def check_snapshots() -> int:
    count = 0
    for snapshot in _paged(Snapshot.objects.filter(expired=None)):
        fault = _fault(store.measure(snapshot.name), snapshot.name, snapshot.size)
        if fault and not ExpiredSnapshot.objects.filter(pk=snapshot.name).exists():
            raise Altered(f"The snapshot {snapshot.name} {fault}.")
        count += 1
    _check_lists()
    return count


def _check_lists() -> None:
    """Checks the records of lists' parts against the lists themselves, since expiry goes by the records."""
    may_be_lists = Snapshot.objects.filter(expired=None, encoding="", size__lte=MAX_LIST_MB * MB)
    for some in batches((each.name for each in _paged(may_be_lists)), BATCH_SIZE):
        recorded = grouped(Part.objects.filter(list__among=some).values_list("list", "name"), itemgetter(0))
        for name in some:
            listed = store.stored_list(name)
            is_alike = {part for _, part in recorded[name]} == set(listed.files if listed else ())
            if not (is_alike or ExpiredSnapshot.objects.filter(pk=name).exists()):
                raise Altered(f"The snapshot {name} is recorded with other parts than it names.")
    arrived = Part.objects.filter(is_awaited=False, list__expired=None)
    if lost := arrived.filter(~Exists(Snapshot.objects.stored().filter(name=OuterRef("name")))).first():
        raise Altered(f"The part {lost.name} of the snapshot {lost.list_id} is no longer stored.")


def check_kept_files() -> int:
    count = 0
    for attachment in _paged(Attachment.objects.all()):
        if fault := _fault(store.measure(attachment.stored_as), attachment.stored_as, attachment.size):
            raise Altered(f"The attachment {quoted(attachment.name)} of proposal {attachment.proposal_id} {fault}.")
        count += 1
    for filed in _paged(FiledFile.objects.all()):
        if fault := _fault(store.measure(filed.stored_as), filed.stored_as, filed.size):
            raise Altered(f"The file that filing {filed.pk} was read from {fault}.")
        count += 1
    for read in _paged(TrialBalance.objects.unexpired()):
        for name in read.own_files:
            fault = _fault(store.measure(name), name)
            if fault and not TrialBalance.objects.expired().filter(pk=read.pk).exists():
                raise Altered(f"A file of trial balance {read.pk} {fault}.")
        count += 1
    for records in _paged(RecordFile.objects.filter(entry__expired=None)):
        fault = _fault(store.measure(records.stored_as), records.stored_as)
        if fault and not Expired.objects.filter(pk=records.entry_id).exists():
            raise Altered(f"The file of item records {records.stored_as} {fault}.")
        count += 1
    return count


def check_proven_rows() -> int:
    # Lines share their files.
    count, measure = 0, cache(store.measure_derived)
    for what, answer, line in _row_files():
        measured = measure(digest := file_of(answer))
        if (fault := _fault(measured, digest)) and (measured or not _has_expired(line)):
            raise Altered(f"The file of the rows behind {what} {fault}.")
        count += 1
    return count


def _row_files() -> Iterator[tuple[str, str, FiledLine]]:
    for model in (LineProof, LaterProof):
        for proof in _paged(model.objects.select_related("line").prefetch_related("hops_document")):
            for answer in proof.cell.answers:
                yield f"line {quoted(proof.line.code)} of filing {proof.line.filing_id}", answer, proof.line
    for sample in _paged(Sample.objects.select_related("line")):
        yield f"sample {sample.pk}", sample.answer, sample.line


def _has_expired(line: FiledLine) -> bool:
    return Progress.objects.filter(filing=line.filing_id, expired_at__isnull=False).exists()


def _fault(measured: tuple[str, int] | None, name: str, size: int | None = None) -> str:
    if measured is None:
        return "is missing from the store"
    if measured[0] != name.removeprefix("sha256:"):
        return "has other bytes than those that were stored"
    return "" if size in (None, measured[1]) else "is listed with another size than it has"


def _paged(rows: QuerySet[Row]) -> Iterator[Row]:
    rest = rows = rows.order_by("pk")
    while some := list(rest[:BATCH_SIZE]):
        yield from some
        rest = rows.filter(pk__gt=some[-1].pk)
