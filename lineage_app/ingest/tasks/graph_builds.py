"""Moves pending entries from the journal into the graph, a batch at a time."""

import logging
import zlib
from datetime import datetime
from functools import cache
from typing import NamedTuple

from celery import shared_task
from django.db import connection, transaction
from django.db.models.functions import Length

from lineage_app.catalog.builder import save_statements
from lineage_app.core.batches import batches
from lineage_app.core.database.bulk import save_rows
from lineage_app.core.database.outages import is_outage
from lineage_app.core.work.hooks import flow
from lineage_app.core.work.leases import HeldLease, LeaseLost, try_lease
from lineage_app.core.work.lifetime import stopping
from lineage_app.formats.events import Event
from lineage_app.graph.builder.batch import GraphBatch, Saved
from lineage_app.graph.builder.folded_runs import fold_events
from lineage_app.ingest import bare_snapshots, journal_events, namespace_limits, queries
from lineage_app.ingest.actions import BUILD_GRAPH
from lineage_app.ingest.models import Intake
from lineage_app.ingest.repeats import repeats_among
from lineage_app.ingest.tasks.pointer_fetches import request_fetches
from lineage_app.ingest.tasks.workbook_readings import request_readings
from lineage_app.journal.sealing.actions import seal_without_waiting
from tieout_engine.errors import BadInput
from tieout_engine.sizes import MB
from tieout_engine.text import shortened

BATCH_EVENTS = 1000
# Every event waits for SQLite's one writer, and emitters give up after 5 seconds.
BATCH_EVENTS_ON_SQLITE = 500
BATCH_BYTES = 8 * MB
# After this many deaths a batch is built an event at a time, and after as many again on one event, that is blamed.
CRASHES_TOLERATED = 2

_KEY = ["entry_id"]
_DONE = {"state": Intake.State.DONE, "is_repeat": False}

logger = logging.getLogger(__name__)
_work_log = logging.getLogger("tieout.work")


class BuiltEvent(NamedTuple):
    """An intake's columns, now that its event is in the graph."""

    entry_id: int
    event_type: str
    event_time: datetime
    job_id: int | None
    run_id: int | None
    sender: str
    number: int | None
    reason: str


@shared_task(name=BUILD_GRAPH)
def build_graph() -> None:
    """Adds pending events to the graph until none is left. It returns at once if another process is doing so."""
    # Asked again after letting go, since a worker woken just before then was turned away.
    while not stopping.is_set() and queries.pending().exists():
        with try_lease("graph") as lease:
            if lease is None:
                return
            if lease.was_abandoned:
                _resume_after_crash(lease)
            while not stopping.is_set() and (ids := _next_batch()):
                _build_or_isolate(ids, lease)
                if queries.is_sealing_behind():
                    seal_without_waiting()  # its own task may be waiting behind this one


def _resume_after_crash(lease: HeldLease) -> None:
    """Builds the batch that was under way. An event that keeps killing workers is found, and quarantined alone."""
    deaths, ids = lease.count_death(), _next_batch()
    for some in batches(ids, BATCH_EVENTS if deaths < CRASHES_TOLERATED else 1):
        if stopping.is_set():
            return
        if deaths >= 2 * CRASHES_TOLERATED:
            _quarantine(some[0], "Workers kept dying while they read this event. It may need more memory.", lease)
        else:
            _build_or_isolate(some, lease)
        if deaths > CRASHES_TOLERATED:  # the next event starts with a clean record, and is still built alone
            lease.reset_deaths(to=(deaths := CRASHES_TOLERATED))
    lease.reset_deaths()


def _next_batch() -> list[int]:
    sizes = queries.pending().order_by("pk").values_list("pk", Length("entry__payload__compressed"))
    ids, total = [], 0
    for pk, size in sizes[: BATCH_EVENTS_ON_SQLITE if connection.vendor == "sqlite" else BATCH_EVENTS]:
        ids.append(pk)
        if (total := total + (size or 0)) > BATCH_BYTES:
            break
    return ids


