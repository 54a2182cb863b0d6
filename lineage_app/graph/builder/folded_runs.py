"""Folds a run's events into one account of it, which is the same in whatever order they arrived."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, TypeVar

from lineage_app.core.web.secrets import masker
from lineage_app.formats.events import DatasetMention, Event, Script, Tag, digest_of_edges
from lineage_app.graph.builder.lifecycle import reads_and_writes
from lineage_app.graph.models import RunState
from lineage_app.snapshots.models import WorkbookReading
from lineage_app.snapshots.queries import PointerMention
from tieout_engine.formats.assertions import Assertion
from tieout_engine.names import Name
from tieout_engine.text import quoted

T = TypeVar("T")
BARE_NAMESPACE = "snapshot"

# At one instant, the later stage has the last word.
_STAGES = {"START": 0, "RUNNING": 1, "OTHER": 2, "COMPLETE": 3, "RUN_LOG": 3, "ABORT": 4, "FAIL": 5}
_OUTCOMES = {
    "COMPLETE": RunState.COMPLETE,
    "RUN_LOG": RunState.COMPLETE,
    "ABORT": RunState.ABORT,
    "FAIL": RunState.FAIL,
}


class ReceivedEvent(NamedTuple):
    event: Event
    identity: str
    received_at: datetime
    sent_by: str


@dataclass
class RunFacts:
    run_id: str
    job: Name
    state: RunState
    first_event_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    received_at: datetime
    script: Script | None
    declared_version: str
    engine: str
    parameters: dict[str, str]
    tags: list[Tag]
    assumptions: list[str]
    conflicts: list[str]
    # Inputs whose snapshot was first named after START, so that they may have changed while the run read them.
    named_late: set[Name]
    last_event_at: datetime
    sent_run_ids: set[str]
    parent_run_id: str
    is_streaming: bool
    is_manual: bool
    # It ended, and no event began it. A run log has no beginning to miss.
    lacks_start: bool
    # It was reported as complete, and as failed or aborted.
    has_two_outcomes: bool
    error: str
    unknown: list[str]
    inputs: dict[Name, DatasetMention] = field(default_factory=dict)
    outputs: dict[Name, DatasetMention] = field(default_factory=dict)
    # Each with the first event that states it. No later event takes one back.
    assertions: dict[Assertion, ReceivedEvent] = field(default_factory=dict)
    # By output. No event states them, so `add_readings` fills them in.
    workbooks: dict[Name, WorkbookReading] = field(default_factory=dict)

    @property
    def may_be_workbook(self) -> bool:
        return bool(self.outputs) and not (self.script or self.is_manual)

    @cached_property
    def stated_lineage(self) -> dict[Name, str]:
        """Returns a digest of the edges that events state for each output, or an empty one if they state none."""
        return {name: digest_of_edges(each.edges) if each.edges else "" for name, each in self.outputs.items()}

    @property
    def states_rule(self) -> bool:
        """Returns whether its SQL says what its code is meant to do, and did not itself run."""
        return bool(self.script) and any(tag.states_rule for tag in self.tags)

    @property
    def mentions(self) -> list[DatasetMention]:
        return [*self.inputs.values(), *self.outputs.values()]

    def pointers(self) -> list[PointerMention]:
        sides = {False: self.inputs, True: self.outputs}
        named = [(is_output, each.pointer) for is_output, side in sides.items() for each in side.values()]
        return [PointerMention(self.run_id, is_output, pointer) for is_output, pointer in named if pointer]

    def was_over_by(self, moment: datetime) -> bool:
        """Returns whether it had ended, by its own clock or by ours, so that a fast clock hides nothing."""
        return self.ended_at is not None and min(self.ended_at, self.received_at) < moment


def fold_events(received: Iterable[ReceivedEvent], dataset_of: Callable[[str], Name]) -> RunFacts:
    """Returns what a run's events say together. `dataset_of` names the dataset behind a run log's bare snapshot."""
    ordered = sorted(received, key=lambda each: (each.event.time, _STAGES[each.event.type], each.identity))
    # No pipeline can add to a step that was done by hand, which has had its review.
    ordered = [each for each in ordered if each.event.is_manual] or ordered
    if ordered[-1].event.is_undone:
        ordered = [ordered[-1]._replace(event=replace(ordered[-1].event, inputs=[], outputs=[]))]
    events = _with_artifacts_last([each.event for each in ordered])
    last = next((event for event in reversed(events) if not event.is_from_artifacts), events[-1])
    types = {event.type for event in events}
    assert last.run_id is not None
    assert last.job is not None
    outcome = max((event.type for event in events if event.type in _OUTCOMES), key=_STAGES.__getitem__, default=None)
    ends = [each for each in ordered if outcome and _OUTCOMES.get(each.event.type) == _OUTCOMES[outcome]]
    starts = [time for event in events if (time := event.time if event.type == "START" else event.started_at)]
    script = _latest(event.script for event in events)
    tags = (_latest(event.job_tags for event in events) or ()) + (_latest(event.run_tags for event in events) or ())
    every_tag = (tag for event in events for tag in (*(event.job_tags or ()), *(event.run_tags or ())))
    tags += tuple(tag for tag in every_tag if tag.puts_in_scope or tag.states_rule)  # no event takes these back
    read = {mention.version for event in events for mention in event.inputs}

    def output_of(version: str) -> Name:
        """Returns a bare output's dataset. A copy has its original's snapshot, and is not that dataset."""
        return Name(BARE_NAMESPACE, version) if version in read else dataset_of(version)

    # What a run read is what it named first: by its end, a table that it also writes has moved on.
    inputs = _merged([each for event in events for each in event.inputs], dataset_of, first_version=True)
    outputs = _merged([each for event in events for each in event.outputs], output_of, first_version=False)
    conflicts = _conflicts(events, inputs, outputs) + _shared_by_jobs(events)
    inputs, outputs = reads_and_writes(inputs, outputs, script)
    return RunFacts(
        run_id=last.run_id,
        job=last.job,
        state=_OUTCOMES[outcome] if outcome else RunState.RUNNING,
        first_event_at=min([ordered[0].event.time, *starts]),
        last_event_at=ordered[-1].event.time,
        sent_run_ids={event.sent_run_id for event in events if event.sent_run_id} - {last.run_id},
        parent_run_id=_latest(event.parent_run_id for event in events) or "",
        is_streaming=any(event.is_streaming for event in events),
        is_manual=last.is_manual,
        lacks_start=bool(outcome) and not last.is_manual and types.isdisjoint(("START", "RUN_LOG")),
        has_two_outcomes=outcome in ("FAIL", "ABORT") and not types.isdisjoint(("COMPLETE", "RUN_LOG")),
        error=_latest(event.error for event in events) or "",
        unknown=sorted({reason for event in events for reason in (*event.unknown, *event.left_out)}),
        started_at=min(starts, default=None),
        ended_at=ends[0].event.time if ends else None,
        received_at=min(each.received_at for each in ends or ordered),
        script=script if script and script.sql.strip() else None,
        engine=_latest(event.engine for event in events) or "",
        declared_version=_latest(event.declared_version for event in events) or "",
        # By name, so that an end that reports one more parameter does not drop the period.
        parameters={name: value for event in events for name, value in (event.parameters or {}).items()},
        conflicts=conflicts,
        named_late=_named_late(events),
        tags=sorted(set(tags)),
        assumptions=sorted({assumption for event in events for assumption in event.assumptions}),
        inputs=inputs,
        outputs=outputs,
        assertions={stated: each for each in reversed(ordered) for stated in each.event.assertions},
    )


def fold_job_event(received: ReceivedEvent) -> RunFacts:
    """Returns what a job event declares, as the facts of a run that has not happened."""
    as_run = replace(received.event, type="OTHER", run_id=received.identity)
    return fold_events([received._replace(event=as_run)], lambda version: Name(BARE_NAMESPACE, version))


def _with_artifacts_last(events: list[Event]) -> list[Event]:
    """Puts dbt's artifacts last, so that they override its events in all but the namespace, which they lack."""
    artifacts = [event for event in events if event.is_from_artifacts]
    others = [event for event in events if not event.is_from_artifacts]
    if not (artifacts and others):
        return events
    if namespace := next((each.name.namespace for event in others for each in event.outputs if each.name), None):
        artifacts = [
            replace(
                event, inputs=_in_namespace(namespace, event.inputs), outputs=_in_namespace(namespace, event.outputs)
            )
            for event in artifacts
        ]
    # Without an ephemeral model, which is no table. An input with a snapshot was really read.
    read = {mention.name for event in artifacts for mention in event.inputs}
    others = [replace(event, inputs=[i for i in event.inputs if i.name in read or i.version]) for event in others]
    return others + artifacts


