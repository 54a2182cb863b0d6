"""Background work: opens a finding, with its effect, for new content in a mapping table."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import msgspec
from django.db.models import Q
from msgspec import structs

from lineage_app.core.work.actions import NotYet
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import Finding, FindingKind, State
from lineage_app.formats.events import SEED_TAG
from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset, RunInput, RunState
from lineage_app.graph.tags import metadata_of
from lineage_app.proofs.reconciliations.sides import table_of
from lineage_app.proofs.rows.engine import workspace
from reviews.changes.models import ReferenceContent
from reviews.changes.validation import impact
from reviews.changes.validation.outcomes import Impact
from reviews.filings.models import FiledLine, Filing
from tieout_engine.digests import digest_of
from tieout_engine.hops.single_hop import have_same_rows
from tieout_engine.tags import HeldTag, TagKey
from tieout_engine.text import counted
from tieout_engine.traces import Ending, Table, Trace
from tieout_engine.verdicts import Unproven

REVIEW_REFERENCE = "changes.review_reference"
# Names the content of a seed that was read without a snapshot.
_CHECKSUM = "seed:"


def may_be_a_mapping(tags: Iterable[HeldTag]) -> bool:
    """Returns whether a table is tagged `reference`, or is a dbt seed, which is edited by hand beside the SQL."""
    return any(tag.key in (TagKey.REFERENCE, SEED_TAG) for tag in tags)


@handles(REVIEW_REFERENCE, blocks=Blocks.FILINGS_ON_DATASET)
def review_reference(work: Work, lease: HeldLease) -> None:
    """Compares each content of a mapping table with the last accepted, so a large change cannot come in small steps.

    The accepted one may have been under another name, whose contents are left to that name's own review.
    """
    dataset = Dataset.objects.get(pk=work.key)
    _record_new_contents(dataset)
    contents = ReferenceContent.objects.filter(dataset__in=aliases.ids_of(dataset)).order_by("pk")
    is_checksum = Q(snapshot__startswith=_CHECKSUM)
    for comparable in (contents.exclude(is_checksum), contents.filter(is_checksum)):
        accepted = ""
        for content in comparable:
            is_waived = Finding.objects.filter(origin=str(content.origin), state=State.WAIVED).exists()
            is_settled = content.has_same_rows and content.replaces == accepted
            if accepted and content.dataset_id == dataset.pk and not (is_waived or is_settled):
                _review(content, accepted, lease)
            if not accepted or is_waived or content.has_same_rows:
                accepted = content.snapshot


def _record_new_contents(dataset: Dataset) -> None:
    """Records new contents in the order first seen, so that an early event time cannot pass one off as the first."""
    known = ReferenceContent.objects.filter(dataset=dataset).values_list("snapshot", flat=True)
    reads = RunInput.objects.filter(dataset=dataset, run__scoped__isnull=False, run__state=RunState.COMPLETE)
    reads = reads.exclude(version__in=known).order_by("run__first_event_at", "run")
    first_readers: dict[str, int] = {}
    for version, tags, run in reads.values_list("version", "description__stated_tags", "run"):
        checksums = (f"{_CHECKSUM}{value[:64]}" for key, _, value in tags or () if key == SEED_TAG)
        first_readers.setdefault(version if version.startswith("sha256:") else next(checksums, ""), run)
    seen = {"", *known}
    for snapshot, run in first_readers.items():
        if snapshot not in seen:
            ReferenceContent.objects.create(dataset=dataset, snapshot=snapshot, first_read_by_id=run)


def _holds_transactions(dataset: Dataset, keys: set[str]) -> bool:
    """Returns whether it is a seed whose rows are added up, and not only joined to. New rows in one are data."""
    tags = {tag.key for tag in metadata_of(dataset.pk).tags}
    if TagKey.REFERENCE in tags or SEED_TAG not in tags:
        return False
    return TagKey.AMOUNT in tags or any(
        source.amount and line.proof.trace.tables[key].dataset_key in keys
        for line in FiledLine.objects.filter(filing__in=impact.filings_on(keys)).with_proofs().iterator(1000)
        for key, source in line.proof.cell.sources.items()
    )


def _review(content: ReferenceContent, accepted: str, lease: HeldLease) -> None:
    dataset = content.dataset
    old, new = table_of(accepted, dataset), table_of(content.snapshot, dataset)
    if content.basis and (old.has_expired or new.has_expired) and content.replaces == accepted:
        return  # what was measured while both were there stands
    keys = aliases.with_other_names([dataset.key])
    if (evidence := impact.proofs_digest(impact.filings_on(keys))) is None:
        raise NotYet
    if _holds_transactions(dataset, keys):
        with lease.atomic():
            ReferenceContent.objects.filter(pk=content.pk).update(basis="")
            report_causes(content.origin, [])
        return
    if (basis := digest_of(accepted, old.is_stored, new.is_stored, evidence)) == content.basis:
        return
    content.has_same_rows = False
    with suppress(Unproven), workspace() as space:
        content.has_same_rows = accepted == content.snapshot or have_same_rows(old, new, space)
    found = Impact()
    if not content.has_same_rows:
        found = impact.measure(keys, partial(_swapped, keys, old), partial(_swapped, keys, new), with_rows=False)
    content.replaces, content.basis, content.impact_json = accepted, basis, msgspec.json.encode(found).decode()
    with lease.atomic():
        content.save()
        report_causes(content.origin, [] if content.has_same_rows else [_cause(content, found)])


def _swapped(keys: set[str], wanted: Table, filing: Filing, table: Table, trace: Trace) -> Table | None:
    if table.dataset_key not in keys or table.snapshot == wanted.snapshot:
        return None
    return structs.replace(wanted, name=table.name, other_names=table.other_names, ending=Ending.UNCONFIRMED)


def _cause(content: ReferenceContent, found: Impact) -> Cause:
    sizes = found.largest_in_words if any(line.size for line in found.most_moved) else ""
    if found.unmeasured or not found.lines:
        effect = "Its effect could not be measured on every line." if found.lines else "No latest filing rests on it."
    elif found.moved:
        how_far = f"by up to {sizes}" if sizes else "and none of them is an amount"
        effect = f"It moves {counted(len(found.moved), 'line')}, {how_far}."
    else:
        effect = "It moves no line of the latest filings."
    message, address = f"The mapping table has new content. {effect}", content.get_absolute_url()
    # No filing lists a checksum among its files, so that finding reaches them through the run.
    run_id = content.first_read_by_id if content.snapshot.startswith(_CHECKSUM) else None
    kind, subject = FindingKind.REFERENCE_CHANGED, content.dataset.name
    return Cause(
        kind,
        subject,
        message,
        address,
        run_id=run_id,
        snapshot=content.snapshot,
        amount=found.largest,
        currency=found.currency,
    )