def _build_or_isolate(ids: list[int], lease: HeldLease) -> None:
    """Builds a batch. An event that breaks it is found by halving, and quarantined alone."""
    try:
        _build(ids, lease)
    except Exception as error:
        if isinstance(error, LeaseLost) or is_outage(error):
            raise  # no fault of the event's
        if len(ids) > 1:
            _build_or_isolate(ids[: len(ids) // 2], lease)
            _build_or_isolate(ids[len(ids) // 2 :], lease)
            return
        logger.exception("Entry %s could not be added to the graph.", ids[0])
        reason = f"Tieout failed on this event ({type(error).__name__}). The server's log has the details."
        _quarantine(ids[0], reason, lease)


@transaction.atomic
def _quarantine(entry_id: int, reason: str, lease: HeldLease) -> None:
    lease.renew()
    Intake.objects.filter(pk=entry_id).update(state=Intake.State.QUARANTINED, reason=reason)


def _build(ids: list[int], lease: HeldLease) -> None:
    new, refused, size = {}, {}, 0
    for stored in journal_events.stored_for(Intake.objects.filter(pk__among=ids)):
        if not stored.compressed:
            _put_back_expired(stored)
            continue
        content = zlib.decompress(stored.compressed)
        try:
            new[stored.pk] = journal_events.read_stored(stored, content)
        except BadInput as problem:
            refused[stored.pk] = str(problem)
        if (size := size + len(content)) > BATCH_BYTES:
            break  # the rest stay pending
    by_run, late = journal_events.by_run(new)
    refused |= dict.fromkeys(late, "The earlier events of its run have expired.")
    new = {pk: received for pk, received in new.items() if pk not in refused}
    dataset_of = cache(bare_snapshots.dataset_of)
    runs = [fold_events(namespace_limits.without_foreign_events(events), dataset_of) for events in by_run]
    repeats = {identity for events in by_run for identity in repeats_among(events)}
    permitted = list(map(namespace_limits.without_foreign_schemas, new.values()))
    batch = GraphBatch(permitted, runs)

    with lease.atomic():
        saved = batch.save()
        save_statements(permitted)
        built = [_as_built(pk, received.event, saved) for pk, received in new.items()]
        save_rows(Intake, (each._asdict() | _DONE for each in built), replacing=_KEY)
        reasons = ({"entry_id": pk, "state": Intake.State.QUARANTINED, "reason": why} for pk, why in refused.items())
        save_rows(Intake, reasons, replacing=_KEY)
        Intake.objects.filter(entry__identity__among=repeats).update(is_repeat=True)
        flow.events_built(built, saved.changed, saved.unsettled)
        bare_snapshots.requeue_run_logs(new.values(), (capture.snapshot_id for capture in saved.captures.values()))
        unfetched = [run for run in runs if any(mention not in saved.captures for mention in run.pointers())]
        request_fetches([saved.run_ids[run.run_id] for run in unfetched])
        request_readings(run_ids=[saved.run_ids[run.run_id] for run in runs if run.may_be_workbook])
    facts = {"events": len(new), "quarantined": len(refused)}
    _work_log.info("%(events)s events put in the graph, and %(quarantined)s in quarantine", facts, extra=facts)


def _as_built(entry_id: int, event: Event, saved: Saved) -> BuiltEvent:
    job_id = saved.job_ids[event.job] if event.job else None
    run_id = saved.run_ids[event.run_id] if event.run_id else None
    sender, number = event.sequence or ("", None)
    reason = " ".join(event.left_out)
    return BuiltEvent(entry_id, event.type, event.time, job_id, run_id, shortened(sender, 200), number, reason)


def _put_back_expired(stored: journal_events.Stored) -> None:
    """Takes an expired event out of the queue. A rebuild can queue one just as it expires."""
    intake = Intake.objects.filter(pk=stored.pk)
    if stored.run_id:
        intake.update(state=Intake.State.DONE)
    else:
        intake.update(state=Intake.State.QUARANTINED, reason="It expired in quarantine.")