def _in_namespace(namespace: str, mentions: list[DatasetMention]) -> list[DatasetMention]:
    return [replace(each, name=each.name and each.name._replace(namespace=namespace)) for each in mentions]


def _named_late(events: Sequence[Event]) -> set[Name]:
    named = [(event.type, each.name) for event in events for each in event.inputs if each.name and each.version]
    if not any(event.type == "START" for event in events):
        return set()
    return {name for _, name in named} - {name for kind, name in named if kind == "START"}


def _conflicts(
    events: Sequence[Event], inputs: Mapping[Name, DatasetMention], outputs: Mapping[Name, DatasetMention]
) -> list[str]:
    """Describes where two starts or two ends under one run id disagree. Neither can then be believed.

    An event that gets ahead of the start on an input, or behind the end on an output, counts as a second one.
    """
    stories: dict[tuple[object, ...], set[object]] = defaultdict(set)
    for event in (event for event in events if event.type in ("START", "COMPLETE", "RUN_LOG")):
        for what, mentions in (("inputs", event.inputs), ("outputs", event.outputs)):
            for position, mention in enumerate(mentions):
                if mention.version:
                    stories[what, event.type, mention.name or position].add(mention.version)
        for name, value in (event.parameters or {}).items():
            stories["parameters", event.type, name].add(value)
        if event.script and event.type != "START":
            stories["SQL", event.type, event.is_from_artifacts].add(event.script.sql)
    for what, kind, held in (("inputs", "START", inputs), ("outputs", "COMPLETE", outputs)):
        for dataset, mention in held.items():
            if mention.version and (what, kind, dataset) in stories:
                stories[what, kind, dataset].add(mention.version)
    differing = sorted({str(topic[0]) for topic, told in stories.items() if _differ(str(topic[-1]), told)})
    return [f"The run was reported twice with different {what}. Each execution needs its own id." for what in differing]


