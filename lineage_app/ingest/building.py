"""Moves pending entries from the journal into the graph, a batch at a time."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from typing import Any

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Length

from lineage_app.common.batches import batches
from lineage_app.common.errors import BadInput
from lineage_app.common.text import shortened
from lineage_app.formats import json_text
from lineage_app.formats.events import Name
from lineage_app.formats.mends import read_mend
from lineage_app.formats.openlineage import read_event
from lineage_app.formats.run_logs import read_run_log
from lineage_app.graph.builder import GraphBatch
from lineage_app.graph.folding import BARE_NAMESPACE, Received, fold
from lineage_app.graph.keys import run_key, version_key
from lineage_app.graph.models import RunInput, RunOutput
from lineage_app.ingest import confining, queries
from lineage_app.ingest.models import EVENT, MEND, RUN_LOG, Intake
from lineage_app.ingest.signals import events_built
from lineage_app.sealing.actions import seal_pending
from lineage_app.snapshots.addresses import is_pointer
from lineage_app.snapshots.pointers import FETCH_POINTERS
from lineage_app.work.actions import request_work
from lineage_app.work.leases import Held, LeaseLost, lease

BATCH_EVENTS = 500
BATCH_BYTES = 8 * 1024 * 1024

_READERS = {EVENT: read_event, RUN_LOG: read_run_log, MEND: read_mend}

logger = logging.getLogger(__name__)


def build_graph() -> None:
    """Returns when nothing is pending, or at once if another process is at it."""
    # Asked again after letting go, since a worker woken just before then was turned away.
    while queries.pending().exists():
        with lease("graph") as held:
            if held is None:
                return
            while ids := _next_batch():
                _build_or_isolate(ids, held)
                if len(ids) == BATCH_EVENTS and queries.is_sealing_behind():
                    seal_pending()  # its own task waits behind this one


def _next_batch() -> list[int]:
    sizes = queries.pending().order_by("pk").values_list("pk", Length("entry__payload__compressed"))
    ids, total = [], 0
    for pk, size in sizes[:BATCH_EVENTS]:
        ids.append(pk)
        if (total := total + (size or 0)) > BATCH_BYTES:
            break
    return ids


def _build_or_isolate(ids: list[int], held: Held) -> None:
    """An event that breaks a batch is found by halving, and quarantined alone."""
    try:
        _build(ids, held)
    except (OperationalError, InterfaceError, LeaseLost):
        raise  # no fault of the event's
    except Exception as error:
        if len(ids) > 1:
            _build_or_isolate(ids[: len(ids) // 2], held)
            _build_or_isolate(ids[len(ids) // 2 :], held)
            return
        logger.exception("Entry %s could not be added to the graph.", ids[0])
        reason = f"Tieout failed on this event ({type(error).__name__}). The server's log has the details."
        Intake.objects.filter(pk=ids[0]).update(state=Intake.State.QUARANTINED, reason=reason)


def _build(ids: list[int], held: Held) -> None:
    intakes, new = [], {}
    size = 0
    for intake, content in _with_content(Intake.objects.filter(pk__in=ids, entry__expired=None)):
        intakes.append(intake)
        try:
            new[intake.pk] = _read(intake, content)
        except BadInput as problem:
            intake.state, intake.reason = Intake.State.QUARANTINED, str(problem)
        if (size := size + len(content)) > BATCH_BYTES:
            break  # the rest stay pending
    if len(intakes) < len(ids):
        _put_back_expired(ids)
    _set_aside_late_events(intakes, new)
    dataset_of = cache(_dataset_of)
    runs = [fold(confining.without_intruders(events), dataset_of) for events in _by_run(new).values()]
    batch = GraphBatch(list(map(confining.without_foreign_schemas, new.values())), runs)

    with transaction.atomic():
        held.confirm()
        batch.save()
        for intake in intakes:
            if received := new.get(intake.pk):
                event = received.event
                intake.state, intake.event_type, intake.event_time = Intake.State.DONE, event.type, event.time
                intake.job_id = batch.job_ids[event.job] if event.job else None
                intake.run_id = batch.run_ids[event.run_id] if event.run_id else None
                sender, intake.number = event.sequence or ("", None)
                intake.sender = shortened(sender, 200)
        changed = ["state", "reason", "event_type", "event_time", "job", "run", "sender", "number"]
        Intake.objects.bulk_create(intakes, update_conflicts=True, unique_fields=["entry"], update_fields=changed)
        events_built.send(Intake, intakes=[intake for intake in intakes if intake.pk in new])
        _requeue_bare_run_logs(new.values(), (capture.snapshot_id for capture in batch.captures.values()))
        unfetched = [run for run in runs if any(mention not in batch.captures for mention in run.pointers())]
        request_work(FETCH_POINTERS, [run_key(run.run_id) for run in unfetched])


def _put_back_expired(ids: list[int]) -> None:
    """A rebuild can queue an event just as it expires."""
    expired = Intake.objects.filter(pk__in=ids, entry__expired__isnull=False)
    expired.exclude(run=None).update(state=Intake.State.DONE)
    expired.filter(run=None).update(state=Intake.State.QUARANTINED, reason="It expired in quarantine.")


def _set_aside_late_events(intakes: list[Intake], new: dict[int, Received]) -> None:
    """A run is folded from all its events, so one whose events have expired can take no more."""
    keys = {pk: run_key(each.event.run_id) for pk, each in new.items() if each.event.run_id}
    ended = Intake.objects.filter(run__key__in=set(keys.values()), entry__expired__isnull=False)
    expired = set(ended.values_list("run__key", flat=True))
    for intake in (each for each in intakes if keys.get(each.pk) in expired):
        intake.state, intake.reason = Intake.State.QUARANTINED, "The earlier events of its run have expired."
        del new[intake.pk]


def _with_content(intakes: QuerySet[Intake]) -> Iterator[tuple[Intake, bytes]]:
    for intake in intakes.select_related("entry__payload", "entry__actor", "entry__confined").order_by("pk"):
        yield intake, intake.entry.payload.content


def _read(intake: Intake, content: bytes) -> Received:
    entry = intake.entry
    event = _READERS[entry.kind](json_text.read_object(content), received_at=entry.received_at)
    if confined := getattr(entry, "confined", None):
        event.limited_to = tuple(confined.namespaces)
    return Received(event, entry.identity, entry.received_at, entry.actor.username if entry.actor else "")


def _by_run(new: dict[int, Received]) -> dict[str, list[Received]]:
    """Every event so far of each run that has a new one."""
    runs = defaultdict(list)
    for received in new.values():
        if received.event.run_id:
            runs[received.event.run_id].append(received)
    earlier = Intake.objects.filter(run__key__in=list(map(run_key, runs))).exclude(pk__in=list(new))
    for intake, content in _with_content(earlier.exclude(state=Intake.State.QUARANTINED)):
        received = _read(intake, content)
        runs[received.event.run_id or ""].append(received)
    return runs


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
        for keys, ports in product(batches(map(version_key, known)), sides):
            bare = ports.filter(is_bare=True, **{f"{column}__in": keys})
            rows = bare.values_list("run", "pointer", "version", "dataset__namespace", "dataset__name")
            runs = [
                run
                for run, pointer, version, *dataset in rows
                if (stated := pointer or version) in known and _dataset_of(stated) != tuple(dataset)
            ]
            for some in batches(runs):
                Intake.objects.filter(run__in=some, state=Intake.State.DONE, entry__expired=None).update(
                    state=Intake.State.PENDING
                )
