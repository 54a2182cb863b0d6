"""Moves pending entries from the journal into the graph, a batch at a time."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Length

from lineage_app.common.errors import BadInput
from lineage_app.common.text import shortened
from lineage_app.database.bulk import save_rows
from lineage_app.database.outages import is_outage
from lineage_app.formats import json_text
from lineage_app.formats.events import Event, Name
from lineage_app.formats.mends import read_mend
from lineage_app.formats.openlineage import read_event
from lineage_app.formats.run_logs import read_run_log
from lineage_app.graph.builder import GraphBatch
from lineage_app.graph.folding import BARE_NAMESPACE, Received, fold
from lineage_app.graph.keys import run_key, version_key
from lineage_app.graph.models import Run, RunInput, RunOutput
from lineage_app.ingest import confining, queries
from lineage_app.ingest.models import EVENT, MEND, RUN_LOG, Intake
from lineage_app.ingest.repeats import repeats_among
from lineage_app.ingest.signals import Built, events_built
from lineage_app.sealing.actions import seal_in_passing
from lineage_app.snapshots.addresses import is_pointer
from lineage_app.snapshots.pointers import FETCH_POINTERS
from lineage_app.work.actions import request_work
from lineage_app.work.leases import Held, LeaseLost, lease
from lineage_app.work.lifetime import stopping

BATCH_EVENTS = 1000
# Every event waits for SQLite's one writer, and emitters give up after 5 seconds.
BATCH_EVENTS_ON_SQLITE = 500
BATCH_BYTES = 8 * 1024 * 1024

_KEY = ["entry_id"]
_DONE = {"state": Intake.State.DONE, "reason": "", "is_repeat": False}
_READERS = {EVENT: read_event, RUN_LOG: read_run_log, MEND: read_mend}

logger = logging.getLogger(__name__)
_work_log = logging.getLogger("tieout.work")


def build_graph() -> None:
    """Returns when nothing is pending, or at once if another process is at it."""
    # Asked again after letting go, since a worker woken just before then was turned away.
    while not stopping.is_set() and queries.pending().exists():
        with lease("graph") as held:
            if held is None:
                return
            while not stopping.is_set() and (ids := _next_batch()):
                _build_or_isolate(ids, held)
                if queries.is_sealing_behind():
                    seal_in_passing()  # its own task may be waiting behind this one


def _next_batch() -> list[int]:
    sizes = queries.pending().order_by("pk").values_list("pk", Length("entry__payload__compressed"))
    ids, total = [], 0
    for pk, size in sizes[: BATCH_EVENTS_ON_SQLITE if connection.vendor == "sqlite" else BATCH_EVENTS]:
        ids.append(pk)
        if (total := total + (size or 0)) > BATCH_BYTES:
            break
    return ids


def _build_or_isolate(ids: list[int], held: Held) -> None:
    """An event that breaks a batch is found by halving, and quarantined alone."""
    try:
        _build(ids, held)
    except Exception as error:
        if isinstance(error, LeaseLost) or is_outage(error):
            raise  # no fault of the event's
        if len(ids) > 1:
            _build_or_isolate(ids[: len(ids) // 2], held)
            _build_or_isolate(ids[len(ids) // 2 :], held)
            return
        logger.exception("Entry %s could not be added to the graph.", ids[0])
        reason = f"Tieout failed on this event ({type(error).__name__}). The server's log has the details."
        with transaction.atomic():
            held.confirm()
            Intake.objects.filter(pk=ids[0]).update(state=Intake.State.QUARANTINED, reason=reason)


def _build(ids: list[int], held: Held) -> None:
    new, refused, size = {}, {}, 0
    for stored in _stored(Intake.objects.filter(pk__among=ids)):
        if not stored.compressed:
            _put_back_expired(stored)
            continue
        content = zlib.decompress(stored.compressed)
        try:
            new[stored.pk] = _read(stored, content)
        except BadInput as problem:
            refused[stored.pk] = str(problem)
        if (size := size + len(content)) > BATCH_BYTES:
            break  # the rest stay pending
    by_run, late = _by_run(new)
    refused |= dict.fromkeys(late, "The earlier events of its run have expired.")
    new = {pk: received for pk, received in new.items() if pk not in refused}
    dataset_of = cache(_dataset_of)
    runs = [fold(confining.without_intruders(events), dataset_of) for events in by_run]
    repeats = {identity for events in by_run for identity in repeats_among(events)}
    batch = GraphBatch(list(map(confining.without_foreign_schemas, new.values())), runs)

    with transaction.atomic():
        held.confirm()
        batch.save()
        built = [_as_built(pk, received.event, batch) for pk, received in new.items()]
        save_rows(Intake, (each._asdict() | _DONE for each in built), replacing=_KEY)
        reasons = ({"entry_id": pk, "state": Intake.State.QUARANTINED, "reason": why} for pk, why in refused.items())
        save_rows(Intake, reasons, replacing=_KEY)
        Intake.objects.filter(entry__identity__among=repeats).update(is_repeat=True)
        events_built.send(Intake, intakes=built)
        _requeue_bare_run_logs(new.values(), (capture.snapshot_id for capture in batch.captures.values()))
        unfetched = [run for run in runs if any(mention not in batch.captures for mention in run.pointers())]
        request_work(FETCH_POINTERS, [run_key(run.run_id) for run in unfetched])
    facts = {"events": len(new), "quarantined": len(refused)}
    _work_log.info("%(events)s events put in the graph, and %(quarantined)s in quarantine", facts, extra=facts)


def _as_built(entry_id: int, event: Event, batch: GraphBatch) -> Built:
    job_id = batch.job_ids[event.job] if event.job else None
    run_id = batch.run_ids[event.run_id] if event.run_id else None
    sender, number = event.sequence or ("", None)
    return Built(entry_id, event.type, event.time, job_id, run_id, shortened(sender, 200), number)


class _Stored(NamedTuple):
    pk: int
    kind: str
    identity: str
    received_at: datetime
    sent_by: str | None
    limited_to: list[str] | None
    # Empty once it has expired.
    compressed: bytes
    run_id: str | None


def _stored(intakes: QuerySet[Intake]) -> Iterator[_Stored]:
    of_entry = ("kind", "identity", "received_at", "actor__username", "confined__namespaces", "payload__compressed")
    rows = intakes.order_by("pk").values_list("pk", *(f"entry__{name}" for name in of_entry), "run__run_id")
    return map(_Stored._make, rows)


def _put_back_expired(stored: _Stored) -> None:
    """A rebuild can queue an event just as it expires."""
    intake = Intake.objects.filter(pk=stored.pk)
    if stored.run_id:
        intake.update(state=Intake.State.DONE)
    else:
        intake.update(state=Intake.State.QUARANTINED, reason="It expired in quarantine.")


def _read(stored: _Stored, content: bytes) -> Received:
    event = _READERS[stored.kind](json_text.read_accepted(content), received_at=stored.received_at)
    event.limited_to = tuple(stored.limited_to or ())
    return Received(event, stored.identity, stored.received_at, stored.sent_by or "")


def _by_run(new: dict[int, Received]) -> tuple[list[list[Received]], list[int]]:
    """Every event so far of each run that has a new one, and the new ones that come too late.

    A run is folded from all its events, so one whose events have expired can take no more.
    """
    runs, expired = defaultdict(list), set()
    for received in new.values():
        if received.event.run_id:
            runs[received.event.run_id].append(received)
    known = list(Run.objects.filter(key__among=map(run_key, runs)).values_list("pk", flat=True))
    earlier = Intake.objects.filter(run__among=known, is_repeat=False).exclude(state=Intake.State.QUARANTINED)
    for stored in _stored(earlier):
        if not stored.compressed:
            expired.add(stored.run_id)
        elif stored.pk not in new:
            received = _read(stored, zlib.decompress(stored.compressed))
            runs[received.event.run_id or ""].append(received)
    late = [pk for pk, received in new.items() if received.event.run_id in expired]
    return [events for run_id, events in runs.items() if run_id not in expired], late


def _dataset_of(version: str) -> Name:
    """The dataset known by a snapshot or pointer, preferring one that it was written to, or else one named for it."""
    known_by = {"pointer_key" if is_pointer(version) else "version_key": version_key(version)}
    for model in (RunOutput, RunInput):
        ports = model.objects.filter(is_bare=False, **known_by)
        if names := list(ports.values_list("dataset__namespace", "dataset__name").distinct()):
            return Name(*min(names))
    return Name(BARE_NAMESPACE, version)


def _requeue_bare_run_logs(new: Iterable[Received], captured: Iterable[str]) -> None:
    """A bare snapshot's dataset may only now be known, and the order of arrival must not matter."""
    mentions = (mention for each in new for mention in (*each.event.inputs, *each.event.outputs))
    versions = {each.version for each in mentions if each.name and each.version}.union(captured)
    pointers = set(filter(is_pointer, versions))
    for column, known in (("version_key", versions - pointers), ("pointer_key", pointers)):
        not_copies = RunOutput.objects.exclude(**{f"run__inputs__{column}": F(column)})
        sides: tuple[QuerySet[Any], ...] = (not_copies, RunInput.objects.all())
        for ports in sides if known else ():
            bare = ports.filter(is_bare=True, **{f"{column}__among": map(version_key, known)})
            rows = bare.values_list("run", "pointer", "version", "dataset__namespace", "dataset__name")
            runs = [
                run
                for run, pointer, version, *dataset in rows
                if (stated := pointer or version) in known and _dataset_of(stated) != tuple(dataset)
            ]
            done = Intake.objects.filter(run__among=runs, state=Intake.State.DONE, entry__expired=None)
            done.update(state=Intake.State.PENDING)
