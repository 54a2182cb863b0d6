"""Reads events back from the journal, for the graph."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from lineage_app.formats.corrections import read_correction
from lineage_app.formats.openlineage import read_event
from lineage_app.formats.run_logs import read_run_log
from lineage_app.graph.builder.folded_runs import ReceivedEvent
from lineage_app.graph.keys import run_key
from lineage_app.graph.models import Run
from lineage_app.ingest.models import CORRECTION, EVENT, REFUSAL, RUN_LOG, Intake
from tieout_engine.errors import BadInput
from tieout_engine.formats import json_text

_READERS = {EVENT: read_event, RUN_LOG: read_run_log, CORRECTION: read_correction}


class Stored(NamedTuple):
    pk: int
    kind: str
    identity: str
    received_at: datetime
    sent_by: str | None
    limited_to: list[str] | None
    # Empty once it has expired.
    compressed: bytes
    run_id: str | None


def stored_for(intakes: QuerySet[Intake]) -> Iterator[Stored]:
    of_entry = ("kind", "identity", "received_at", "actor__username", "confined__namespaces", "payload__compressed")
    rows = intakes.order_by("pk").values_list("pk", *(f"entry__{name}" for name in of_entry), "run__run_id")
    return map(Stored._make, rows)


def read_stored(stored: Stored, content: bytes) -> ReceivedEvent:
    document = json_text.read_accepted(content)
    if stored.kind == REFUSAL:
        raise BadInput(document["reason"])
    event = _READERS[stored.kind](document, received_at=stored.received_at)
    event.limited_to = tuple(stored.limited_to or ())
    return ReceivedEvent(event, stored.identity, stored.received_at, stored.sent_by or "")


def by_run(new: dict[int, ReceivedEvent]) -> tuple[list[list[ReceivedEvent]], list[int]]:
    """Returns all the events of each run that has a new one, and the ids of new ones that come too late.

    A run is folded from all its events, so one whose events have expired can take no more.
    """
    runs, expired = defaultdict(list), set()
    for received in new.values():
        if received.event.run_id:
            runs[received.event.run_id].append(received)
    known = list(Run.objects.filter(key__among=map(run_key, runs)).values_list("pk", flat=True))
    earlier = Intake.objects.filter(run__among=known, is_repeat=False).exclude(state__in=Intake.SET_ASIDE)
    for stored in stored_for(earlier):
        if not stored.compressed:
            expired.add(stored.run_id)
        elif stored.pk not in new:
            received = read_stored(stored, zlib.decompress(stored.compressed))
            runs[received.event.run_id or ""].append(received)
    late = [pk for pk, received in new.items() if received.event.run_id in expired]
    return [events for run_id, events in runs.items() if run_id not in expired], late
