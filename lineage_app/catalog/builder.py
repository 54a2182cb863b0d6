"""Saves the owners and definitions in a batch of events. The result is the same in whatever order events arrive."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

import msgspec

from lineage_app.catalog.models import Statement
from lineage_app.core.batches import grouped
from lineage_app.core.database.bulk import save_rows
from lineage_app.core.web.secrets import masker
from lineage_app.core.work.hooks import flow
from lineage_app.formats.catalog import Note, Topic
from lineage_app.formats.secrets.masker import Role
from lineage_app.graph.builder.folded_runs import ReceivedEvent
from lineage_app.graph.builder.keyed_rows import existing_ids
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset, Job
from tieout_engine.digests import digest_of
from tieout_engine.names import Name


class _Said(NamedTuple):
    """What one event says of one dataset or job, on one topic. Of two with one key, the greater holds."""

    at: datetime
    digest: str
    by: str
    is_job: bool
    name: Name
    notes: list[Note]


def save_statements(events: Sequence[ReceivedEvent]) -> None:
    """Saves what the events state, unless a later one has. Call it once their datasets and jobs are in the graph."""
    latest: dict[str, _Said] = {}
    for key, said in _said_in(events):
        latest[key] = max(said, latest.get(key, said))
    if not latest:
        return
    stored = {each.key: each for each in Statement.objects.filter(key__among=latest)}
    later = {key: said for key, said in latest.items() if key not in stored or said[:3] > _rank(stored[key])}
    jobs = existing_ids(Job, (name_key(said.name) for said in later.values() if said.is_job))
    datasets = existing_ids(Dataset, (name_key(said.name) for said in later.values() if not said.is_job))
    changed = {key for key, said in later.items() if key not in stored or stored[key].digest != said.digest}
    rows = (
        {
            "key": key,
            "job_id": jobs[name_key(said.name)] if said.is_job else None,
            "dataset_id": None if said.is_job else datasets[name_key(said.name)],
            "content": _masked(said.notes) if key in changed else stored[key].content,
            "digest": said.digest,
            "stated_at": said.at,
            "stated_by": said.by,
        }
        for key, said in later.items()
    )
    save_rows(Statement, rows, replacing=["key"])
    if any(later[key].notes[0].topic == Topic.OWNERS for key in changed):
        flow.owners_changed()


def _said_in(events: Sequence[ReceivedEvent]) -> Iterator[tuple[str, _Said]]:
    for event, _, _, by in events:
        about = [(True, event.job, event.job_notes), *((False, each.name, each.notes) for each in event.mentions)]
        for is_job, name, notes in about:
            for topic, some in grouped(notes, attrgetter("topic")).items() if name and notes else ():
                assert name
                key = digest_of(is_job, name, topic, [note.column for note in some])
                yield key, _Said(event.time, digest_of(some), by, is_job, name, some)


def _rank(stored: Statement) -> tuple[datetime, str, str]:
    return stored.stated_at, stored.digest, stored.stated_by


def _masked(notes: Sequence[Note]) -> str:
    """Returns the notes as JSON. An event that 1.0.0 stored can still hold a secret."""
    mask = masker().text
    return msgspec.json.encode([note._replace(text=mask(note.text, Role.NOTE)) for note in notes]).decode()
