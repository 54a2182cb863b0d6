"""Takes events and run logs into the journal. Once that commits, they are acknowledged."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.batches import batches
from lineage_app.core.errors import Gone, WrongState
from lineage_app.core.web.secrets import masker
from lineage_app.core.work.wakeups import wake_after_commit
from lineage_app.formats.run_logs import read_run_log
from lineage_app.formats.secrets.names import may_hold_a_secret
from lineage_app.graph.models import ColumnMap
from lineage_app.ingest import namespace_limits
from lineage_app.ingest.models import CORRECTION, EVENT, REFUSAL, RUN_LOG, Confined, Intake
from lineage_app.journal import actions as journal
from lineage_app.journal.drafts import Draft
from lineage_app.journal.models import Entry, Expired
from tieout_engine.errors import BadInput, Refused, TooLarge
from tieout_engine.formats import json_text
from tieout_engine.sizes import MB

BUILD_GRAPH = "ingest.build_graph"
MAX_EVENT_MB = 32
MAX_BATCH_MB = 128
MAX_BATCH_EVENTS = 20_000


@dataclass
class BatchOutcome:
    received: int
    # The reason, by index in the batch.
    failures: dict[int, str] = field(default_factory=dict)


def receive_event(content: bytes, *, actor: User) -> None:
    """Stores any JSON object as an event. It is parsed later, so as not to hold up the pipeline."""
    actor.require(Ability.SEND_LINEAGE)
    _store_one(_draft(EVENT, content, json_text.read_object(content)), actor)


def receive_batch(content: bytes, *, actor: User) -> BatchOutcome:
    """Stores a JSON array of events. Those that are refused are reported, and the rest are kept."""
    actor.require(Ability.SEND_LINEAGE)
    drafts, outcome = {}, BatchOutcome(0)
    for index, item in enumerate(islice(json_text.array_items(content), MAX_BATCH_EVENTS + 1)):
        if index == MAX_BATCH_EVENTS:
            raise TooLarge(f"A batch can hold {MAX_BATCH_EVENTS:,} events at most.")
        outcome.received += 1
        try:
            if len(item) > MAX_EVENT_MB * MB:
                raise TooLarge(f"An event can be {MAX_EVENT_MB} MB at most.")
            drafts[index] = _draft(EVENT, item, json_text.read_object(item))
        except Refused as refusal:
            outcome.failures[index] = str(refusal)
            if isinstance(refusal, TooLarge):
                _store_refusal(refusal, actor)
    outcome.failures = dict(sorted((outcome.failures | namespace_limits.refusals(drafts, actor.namespaces)).items()))
    kept = [draft for index, draft in drafts.items() if index not in outcome.failures]
    store_drafts(kept, actor=actor, namespaces=actor.namespaces)
    return outcome


def receive_run_log(content: bytes, *, ability: Ability = Ability.SEND_LINEAGE, actor: User) -> str | None:
    """Validates and stores a run log, and returns the run's id. Another `ability` is for a log that Tieout wrote."""
    actor.require(ability)
    document = json_text.read_object(content)
    log = read_run_log(document, received_at=timezone.now())
    _store_one(_draft(RUN_LOG, content, document), actor)
    return log.run_id


@contextmanager
def quarantine_if_too_large(actor: User) -> Iterator[None]:
    """Leaves a note in quarantine if the block raises TooLarge. Emitters only log a refusal, where nobody sees it."""
    try:
        yield
    except TooLarge as refusal:
        _store_refusal(refusal, actor)
        raise


def _store_refusal(refusal: TooLarge, actor: User) -> None:
    """Stores a note of the refusal, at most once an hour for each sender, since an emitter may keep trying."""
    reason = f"It was refused for its size, and its content is lost. {refusal}"
    content = json.dumps({"reason": reason, "sent_by": actor.username, "hour": f"{timezone.now():%Y-%m-%dT%HZ}"})
    store_drafts([Draft.of(REFUSAL, content.encode(), identity=content.encode())], actor=actor)


def store_correction(document: dict[str, Any], *, actor: User) -> None:
    """Stores a correction to the lineage. The caller sees to whatever review it needs."""
    content = json.dumps(document, sort_keys=True).encode()
    store_drafts([Draft.of(CORRECTION, content, identity=content)], actor=actor)