def _shared_by_jobs(events: Sequence[Event]) -> list[str]:
    """Finds two jobs that both started, or both completed, on different datasets under the run's id.

    Another name alone is no conflict: Spark renames a job as it learns what that writes, and dbt names it by command.
    """
    if len({event.job for event in events}) == 1:
        return []
    stages, datasets = defaultdict[Name, set[str]](set), defaultdict[Name, set[Name | None]](set)
    for event in events:
        if event.job and not event.sent_run_id:
            stages[event.job].add(event.type)
            datasets[event.job].update(mention.name for mention in event.mentions)
    for one, other in combinations(sorted(stages), 2):
        is_twice = stages[one] & stages[other] & {"START", "COMPLETE", "RUN_LOG"}
        if is_twice and datasets[one] - datasets[other] and datasets[other] - datasets[one]:
            jobs = f"{quoted(one.name)} and {quoted(other.name)}"
            return [f"The jobs {jobs} both used this run's id. Each execution needs its own id."]
    return []


def _differ(name: str, told: set[object]) -> bool:
    """Returns whether the values differ once masked, since 1.0.0 stored secrets that a resent event has masked."""
    return len(told) > 1 and len({masker().parameters({name: str(each)})[name] for each in told}) > 1


def _latest(statements: Iterable[T | None]) -> T | None:
    return next((each for each in reversed(list(statements)) if each is not None), None)


def _merged(
    mentions: Sequence[DatasetMention], dataset_of: Callable[[str], Name], *, first_version: bool
) -> dict[Name, DatasetMention]:
    merged: dict[Name, DatasetMention] = {}
    for new in mentions:
        name = new.name or dataset_of(new.version or "")
        if (old := merged.setdefault(name, new)) is new:
            continue
        merged[name] = replace(
            new,
            name=old.name or new.name,
            version=(old.version or new.version) if first_version else _latest([old.version, new.version]),
            fields=_latest([old.fields, new.fields]),
            tags=_latest([old.tags, new.tags]),
            edges=_latest([old.edges, new.edges]),
            other_names=tuple(sorted({*old.other_names, *new.other_names})),
            local_names=tuple(sorted({*old.local_names, *new.local_names})),
            lifecycle=_latest([old.lifecycle, new.lifecycle]),
        )
    return dict(sorted(merged.items()))
