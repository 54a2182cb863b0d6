"""Holds what a limited token sends to its namespaces: when it arrives, and again on its way into the graph."""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace

from django.utils import timezone

from lineage_app.accounts.limits import require_within
from lineage_app.core.errors import NotAllowed
from lineage_app.formats.events import DatasetMention, Event
from lineage_app.formats.openlineage import read_event
from lineage_app.formats.run_logs import read_run_log
from lineage_app.graph.builder.folded_runs import ReceivedEvent
from lineage_app.graph.keys import run_key
from lineage_app.graph.models import Run, SentRunId
from lineage_app.ingest.models import RUN_LOG
from lineage_app.journal.drafts import Draft
from tieout_engine.errors import BadInput
from tieout_engine.formats import json_text
from tieout_engine.text import quoted

LEFT_OUT = "A token that is limited to other namespaces sent an event with this run's id. It was left out."


def check(draft: Draft, namespaces: Collection[str]) -> None:
    if refused := refusals({0: draft}, namespaces):
        raise NotAllowed(refused[0])


def refusals(drafts: Mapping[int, Draft], namespaces: Collection[str]) -> dict[int, str]:
    """Returns the reason for each draft that goes beyond the namespaces, by its index. With none, it reads nothing."""
    refused, run_ids = {}, {}
    for index, draft in drafts.items() if namespaces else ():
        try:
            event = _read(draft)
            _check_names(event, namespaces)
            run_ids[index] = [each for each in (event.run_id, event.sent_run_id) if each]
        except NotAllowed as refusal:
            refused[index] = refusal.message
    foreign = foreign_runs({each for ids in run_ids.values() for each in ids}, namespaces)
    for index, ids in run_ids.items():
        if taken := foreign.intersection(ids):
            refused[index] = f"The run {quoted(min(taken))} belongs to a job outside this token's namespaces."
    return refused


def foreign_runs(run_ids: Collection[str], namespaces: Collection[str]) -> set[str]:
    """Returns those of the ids that the graph knows for a run of another namespace's job."""
    if not (keys := list(map(run_key, run_ids))):
        return set()
    runs = Run.objects.filter(key__among=keys).exclude(job__namespace__in=namespaces)
    others = SentRunId.objects.filter(key__among=keys).exclude(run__job__namespace__in=namespaces)
    return {*runs.values_list("run_id", flat=True), *others.values_list("sent_as", flat=True)}


def without_foreign_events(run: list[ReceivedEvent]) -> list[ReceivedEvent]:
    """Drops events from tokens that may not report on the run. It belongs to an unlimited sender, or to the first."""
    if not any(each.event.limited_to for each in run):
        return run
    owner = min(run, key=lambda each: (bool(each.event.limited_to), each.received_at, each.identity))
    assert owner.event.job
    kept = [each for each in run if not each.event.limited_to or owner.event.job.namespace in each.event.limited_to]
    if len(kept) < len(run):
        kept[0] = kept[0]._replace(event=replace(kept[0].event, assumptions=[*kept[0].event.assumptions, LEFT_OUT]))
    return kept


def without_foreign_schemas(received: ReceivedEvent) -> ReceivedEvent:
    """Drops what a limited token says of inputs in other namespaces, so that it does not become their schema."""
    if not (namespaces := received.event.limited_to):
        return received
    inputs = [
        DatasetMention(each.name, each.version) if each.name and each.name.namespace not in namespaces else each
        for each in received.event.inputs
    ]
    return received._replace(event=replace(received.event, inputs=inputs))


def _read(draft: Draft) -> Event:
    """Parses the bytes that would be stored, since masking a secret can change a namespace."""
    reader = read_run_log if draft.kind == RUN_LOG else read_event
    try:
        return reader(json_text.read_object(zlib.decompress(draft.compressed)), received_at=timezone.now())
    except BadInput as problem:
        # It cannot wait in quarantine: a later Tieout might understand it, and it could be about anything.
        raise NotAllowed(f"A limited token can send only what Tieout understands. {problem}") from problem


def _check_names(event: Event, namespaces: Collection[str]) -> None:
    if event.job:
        require_within(namespaces, event.job, "report on the job")
    for output in event.outputs:
        if output.name is None:
            raise NotAllowed("A limited token has to name each output: a bare snapshot could be any dataset's.")
        require_within(namespaces, output.name, "write")
    for mention in event.mentions:
        if mention.name and (mention.tags or event.type == "DATASET"):
            require_within(namespaces, mention.name, "tag or describe")
        if mention.name and mention.aliases:
            for name in (mention.name, *mention.aliases):
                require_within(namespaces, name, "give another name to")
