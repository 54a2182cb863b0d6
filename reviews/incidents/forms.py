"""The forms that name what was wrong, starting from a dataset, a run or a version, and those that decide."""

from typing import Any, cast

from django import forms

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.forms import LinesField, password_field
from lineage_app.core.web.serializer_forms import form_field
from lineage_app.graph import aliases
from lineage_app.graph.models import Dataset, Run, RunInput, RunState, TransformVersion, run_parameter
from lineage_app.proofs.reconciliations.actions import upload_side
from reviews.changes.queries import candidates_of
from reviews.incidents import key_lists
from reviews.incidents.faults import BadRows, BadRun, BadVersion, Fault
from reviews.incidents.reach.sources import BadSource
from reviews.incidents.serializers import BadRowsSerializer, IncidentWithdrawalSerializer, NewIncidentSerializer
from reviews.proposals.models import State as ProposalState
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.text import shortened

MAX_CHOICES = 200
_NOT_YET = "None yet: list what it reached, without measuring"


def _described(name: str, parameters: dict[str, str]) -> str:
    return ", ".join([name, *(shortened(parameters[each]) for each in (ENTITY, PERIOD) if each in parameters)])


class IncidentForm(forms.Form):
    reason = form_field(NewIncidentSerializer, "reason")
    lede: str
    page = "proposals/form.html"

    def fault(self) -> Fault:
        raise NotImplementedError

    def offer(self, name: str, choices: dict[Any, str], unchosen: str) -> None:
        cast(forms.ChoiceField, self.fields[name]).choices = {"": unchosen} | choices


class BadRowsForm(IncidentForm):
    keys = forms.CharField(required=False, widget=forms.Textarea({"rows": 3}))
    file = forms.FileField(label="Or a file of keys", required=False, help_text="CSV or XLSX.")
    where = form_field(BadRowsSerializer, "where", label="Or a filter", widget=forms.TextInput)
    values = LinesField(
        label="What they should have had",
        widget=forms.Textarea({"rows": 2}),
        help_text="A column on each line, such as amount = 90000.00. Leave it empty if the rows should not be there.",
    )
    wrong = forms.ChoiceField(
        label="Wrong snapshot",
        required=False,
        help_text="A corrected snapshot needs this. In the others, a row is then wrong only if it has the same values.",
    )
    corrected = forms.ChoiceField(
        label="Corrected snapshot",
        required=False,
        help_text="The rows that differ from the wrong snapshot’s are the wrong ones.",
    )
    corrected_file = forms.FileField(
        label="Or upload it", required=False, help_text="The whole table with all its columns, as CSV or Parquet."
    )
    lede = "Name the rows that are wrong. Tieout then lists every filing and line that they reached, and by how much."
    page = "incidents/wrong_rows.html"

    def __init__(self, dataset: Dataset, actor: User, *data: Any) -> None:
        super().__init__(*data)
        self.dataset, self.actor, self.columns = dataset, actor, BadSource(BadRows(dataset.full_name)).key
        self.fields["keys"].help_text = f"The {', '.join(self.columns)} of each row, on a line of its own."
        reads = RunInput.objects.filter(dataset__in=aliases.ids_of(dataset), version__startswith="sha256:")
        latest = reads.order_by("-read_at").values_list("version", "run__parameters", "read_at")[: 10 * MAX_CHOICES]
        known = {
            name: _described(f"{name[7:17]}, read on {read_at:%Y-%m-%d}", stated) for name, stated, read_at in latest
        }
        self.offer("wrong", known, "Every snapshot")
        self.offer("corrected", known, "None")
        left_out = [] if actor.can(Ability.RECONCILE) else ["corrected_file"]
        left_out += [] if actor.can(Ability.READ_ROWS) else ["where", "values"]
        left_out += [] if actor.can(Ability.READ_ROWS) and self.columns else ["keys", "file"]
        for name in left_out:
            del self.fields[name]

    def naming_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in ("keys", "file", "where", "values")]

    def snapshot_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in ("corrected", "corrected_file")]

    def clean_values(self) -> dict[str, str | None]:
        values = {}
        for number, line in enumerate(self.cleaned_data["values"], start=1):
            column, sign, value = (part.strip() for part in line.partition("="))
            if not (column and sign) or column in values:
                raise forms.ValidationError(f"Write line {number} like amount = 90000.00, and name each column once.")
            values[column] = value or None
        return values

    def fault(self) -> BadRows:
        typed = self.cleaned_data
        keys = key_lists.keys_typed(typed["keys"], self.columns) if typed.get("keys") else []
        try:
            keys += key_lists.keys_in_file(typed["file"].read(), self.columns) if typed.get("file") else []
        except TooLarge as problem:
            raise BadInput(problem.message, field="file") from problem
        if file := typed.get("corrected_file"):
            typed["corrected"], _ = upload_side(file, encoding="", actor=self.actor)
        given = {name: typed[name] for name in ("where", "values", "wrong", "corrected") if name in typed}
        return BadRows(self.dataset.full_name, keys, **given)


class BadRunForm(IncidentForm):
    corrected_run_pk = forms.TypedChoiceField(
        label="The run that puts it right", coerce=int, empty_value=None, required=False
    )
    lede = "Tieout lists every filing and line that rests on this run, and measures each against the corrected run."

    def __init__(self, run: Run, *data: Any) -> None:
        super().__init__(*data)
        self.run = run
        later = run.job.runs.filter(state=RunState.COMPLETE, first_event_at__gte=run.first_event_at).exclude(pk=run.pk)
        same = {name: run_parameter(name) for name in (ENTITY, PERIOD) if name in run.parameters}
        alike = later.alias(**same).filter(**{name: run.parameters[name] for name in same})
        choices = {
            each.pk: _described(f"{shortened(each.run_id)}, of {each.first_event_at:%Y-%m-%d}", each.parameters)
            for each in alike.order_by("-first_event_at")[:MAX_CHOICES]
        }
        self.offer("corrected_run_pk", choices, _NOT_YET)

    def fault(self) -> BadRun:
        return BadRun(self.run.pk, self.cleaned_data["corrected_run_pk"])


class BadVersionForm(IncidentForm):
    change_pk = forms.TypedChoiceField(
        label="The change that puts it right", coerce=int, empty_value=None, required=False
    )
    lede = "Tieout lists every filing and line that this version made, and computes each again with the change."

    def __init__(self, version: TransformVersion, *data: Any) -> None:
        super().__init__(*data)
        self.version = version
        changes = candidates_of(version.job.key).exclude(fingerprint=version.fingerprint)
        standing = changes.filter(proposal__state__in=[ProposalState.VALIDATED, ProposalState.APPROVED])
        choices = {
            each.proposal_id: f"{each.proposal}: {shortened(each.proposal.title)}"
            for each in standing.order_by("-pk")[:MAX_CHOICES]
        }
        self.offer("change_pk", choices, _NOT_YET)

    def fault(self) -> BadVersion:
        return BadVersion(self.version.job_id, self.version.fingerprint, self.cleaned_data["change_pk"])


class WithdrawalForm(forms.Form):
    reason = form_field(IncidentWithdrawalSerializer, "reason")
    password = password_field()


class DecisionForm(WithdrawalForm):
    """The choice is the button that was pressed."""

    amend = forms.TypedChoiceField(choices={"yes": "", "no": ""}, coerce="yes".__eq__, widget=forms.HiddenInput)
    digest = forms.CharField(widget=forms.HiddenInput)
