"""Does a backfill, a batch at a time. Each batch commits with its position, so a crash loses and repeats nothing."""

import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from django.utils import timezone

from lineage_app.core.web.secrets import masker
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import TRIES, Blocks, handles
from lineage_app.formats.openlineage import check_event
from lineage_app.formats.run_log_sheets.rows import Namespaces
from lineage_app.ingest import actions as ingest
from lineage_app.ingest import namespace_limits
from lineage_app.ingest.backfill import marquez
from lineage_app.ingest.backfill.actions import RUN_BACKFILL
from lineage_app.ingest.backfill.models import Backfill, Backfilled
from lineage_app.ingest.backfill.readers import Item, items_at
from lineage_app.ingest.models import EVENT
from lineage_app.journal import actions as journal
from lineage_app.journal.drafts import Draft
from lineage_app.snapshots import store
from tieout_engine.errors import BadInput, Refused
from tieout_engine.formats import json_text
from tieout_engine.formats.encodings import first_word
from tieout_engine.formats.event_files import Found
from tieout_engine.text import shortened, storable

# Done by `reviews.evidence.retention`, which knows what else a stored file can be.
REMOVE_UPLOAD = "backfill.remove_upload"
BATCH_EVENTS, BATCH_BYTES = 500, 8 * 1024 * 1024
MAX_PROBLEMS_KEPT = 200


@handles(RUN_BACKFILL, blocks=Blocks.NOTHING, tries=TRIES + 1)
def resume(work: Work, lease: HeldLease) -> None:
    """Runs or resumes a backfill. The last try only marks it as failed, since other work waits while it runs."""
    if backfill := Backfill.objects.filter(pk=work.key, state=Backfill.State.RUNNING).first():
        if work.own_failures < TRIES:
            run_backfill(backfill, lease)
        else:
            _end(backfill, lease, problem=work.problem)


def run_backfill(backfill: Backfill, lease: HeldLease, report: Callable[[str], None] | None = None) -> None:
    """Reads a backfill to its end. `report` is called with every problem, even those beyond the number kept."""
    try:
        for batch in _batches(_remaining(backfill)):
            _store_batch(backfill, batch, lease, report)
        if not backfill.read:
            raise Refused("No event was found in it.")
    except (Refused, FileNotFoundError, PermissionError, zipfile.BadZipFile) as problem:
        _end(backfill, lease, problem=storable(getattr(problem, "strerror", None) or str(problem)))
        if report:
            report(backfill.problems[-1])
    else:
        _end(backfill, lease)


def _end(backfill: Backfill, lease: HeldLease, *, problem: str | None = None) -> None:
    if problem is None:
        backfill.state, backfill.fraction = Backfill.State.DONE, 1
    else:
        backfill.state = Backfill.State.FAILED
        backfill.problems.append(f"{backfill.origin}: {problem}")
    with lease.atomic():
        backfill.ended_at = timezone.now()
        backfill.save()
        facts = {name: getattr(backfill, name) for name in ("id", "state", "read", "new", "bad")}
        journal.record("backfill_ended", facts, actor=None)
        if backfill.stored_as:
            request_work(REMOVE_UPLOAD, [backfill.pk])


def _remaining(backfill: Backfill) -> Iterable[Item]:
    # An upload cannot have changed. A path or a server can, so it is read again, and the journal drops repeats.
    if not backfill.stored_as:
        backfill.read, backfill.bad, backfill.problems, backfill.code_pages = 0, 0, [], {}
    if backfill.kind == Backfill.Kind.MARQUEZ:
        return marquez.items_from(backfill.origin)
    path = store.path_of(backfill.stored_as) if backfill.stored_as else Path(backfill.origin)
    defaults = Namespaces(backfill.job_namespace, backfill.namespace)
    return islice(items_at(path, backfill.origin, defaults, backfill.encoding), backfill.read, None)


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch, size = [], 0
    try:
        for item in items:
            batch.append(item)
            if (size := size + len(item.found.content)) > BATCH_BYTES or len(batch) == BATCH_EVENTS:
                yield batch
                batch, size = [], 0
    except Refused:
        yield batch  # what came before the fault is kept
        raise
    yield batch


def _store_batch(backfill: Backfill, batch: list[Item], lease: HeldLease, report: Callable[[str], None] | None) -> None:
    drafts: dict[str, list[Draft]] = {}
    for origin, found, fraction in batch:
        backfill.read, backfill.fraction = backfill.read + 1, min(fraction, 1)
        try:
            if found.problem:
                raise Refused(found.problem)
            namespace_limits.check(draft := ingest.draft_from_file(found.content), backfill.limited_to)
            drafts.setdefault(origin, []).append(draft)
            _note_code_page(backfill, origin, found)
            if report and draft.kind == EVENT:
                _report_if_unreadable(origin, found, report)
        except Refused as refusal:
            problem = _describe_problem(origin, found.line, refusal)
            backfill.bad += 1
            backfill.problems += [problem] * (len(backfill.problems) < MAX_PROBLEMS_KEPT)
            if report:
                report(problem)
    with lease.atomic():
        for origin, some in drafts.items():
            if entries := ingest.store_drafts(some, actor=backfill.started_by, namespaces=backfill.limited_to):
                backfill.new += len(entries)
                marks = (Backfilled(entry_id=pk, backfill=backfill, origin=origin) for pk in entries)
                Backfilled.objects.bulk_create(marks)
                facts = {"backfill": backfill.pk, "origin": origin, "entries": sorted(entries)}
                journal.record("events_backfilled", facts, actor=backfill.started_by)
        backfill.save()


def _note_code_page(backfill: Backfill, origin: str, found: Found) -> None:
    if found.code_page and (origin in backfill.code_pages or len(backfill.code_pages) < MAX_PROBLEMS_KEPT):
        words = backfill.code_pages.setdefault(origin, {})
        if not words.get(found.code_page):
            masked = masker().event(json_text.read_object(found.content))
            words[found.code_page] = storable(first_word(json.dumps(masked, ensure_ascii=False, default=str)))


def _report_if_unreadable(origin: str, found: Found, report: Callable[[str], None]) -> None:
    """Reports an event that will be quarantined. A command ends before the graph is built, and would not say."""
    try:
        check_event(json_text.read_accepted(found.content))
    except BadInput as problem:
        report(f"{_describe_problem(origin, found.line, problem)} It is kept in quarantine.")


def _describe_problem(origin: str, line: int, refusal: Refused) -> str:
    """Words a refusal for a file. The JSON reader speaks of a body, and counts lines from the event's first."""
    reason = shortened(masker().text(storable(str(refusal))), 500).replace("The body", "It", 1)
    if within := re.search(r" at line (\d+), column \d+", reason):
        line, reason = line and line + int(within[1]) - 1, reason.replace(within[0], "")
    return f"{origin}, line {line}: {reason}" if line else f"{origin}: {reason}"
