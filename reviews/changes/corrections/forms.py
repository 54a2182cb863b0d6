import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from django import forms
from django.core.exceptions import ValidationError

from lineage_app.core.web.forms import day_field, text_field, validate_day
from lineage_app.core.web.names import unique_suffixes
from lineage_app.core.web.serializer_forms import form_field
from lineage_app.graph.aliases import find_dataset, symlinks_of
from lineage_app.graph.models import Dataset
from lineage_app.graph.name_lookup import datasets_called
from reviews.changes.corrections.actions import Confirmation, CopiedColumn, ManualInput, label
from reviews.changes.corrections.serializers import ManualHopSerializer, RuleSerializer
from reviews.changes.corrections.sources import Source
from reviews.changes.corrections.tags import removable_tags, tag_in_words
from reviews.proposals.forms import ReasonForm
from tieout_engine.digests import digest_of
from tieout_engine.names import Name
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.sql.parser import folded
from tieout_engine.tags import TagKey
from tieout_engine.text import quoted

_HOW_TO_NAME = "A name, or namespace | name where several datasets have that name."


def _dataset(text: str) -> Dataset:
    namespace, _, name = (part.strip() for part in text.rpartition("|"))
    if namespace:
        found = list(filter(None, [find_dataset(Name(namespace, name))]))
    else:
        found = list(Dataset.objects.filter(name=name).order_by("namespace")[:3])
    if not found:
        # Only offered, since a correction outside scope takes effect with nobody's second look.
        near = " or ".join(quoted(f"{each.namespace} | {each.name}") for each in datasets_called(name))
        raise ValidationError(f"No event has named {quoted(text)}." + (f" Did you mean {near}?" if near else ""))
    if len(found) > 1:
        choices = " or ".join(quoted(f"{each.namespace} | {name}") for each in found)
        raise ValidationError(f"Several datasets have this name. Write {choices}.")
    return found[0]


def _lines(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.splitlines()))))


class JoinForm(ReasonForm):
    other = forms.CharField(label="Its other name", max_length=2000, help_text=_HOW_TO_NAME)
    field_order = ["other"]

    def clean_other(self) -> Dataset:
        return _dataset(self.cleaned_data["other"])


class RuleForm(forms.Form):
    sql = form_field(RuleSerializer, "sql", widget=forms.Textarea({"rows": 12, "class": "mono", "spellcheck": "false"}))
    dialect = form_field(RuleSerializer, "dialect")

    def clean_sql(self) -> str:
        return str(self.cleaned_data["sql"]).replace("\r\n", "\n")  # as a browser sends it


class SplitForm(ReasonForm):
    symlink = forms.TypedChoiceField(label="The wrong symlink", coerce=int, widget=forms.RadioSelect)
    field_order = ["symlink"]

    def __init__(self, dataset: Dataset, *arguments: Any) -> None:
        super().__init__(*arguments)
        symlinks = symlinks_of(dataset).select_related("first", "second")
        self._pairs = {each.pk: (each.first, each.second) for each in symlinks}
        _set_choices(self.fields["symlink"], {pk: " and ".join(map(label, pair)) for pk, pair in self._pairs.items()})

    def arguments(self) -> dict[str, Any]:
        typed = super().arguments()
        dataset, other = self._pairs[typed.pop("symlink")]
        return typed | {"dataset": dataset, "other": other}


class TagForm(forms.Form):
    key = forms.TypedChoiceField(
        label="Tag",
        choices=[("", "Choose one"), *(each for each in TagKey.choices() if each[0] != TagKey.SYSTEM_OF_RECORD)],
        coerce=TagKey,
    )
    subject = forms.CharField(label="Column, or the original's name", required=False, max_length=1000)
    reason = text_field(
        required=False, help_text="In regulatory scope, a tag that affects traces needs a risk officer."
    )


class TagRemovalForm(ReasonForm):
    tag = forms.ChoiceField(widget=forms.RadioSelect)
    field_order = ["tag"]

    def __init__(self, dataset: Dataset, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._tags = {digest_of(tag): tag for tag in removable_tags(dataset)}
        _set_choices(self.fields["tag"], {key: tag_in_words(tag) for key, tag in self._tags.items()})

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"tag": self._tags[self.cleaned_data["tag"]]}


def _set_choices(field: forms.Field, labels: Mapping[Any, str]) -> None:
    assert isinstance(field, forms.ChoiceField)
    field.choices, field.help_text = list(labels.items()), "" if labels else "The dataset has none."