def draft_from_file(content: bytes) -> Draft:
    """Returns the draft of an event or a run log that was found in a file. Raises BadInput if it is neither."""
    document = json_text.read_object(content)
    if "transform_version" in document and "run_id" in document:
        read_run_log(document, received_at=timezone.now())
        return _draft(RUN_LOG, content, document)
    if document.keys().isdisjoint(("job", "run", "dataset", "eventType")):
        raise BadInput("It is neither an OpenLineage event nor a run log.")
    return _draft(EVENT, content, document)


@transaction.atomic
def retry_event(intake: Intake, *, actor: User) -> None:
    """Queues a quarantined or dismissed event again, such as one that an earlier release could not read."""
    actor.require(Ability.SEND_LINEAGE)
    if Expired.objects.filter(pk=intake.pk).exists():
        raise Gone(f"{intake} has expired, so there is nothing to try.")
    set_aside = Intake.objects.filter(pk=intake.pk, state__in=Intake.SET_ASIDE)
    if not set_aside.update(state=Intake.State.PENDING, reason="", dismissal=None):
        raise WrongState(f"{intake} is not in quarantine.")
    journal.record("event_retried", {"entry": intake.pk}, actor=actor)
    wake_after_commit(BUILD_GRAPH)


@transaction.atomic
def dismiss_event(intake: Intake, *, reason: str, actor: User) -> None:
    """Takes an event out of quarantine without reading it. It stays in the journal, and can still be tried again."""
    actor.require(Ability.SEND_LINEAGE)
    if not reason.strip():
        raise BadInput("Say why it can be dismissed.", field="reason")
    dismissal = journal.record("event_dismissed", {"entry": intake.pk, "reason": reason}, actor=actor)
    quarantined = Intake.objects.filter(pk=intake.pk, state=Intake.State.QUARANTINED)
    if not quarantined.update(state=Intake.State.DISMISSED, dismissal=dismissal):
        raise WrongState(f"{intake} is not in quarantine.")


@transaction.atomic
def queue_everything_again() -> None:
    """Marks every event as pending, for a rebuild. The graph's rows are found by key, so they keep their ids."""
    kinds = [EVENT, RUN_LOG, CORRECTION, REFUSAL]
    unlisted = Entry.objects.filter(kind__in=kinds, intake=None).values_list("pk", flat=True)
    for ids in batches(list(unlisted)):
        Intake.objects.bulk_create([Intake(entry_id=pk) for pk in ids], ignore_conflicts=True)
    queue_again(Intake.objects.all())
    ColumnMap.objects.update(has_edges=False)


def queue_again(intakes: QuerySet[Intake]) -> None:
    # A run that has expired keeps what the graph says of it.
    readable = intakes.filter(entry__expired=None).exclude(state=Intake.State.DISMISSED)
    readable.update(state=Intake.State.PENDING, reason="")


def _draft(kind: str, content: bytes, document: dict[str, Any]) -> Draft:
    identity = json_text.canonical(document)  # which has no escapes that could hide a hint
    if may_hold_a_secret(identity.decode()) and (clean := masker().event(document)) != document:
        return Draft.of(kind, json.dumps(clean).encode(), identity=json_text.canonical(clean), secrets_masked=True)
    return Draft.of(kind, content, identity=identity)


def _store_one(draft: Draft, actor: User) -> None:
    namespace_limits.check(draft, actor.namespaces)
    store_drafts([draft], actor=actor, namespaces=actor.namespaces)


def store_drafts(drafts: Sequence[Draft], *, actor: User | None, namespaces: Sequence[str] = ()) -> list[int]:
    """Journals and queues drafts, and returns the new entries' ids. Check them for a token's `namespaces` first."""
    with transaction.atomic() if namespaces else nullcontext():
        entry_ids = journal.append(drafts, actor=actor, queue=Intake)
        if namespaces:
            Confined.objects.bulk_create(Confined(entry_id=pk, namespaces=list(namespaces)) for pk in entry_ids)
    if entry_ids:
        wake_after_commit(BUILD_GRAPH)
    return entry_ids
