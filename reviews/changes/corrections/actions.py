"""Proposes each kind of correction. Outside regulatory scope, most take effect at once."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from lineage_app.accounts.limits import require_within
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.web.secrets import masker
from lineage_app.formats.corrections import JOIN, MANUAL_HOP, RETIRE, SPLIT
from lineage_app.formats.events import SNAPSHOT_NAME, Tag
from lineage_app.graph import aliases
from lineage_app.graph.actions import missing_columns, tag_dataset, validate_tag
from lineage_app.graph.models import Dataset, Job
from lineage_app.graph.scope.queries import is_any_in_scope
from lineage_app.graph.tags import DatasetMetadata, identity, metadata_of, metadata_of_each
from lineage_app.journal import actions as journal
from lineage_app.snapshots.models import Snapshot
from reviews.changes.corrections import effects, queries
from reviews.changes.corrections.tags import SOURCES, SYSTEM_OF_RECORD, TAG, removable_tags, tag_in_words
from reviews.proposals.actions.proposals import lock_decisions, propose
from reviews.proposals.models import Proposal, ProposalKind, State
from reviews.proposals.uploads import Upload
from tieout_engine.errors import BadInput
from tieout_engine.names import Name
from tieout_engine.sql.parser import folded
from tieout_engine.tags import TagKey
from tieout_engine.text import counted, quoted

MANUAL_NAMESPACE = "by hand"
# Adding one of these only brings more review or more masking.
_SAFEGUARDS = (TagKey.PII, TagKey.REFERENCE, TagKey.SCOPE)
_TRACED_AGAIN = "Filings that rest on it are traced again."


class ManualInput(NamedTuple):
    dataset: Name
    snapshot: str = ""


class CopiedColumn(NamedTuple):
    dataset: Name
    source: str
    target: str


class Confirmation(NamedTuple):
    dataset: Dataset
    key: Sequence[str] = ()
    amounts: Sequence[str] = ()


def join_names(
    dataset: Dataset, other: Dataset, *, reason: str, uploads: Sequence[Upload] = (), actor: User
) -> Proposal:
    """Proposes to treat two names as one dataset."""
    if other.pk in aliases.ids_of(dataset):
        raise BadInput("These are one dataset already.", field="other")
    first, second = sorted((dataset, other), key=lambda each: each.full_name)
    content = {"dataset": first.full_name._asdict(), "other": second.full_name._asdict()}
    details = [
        f"{label(first)} and {label(second)} are one dataset.",
        "Traces go from a read of either to a write of either, and they share their tags and their scope.",
    ]
    title = f"Join {quoted(first)} and {quoted(second)}"
    return propose_correction(JOIN, content, [first, second], title, details, reason, uploads, actor)


def split_names(
    dataset: Dataset, other: Dataset, *, reason: str, uploads: Sequence[Upload] = (), actor: User
) -> Proposal:
    """Proposes to undo a wrong symlink. That always needs a second person, since `pii` passes through one."""
    first, second = sorted((dataset, other), key=lambda each: each.full_name)
    if not aliases.symlinks_of(first).filter(first=first, second=second).exists():
        raise BadInput(f"No symlink joins {label(first)} directly to {label(second)}.", field="other")
    content = {"dataset": first.full_name._asdict(), "other": second.full_name._asdict()}
    details = [
        f"The symlink between {label(first)} and {label(second)} is ignored, in later events too.",
        "They no longer share their writers or their tags, `pii` included, unless something else joins them.",
        "Whatever is in regulatory scope stays there.",
    ]
    title = f"Undo the symlink between {quoted(first)} and {quoted(second)}"
    return propose_correction(
        SPLIT, content, [first, second], title, details, reason, uploads, actor, needs_approval=True
    )


def add_tag(dataset: Dataset, key: TagKey, subject: str, *, reason: str = "", actor: User) -> Proposal | None:
    """Sets a tag at once, or returns the proposal for one that steers the traces of a dataset in scope."""
    actor.require(Ability.TAG_DATASETS)
    tag = validate_tag(dataset, key, subject)
    if identity(tag) in map(identity, metadata_of(dataset.pk).tags):
        raise WrongState("The dataset has this tag already.")
    if key in _SAFEGUARDS or not is_any_in_scope([dataset.key]):
        tag_dataset(dataset, key, subject, actor=actor)
        return None
    if not reason.strip():
        raise BadInput("The dataset is in regulatory scope, so a risk officer has to approve. Say why.", field="reason")
    details = [f"{label(dataset)} gets the tag {tag_in_words(tag)}.", _TRACED_AGAIN]
    content = {"dataset": dataset.full_name._asdict(), TAG: tag._asdict()}
    title = f"Tag {quoted(dataset)} with {tag_in_words(tag)}"
    return propose_correction(TAG, content, [dataset], title, details, reason, (), actor)


def remove_tag(dataset: Dataset, tag: Tag, *, reason: str, uploads: Sequence[Upload] = (), actor: User) -> Proposal:
    """Proposes to remove a tag that a person or an event set. For personal data it always needs a second person."""
    actor.require(Ability.TAG_DATASETS)
    if identity(tag) not in map(identity, removable_tags(dataset)):
        raise WrongState(f"{quoted(dataset)} has no tag {tag_in_words(tag)} to remove.")
    details = [f"{label(dataset)} loses the tag {tag_in_words(tag)}, even if events go on stating it.", _TRACED_AGAIN]
    if is_personal := tag.key == TagKey.PII:
        details.append("The values are then no longer masked.")
    if others := aliases.other_names(dataset):
        details.insert(1, f"So do its other names: {', '.join(map(label, others))}.")
    content = {
        "dataset": dataset.full_name._asdict(),
        "other_names": [other.full_name._asdict() for other in others],
        TAG: tag._asdict() | {"is_removal": True},
    }
    title = f"Remove the tag {tag_in_words(tag)} from {quoted(dataset)}"
    return propose_correction(
        TAG, content, [dataset], title, details, reason, uploads, actor, needs_approval=is_personal
    )


def mark_system_of_record(dataset: Dataset, *, reason: str, uploads: Sequence[Upload] = (), actor: User) -> Proposal:
    details = [f"Traces end at {label(dataset)}, and a line can be proven from its rows onward."]
    content, title = {"dataset": dataset.full_name._asdict()}, f"Mark {quoted(dataset)} as a system of record"
    return propose_correction(SYSTEM_OF_RECORD, content, [dataset], title, details, reason, uploads, actor)


def confirm_sources(
    sources: Sequence[Confirmation], *, reason: str, uploads: Sequence[Upload] = (), actor: User
) -> Proposal:
    """Proposes many systems of record at once, with keys and money columns. Tags that they have are left out."""
    if not sources:
        raise BadInput("Choose at least one source, key or money column.", field="sources")
    known, seen = metadata_of_each(each.dataset.pk for each in sources), set()
    listed, datasets, details = {}, [], []
    for source in sources:
        dataset = source.dataset
        if (group := dataset.group or dataset.key) in seen:
            raise BadInput(f"{quoted(dataset)} is listed twice.", field="sources")
        seen.add(group)
        if tags := _new_tags(source, known[dataset.pk]):
            listed[dataset.key] = dataset.full_name._asdict() | {"tags": [list(tag) for tag in tags]}
            datasets.append(dataset)
            details.append(_in_words(dataset, tags))
    if not listed:
        raise WrongState("Each of these sources is a system of record already, and has those tags.")
    title = f"Confirm {counted(len(datasets), 'source') if datasets[1:] else f'the source {quoted(datasets[0])}'}"
    details.insert(0, "Traces end at a system of record, and a line can be proven from its rows onward.")
    return propose_correction(SOURCES, {SOURCES: listed}, datasets, title, details, reason, uploads, actor)


def _new_tags(source: Confirmation, known: DatasetMetadata) -> list[tuple[str, str]]:
    name, current = quoted(source.dataset), {(tag.key, folded(tag.field)) for tag in known.tags}
    if missing := missing_columns(source.dataset, [*source.key, *source.amounts]):
        raise BadInput(f"{name} has no column {quoted(missing[0])}.", field="sources")
    if any(key == TagKey.EXPORT_OF for key, _ in current):
        raise BadInput(f"{name} is an export. Reconcile it with its original instead.", field="sources")
    key = {folded(column): column for column in source.key}
    if key.keys() == {column for tag, column in current if tag == TagKey.ROW_KEY}:
        key = {}
    if personal := [column for column in key if not current.isdisjoint([(TagKey.PII, ""), (TagKey.PII, column)])]:
        raise BadInput(f"{quoted(personal[0])} of {name} is personal data, so it cannot name rows.", field="sources")
    amounts = {folded(column): column for column in source.amounts if (TagKey.AMOUNT, folded(column)) not in current}
    return [
        *([] if (SYSTEM_OF_RECORD, "") in current else [(SYSTEM_OF_RECORD, "")]),
        *((TagKey.ROW_KEY.value, column) for column in key.values()),
        *((TagKey.AMOUNT.value, column) for column in amounts.values()),
    ]


def _in_words(dataset: Dataset, tags: Sequence[tuple[str, str]]) -> str:
    facts = []
    for key, fact in ((TagKey.ROW_KEY, "has the key {}"), (TagKey.AMOUNT, "holds money in {}")):
        if columns := [quoted(column) for tag, column in tags if tag == key]:
            facts.append(fact.format(" + ".join(columns) if key == TagKey.ROW_KEY else ", ".join(columns)))
    if (SYSTEM_OF_RECORD, "") in tags:
        facts.insert(0, "is a system of record")
    # The whole name, since those of one project often differ only at the end.
    return f"“{dataset.name}” in {quoted(dataset.namespace)} {'; '.join(facts)}."


def retire_job(job: Job, *, reason: str, uploads: Sequence[Upload] = (), actor: User) -> Proposal:
    details = [
        f"{label(job)} leaves today's lineage, and is never overdue.",
        "Traces keep its runs. A later run of it in scope is a finding.",
    ]
    content, title = {"job": job.full_name._asdict()}, f"Retire the job {quoted(job)}"
    return propose_correction(RETIRE, content, [job], title, details, reason, uploads, actor)


def document_manual_hop(
    dataset: Dataset,
    *,
    name: str,
    inputs: Sequence[ManualInput],
    done_at: datetime,
    snapshot: str = "",
    parameters: Mapping[str, str] | None = None,
    columns: Sequence[CopiedColumn] = (),
    reason: str,
    uploads: Sequence[Upload] = (),
    actor: User,
) -> Proposal:
    """Proposes a record of one execution of a step that was done by hand and wrote `dataset`."""
    _check_hop(inputs, done_at, snapshot, columns)
    parameters = masker().parameters(dict(parameters or {}))
    content = {
        "job": Name(MANUAL_NAMESPACE, name)._asdict(),
        "dataset": dataset.full_name._asdict(),
        "snapshot": snapshot,
        "inputs": [each.dataset._asdict() | {"snapshot": each.snapshot} for each in inputs],
        "columns": [each._asdict() | {"dataset": each.dataset._asdict()} for each in columns],
        "parameters": parameters,
        "done_at": done_at.isoformat(),
    }
    details = [
        f"{quoted(name)} was done by hand at {done_at:%Y-%m-%d %H:%M %Z}.",
        *(f"It read {label(each.dataset)}{_as_of(each.snapshot)}." for each in inputs),
        f"It wrote {label(dataset)}{_as_of(snapshot)}.",
        *(
            f"{quoted(each.target)} comes from {quoted(each.source)} of {quoted(each.dataset.name)}."
            for each in columns
        ),
        *(f"Its {key} is {quoted(value)}." for key, value in parameters.items()),
        "It cannot be run again, so a line that rests on it is at best `recorded`.",
    ]
    if any(each.name.lower().endswith(".xlsx") for each in uploads) or _is_workbook(snapshot):
        details.append("A workbook can be tested instead: a preparer uploads it under Reports, Workbooks.")
    title = f"Document the manual hop {quoted(name)}"
    return propose_correction(MANUAL_HOP, content, [dataset], title, details, reason, uploads, actor)


def _is_workbook(snapshot: str) -> bool:
    return Snapshot.objects.filter(name=snapshot, is_workbook=True).exists()


def _check_hop(
    inputs: Sequence[ManualInput], done_at: datetime, snapshot: str, columns: Sequence[CopiedColumn]
) -> None:
    if not inputs:
        raise BadInput("Name what it read.", field="inputs")
    if done_at > timezone.now():
        raise BadInput("That is in the future.", field="done_at")
    for field, each in [("snapshot", snapshot), *(("inputs", read.snapshot) for read in inputs)]:
        if each and not SNAPSHOT_NAME.fullmatch(each):
            raise BadInput(f"{quoted(each)} is not a snapshot's name: sha256: and 64 hex digits.", field=field)
    for column in columns:
        if column.dataset not in {read.dataset for read in inputs}:
            raise BadInput(f"{quoted(column.dataset.name)} is not among its inputs.", field="columns")


def label(named: Dataset | Job | Name) -> str:
    return f"{quoted(named.name)} in {quoted(named.namespace)}"


def _as_of(snapshot: str) -> str:
    return f", as {snapshot}" if snapshot else ""


@transaction.atomic
def propose_correction(
    kind: str,
    content: Mapping[str, Any],
    subjects: Sequence[Dataset | Job],
    title: str,
    details: Sequence[str],
    reason: str,
    uploads: Sequence[Upload],
    actor: User,
    *,
    needs_approval: bool = False,
) -> Proposal:
    """Stores a correction, and applies it at once unless it is in scope or `needs_approval`."""
    actor.require(Ability.CORRECT_LINEAGE)
    for subject in subjects:
        require_within(actor.namespaces, subject.full_name, "correct")
    lock_decisions()
    content = {"kind": kind, **content}
    effects.check(content)
    # Other corrections of tags list only what a dataset lacks. A tag that was removed can be given again.
    is_repeatable = kind in (SOURCES, TAG) or (
        kind == SYSTEM_OF_RECORD and (SYSTEM_OF_RECORD, "", "") in metadata_of(subjects[0].pk).removed
    )
    if not is_repeatable and (earlier := queries.same_correction_in_force(content)):
        raise WrongState(f"{earlier} has done this already.")
    about, noun = subjects[0].get_absolute_url(), subjects[0]._meta.model_name
    if kind == SOURCES and len(subjects) > 1:
        about, noun = reverse("datasets"), "datasets"
    proposal = propose(
        ProposalKind.CORRECTION,
        content,
        title=title,
        reason=reason,
        about=about,
        details=details,
        content={**content, "noun": noun, "also_about": subjects[-1].get_absolute_url()},
        uploads=uploads,
        state=State.VALIDATED if needs_approval or queries.is_in_scope(content) else State.DONE,
        actor=actor,
    )
    journal.record("mend_made", {"proposal": proposal.pk, "title": title}, actor=actor, about=subjects)
    if proposal.state == State.DONE:
        effects.apply_correction(proposal, actor)
    return proposal