class ManualHopForm(ReasonForm):
    name = form_field(ManualHopSerializer, "name", label="The step's name", help_text="Such as: Accruals from invoices")
    inputs = text_field(label="What it read", help_text=f"One dataset a line. {_HOW_TO_NAME} Its sha256:… can follow.")
    snapshot = form_field(ManualHopSerializer, "snapshot")
    done_at = forms.DateTimeField(
        label="Finished at (UTC)",
        widget=forms.DateTimeInput({"type": "datetime-local"}),
        validators=[validate_day],
        help_text="Without snapshots, runs are linked to it by this time.",
    )
    reporting_date = day_field(required=False, help_text="Needed where a line points at what it wrote.")
    entity = forms.CharField(required=False, max_length=200, help_text="If the pipeline's runs name one.")
    columns = text_field(required=False, help_text="Optional, for column lineage. One a line: total = entries.amount")
    reason = text_field(label="What was done, by whom, and why by hand")
    field_order = ["name", "inputs", "snapshot", "done_at", "reporting_date", "entity", "columns"]

    def clean_inputs(self) -> list[ManualInput]:
        parts = (line.partition("sha256:") for line in _lines(self.cleaned_data["inputs"]))
        named = ((_dataset(name.strip(" \t|,")), mark + digest.lower()) for name, mark, digest in parts)
        return [ManualInput(dataset.full_name, snapshot) for dataset, snapshot in named]

    def clean_snapshot(self) -> str:
        return str(self.cleaned_data["snapshot"]).lower()

    def clean_columns(self) -> list[CopiedColumn]:
        read = {each.dataset.name: each.dataset for each in self.cleaned_data.get("inputs", ())}
        copied = []
        for line in _lines(self.cleaned_data["columns"]) if read else ():
            target, _, origin = (part.strip() for part in line.partition("="))
            table, _, source = origin.rpartition(".")
            if not (target and source and table in read):
                raise ValidationError(f"Write {quoted(line)} as: column = dataset.column, with a dataset that it read.")
            copied.append(CopiedColumn(read[table], source, target))
        return copied

    def arguments(self) -> dict[str, Any]:
        typed = super().arguments()
        stated = {name: typed.pop(name) for name in (PERIOD, ENTITY)}
        return typed | {"parameters": {name: str(value) for name, value in stated.items() if value}}


class _KeyField(forms.JSONField):
    """A field for a list of columns. It accepts more than it offers, since the suggestions can change meanwhile."""

    def validate(self, value: Any) -> None:
        if value is not None and not (isinstance(value, list) and all(isinstance(each, str) for each in value)):
            raise ValidationError("Choose one of the keys.")


class _ColumnsField(forms.MultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def valid_value(self, value: str) -> bool:
        return bool(value)


class SourceRow(NamedTuple):
    source: Source
    name: str
    confirm: forms.BoundField
    key: forms.BoundField
    amounts: forms.BoundField


class SourcesForm(ReasonForm):
    """The form that confirms sources, with three fields for each. Only the confirmation starts out ticked."""

    def __init__(self, sources: Sequence[Source], *arguments: Any) -> None:
        super().__init__(*arguments)
        names = unique_suffixes(each.dataset.name for each in sources)
        in_order = sorted(sources, key=lambda each: (each.is_confirmed, bool(each.awaits)))
        self.rows = [self._add_row(source, names[source.dataset.name]) for source in in_order]
        self.offers_keys = any(each.suggestion.keys and not each.key for each in sources)
        self.offers_amounts = any(len(row.amounts) for row in self.rows)

    def _add_row(self, source: Source, name: str) -> SourceRow:
        keys = [
            ("null", "None"),
            *((json.dumps(key, ensure_ascii=False), " + ".join(key)) for key in source.suggestion.keys),
        ]
        tagged = set(map(folded, source.amounts))
        amounts = [(column, column) for column in source.suggestion.amounts if folded(column) not in tagged]
        fields = {
            "confirm": forms.BooleanField(required=False, initial=True),
            "key": _KeyField(required=False, widget=forms.Select({"aria-label": f"Key of {name}"}, keys)),
            "amounts": _ColumnsField(required=False, choices=amounts),
        }
        named = {f"{part}-{source.dataset.pk}": field for part, field in fields.items()}
        self.fields.update(named)
        return SourceRow(source, name, *(self[each] for each in named))

    def clean(self) -> None:
        self.cleaned_data["sources"] = chosen = []
        for source, name, *fields in self.rows:
            is_ticked, key, amounts = (self.cleaned_data.pop(field.name, None) for field in fields)
            if is_ticked or ((key or amounts) and (source.is_confirmed or source.awaits)):
                chosen.append(Confirmation(source.dataset, key or (), amounts or ()))
            elif key or amounts:
                self.add_error(None, f"Confirm {quoted(name)} too, or clear its key and money columns.")
