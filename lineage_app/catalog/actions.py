"""Sets owners and definitions by hand, and takes them back."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.limits import require_within
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.catalog.models import ManualNote
from lineage_app.catalog.queries import Subject, manual_notes
from lineage_app.core.web.secrets import masker
from lineage_app.core.work.hooks import flow
from lineage_app.formats.catalog import MAX_OWNER_LENGTH, Topic, owners_as_text
from lineage_app.formats.secrets.masker import Role
from lineage_app.graph import aliases
from lineage_app.graph.models import Column, Dataset
from lineage_app.journal import actions as journal
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput
from tieout_engine.sql.parser import folded
from tieout_engine.text import quoted


@transaction.atomic
def describe(
    subject: Subject,
    column: str = "",
    *,
    owners: Sequence[str] | None = None,
    definition: str | None = None,
    actor: User,
) -> None:
    """Sets the owners or the definition of a job, a dataset or a column. Empty takes one back, and None leaves it."""
    actor.require(Ability.EDIT_CATALOG)
    for each in _under_every_name(subject):
        require_within(actor.namespaces, each.full_name, "describe")
    # Locked so that the journal has two people's changes in the order in which they took effect.
    type(subject).objects.select_for_update(no_key=True).get(pk=subject.pk)
    if column and (owners or definition):
        _require_column(subject, column)
    if owners is not None:
        if too_long := [name for name in owners if len(name) > MAX_OWNER_LENGTH]:
            raise BadInput(f"{quoted(too_long[0])} has more than {MAX_OWNER_LENGTH} characters.", field="owners")
        if _set(subject, column, Topic.OWNERS, owners_as_text(owners), actor):
            flow.owners_changed()
    if definition is not None:
        _set(subject, column, Topic.DEFINITION, definition.replace("\r\n", "\n").strip(), actor)


def _under_every_name(subject: Subject) -> list[Subject]:
    return [subject, *(aliases.other_names(subject) if isinstance(subject, Dataset) else ())]


def _require_column(subject: Subject, column: str) -> None:
    ids = aliases.ids_of(subject) if isinstance(subject, Dataset) else []
    if folded(column) not in map(folded, Column.objects.filter(dataset__in=ids).values_list("name", flat=True)):
        raise BadInput(f"No event has named a column {quoted(column)} of {quoted(subject.name)}.", field="column")


def _set(subject: Subject, column: str, topic: Topic, text: str, actor: User) -> bool:
    """Replaces what people have set under any of the subject's names. Returns whether that changes anything."""
    text, kind = masker().text(text, Role.NOTE), subject._meta.model_name
    notes = manual_notes(subject).filter(topic=topic).order_by("set_at")
    held = [note for note in notes if folded(note.column) == folded(column)]
    if text == (before := held[-1].text if held else ""):
        return False
    ManualNote.objects.filter(pk__in=[note.pk for note in held]).delete()
    if text:
        key = digest_of(kind, subject.key, topic, folded(column))
        about = {"key": key, str(kind): subject, "topic": topic, "column": column}
        ManualNote.objects.create(**about, text=text, set_by=actor, set_at=timezone.now())
    facts = {str(kind): subject.full_name._asdict(), "column": column, topic.value: text, "before": before}
    journal.record(f"{topic}_{'set' if text else 'taken_back'}", facts, actor=actor, about=_under_every_name(subject))
    return True
