"""Puts datasets, jobs and runs in scope, and takes datasets and jobs out of it."""

import uuid
from collections.abc import Collection, Sequence

from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.hooks import flow
from lineage_app.graph import aliases
from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Dataset, Job, ManualTag
from lineage_app.graph.scope.models import Departure, Root, ScopedDataset, ScopedJob, ScopedRun
from lineage_app.journal import actions as journal
from tieout_engine.tags import TagKey

UPDATE_SCOPE = "scope.survey"


@transaction.atomic
def set_roots(address: str, lines: Sequence[tuple[str, str]]) -> None:
    """Puts a report's datasets in scope, with all upstream of them. A line is its dataset's key, and a description."""
    Root.objects.filter(address=address).delete()
    Root.objects.bulk_create(Root(dataset_key=key, address=address, description=text) for key, text in lines)
    request_scope_update({key for key, _ in lines})


def request_scope_update(subjects: Collection[str], *, is_retagged: bool = False) -> None:
    """Queues extending scope from these datasets or snapshots. With `is_retagged`, their runs are reviewed again."""
    if subjects:
        request_work(UPDATE_SCOPE, [uuid.uuid4()], detail={"subjects": sorted(subjects), "is_retagged": is_retagged})


@transaction.atomic
def add_runs_to_scope(run_ids: Collection[int]) -> None:
    """Puts the runs in scope and has them reviewed, whether they are new to it or not."""
    entering = [ScopedRun(run_id=pk) for pk in sorted(run_ids)]
    ScopedRun.objects.bulk_create(entering, ignore_conflicts=True, batch_size=1000)
    if run_ids:
        flow.runs_need_review(set(run_ids))


@transaction.atomic
def put_in_scope(subject: Dataset | Job, *, actor: User) -> None:
    actor.require(Ability.WIDEN_SCOPE)
    if isinstance(subject, Dataset):
        tag_dataset(subject, TagKey.SCOPE, "", actor=actor)
    elif ScopedJob.objects.get_or_create(job=subject, defaults={"tagged_by": actor.username})[1]:
        journal.record("scope_entered", {"job": subject.full_name._asdict()}, actor=actor, about=[subject])
        add_runs_to_scope(subject.runs.values_list("pk", flat=True))


@transaction.atomic
def remove_from_scope(subject: Dataset | Job, *, actor: User) -> None:
    """Carries out an approved removal from scope. It frees later runs; earlier ones keep their findings."""
    if isinstance(subject, Dataset):
        kind, keys = Departure.Kind.DATASET, aliases.with_other_names([subject.key])
        ScopedDataset.objects.filter(pk__in=keys).delete()
        for tag in ManualTag.objects.filter(dataset__key__in=keys, key=TagKey.SCOPE):
            journal.delete_with_history(tag, actor=actor)
    else:
        kind, keys = Departure.Kind.JOB, {subject.key}
        ScopedJob.objects.filter(job=subject).delete()
    for key in sorted(keys):
        Departure.objects.update_or_create(kind=kind, key=key, defaults={"left_at": timezone.now()})
    journal.record("scope_left", {kind.value: subject.full_name._asdict()}, actor=actor, about=[subject])
