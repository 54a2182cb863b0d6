"""Finds the events that made a filing's sources systems of record, where its own runs do not say so."""

from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import QuerySet

from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset, RunInput, StatedFact
from lineage_app.ingest.models import EVENT, RUN_LOG, Intake
from lineage_app.journal.models import Payload
from tieout_client.packs.runs import systems_of_record
from tieout_engine.formats.json_text import read_accepted
from tieout_engine.tags import TagKey

# Nothing indexes the events that belong to no run by their datasets, so only the latest are searched.
MAX_SEARCHED = 2_000


def tagging_events(sources: Collection[int], runs: Collection[int], before: int | None) -> Iterator[int]:
    """Yields an entry for each source that an event tags, if one is kept. `before` is the first signature's entry."""
    names = aliases.ids_of_each(set(sources) - _tagged_by(runs, sources))
    facts = StatedFact.objects.filter(
        dataset__among={pk for ids in names.values() for pk in ids},
        description__stated_tags__0__0=TagKey.SYSTEM_OF_RECORD.value,
    ).select_related("dataset", "description")
    wanted = {fact.dataset.full_name: fact for fact in facts if any(tag.is_set for tag in fact.description.tags)}
    for payload in _candidates(list(wanted.values()), before) if wanted else ():
        if found := systems_of_record(payload.entry.kind, read_accepted(payload.content)) & wanted.keys():
            yield payload.pk
            if not (wanted := {name: fact for name, fact in wanted.items() if name not in found}):
                return


def _tagged_by(runs: Collection[int], sources: Collection[int]) -> set[int]:
    reads = RunInput.objects.filter(run__among=runs, dataset__among=sources).select_related("description")
    stated = ((read.dataset_id, tag) for read in reads if read.description for tag in read.description.tags)
    return {pk for pk, tag in stated if tag.key == TagKey.SYSTEM_OF_RECORD and tag.is_set}


def _candidates(facts: list[StatedFact], before: int | None) -> Iterator[Payload]:
    """Yields the events that may have stated them, likeliest first. A fact has only its latest statement's time."""
    intakes = Intake.objects.filter(state=Intake.State.DONE, entry__kind__in=[EVENT, RUN_LOG])
    intakes = intakes.filter(entry__lt=before) if before else intakes
    searches = [intakes.filter(event_time=time) for time in sorted({fact.stated_at for fact in facts})]
    searches += (intakes.filter(run__in=_tagging_runs(fact.dataset)) for fact in facts)
    for search in (*searches, intakes.filter(run=None)):
        latest = search.order_by("-entry").values("entry")[:MAX_SEARCHED]
        yield from Payload.objects.filter(pk__in=latest).select_related("entry").order_by("-pk").iterator(20)


def _tagging_runs(dataset: Dataset) -> QuerySet[RunInput, Any]:
    reads = RunInput.objects.filter(dataset=dataset, description__stated_tags__icontains=TagKey.SYSTEM_OF_RECORD.value)
    return reads.values("run")
