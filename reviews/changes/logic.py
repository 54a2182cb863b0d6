"""A transform version as plain data, whether it has run or is only proposed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from typing import Self

from django.db.models import OuterRef, Prefetch, QuerySet, Subquery, TextField, prefetch_related_objects
from django.db.models.functions import Coalesce, Concat
from msgspec import Struct, convert, structs, to_builtins

from lineage_app.accounts.roles import Ability
from lineage_app.core.web.secrets import masker
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Job, Run, RunInput, RunOutput, RunState
from lineage_app.snapshots.workbooks import WorkbookUse, read_logic
from tieout_engine.errors import BadInput, Refused
from tieout_engine.names import Name
from tieout_engine.sql import fingerprint
from tieout_engine.sql.fingerprint import PERIOD
from tieout_engine.text import quoted
from tieout_engine.traces import Workbook

UNKNOWN_JOB = "No event has named this job. Check its namespace and its spelling, and name its outputs."
UNKNOWN_LOGIC = (
    "It runs no SQL and declares no version, so no approval can cover it. Have the job send its SQL, or its version "
    "in the sourceCodeLocation facet, as Tieout's client does."
)
_DAY = timedelta(days=1)


def _quarter_start(day: date) -> date:
    return date(day.year, day.month - (day.month - 1) % 3, 1)


RELATIVE_DATES: dict[str, Callable[[date], date]] = {
    "period_end": lambda end: end,
    "next_day": lambda end: end + _DAY,
    "month_start": lambda end: end.replace(day=1),
    "quarter_start": _quarter_start,
    "year_start": lambda end: end.replace(month=1, day=1),
    "prior_month_end": lambda end: end.replace(day=1) - _DAY,
    "prior_quarter_end": lambda end: _quarter_start(end) - _DAY,
    "prior_year_end": lambda end: end.replace(month=1, day=1) - _DAY,
}


class Logic(Struct, frozen=True):
    """One version of a job: its SQL, workbook or declared version, what it reads and writes, and its parameters."""

    job: Name
    label: str
    sql: str
    dialect: str
    inputs: list[Name]
    outputs: list[Name]
    parameters: dict[str, str]
    stated_lineage: str = ""
    # Dates in its SQL or parameters that move with the period.
    relative_dates: list[str] = []
    # Its SQL does not run, and says what the code under its label is meant to do.
    states_rule: bool = False
    # The digest of the logic in what it writes as workbooks and, if it writes one and nothing else, a file with that.
    workbook_digest: str = ""
    workbook: Workbook | None = None

    @classmethod
    def of_run(cls, run: Run) -> Self:
        prefetch_datasets([run])
        inputs, outputs = (sorted(port.dataset.full_name for port in side.all()) for side in (run.inputs, run.outputs))
        sql, dialect = (run.script.sql, run.script.dialect) if run.script else ("", "")
        stated = run.version.stated_lineage
        logic = cls(run.job.full_name, run.declared_version, sql, dialect, inputs, outputs, run.parameters, stated)
        if digest := run.version.workbook:
            [first, *others] = run.outputs.all()
            workbook = None if others else Workbook(first.snapshot, logic.period or "")
            logic = structs.replace(logic, workbook_digest=digest, workbook=workbook)
        return structs.replace(logic, states_rule=run.version.states_rule)

    @property
    def period(self) -> str | None:
        return self.parameters.get(PERIOD)

    @property
    def is_known(self) -> bool:
        """Whether it has SQL, a workbook or a label. Without any, edited code would have the same fingerprint."""
        return (self.can_run and not self.states_rule) or bool(self.label.strip())

    @property
    def can_run(self) -> bool:
        """Whether Tieout can work out what it gives on other data."""
        return bool(self.sql or self.workbook)

    @property
    def to_propose(self) -> Ability:
        return Ability.PROPOSE_WORKBOOKS if self.workbook else Ability.PROPOSE_CHANGES

    @property
    def fingerprint(self) -> str:
        script = (self.sql, self.dialect) if self.sql else None
        code = {"declared_version": self.label, "stated_lineage": self.stated_lineage, "workbook": self.workbook_digest}
        return fingerprint.fingerprint(
            script, self.inputs, self.outputs, self.parameters, states_rule=self.states_rule, **code
        )

    @property
    def masked(self) -> Self:
        """The same logic without its secrets, as a run that arrives now reports it."""
        logic = convert(masker().record(to_builtins(self)), type(self))
        return structs.replace(logic, inputs=sorted(logic.inputs), outputs=sorted(logic.outputs))

    def with_workbook(self, snapshot: str) -> Self:
        """Returns the version that a stored workbook is, with these datasets and parameters. Raises BadInput."""
        if self.sql or len(self.outputs) != 1:
            raise BadInput("A version that is a workbook has no SQL, and one output.", field="workbook")
        try:
            digest = read_logic(WorkbookUse.of(snapshot, self.inputs, self.masked.parameters))
        except Refused as refusal:
            raise BadInput(refusal.message, field="workbook") from refusal
        return structs.replace(self, workbook_digest=digest, workbook=Workbook(snapshot, self.period or ""))

    def for_period(self, period: str | None) -> Self:
        """Returns the same logic, as it would be written for another period."""
        if not period or period == self.period:
            return self
        old, new = self.dates_for(self.period), self.dates_for(period)
        moved = {old[name]: new[name] for name in old.keys() & new.keys()}
        parameters = {name: moved.get(value, value) for name, value in self.parameters.items()} | {PERIOD: period}
        literals = moved | ({self.period: period} if self.period else {})
        sql = fingerprint.with_strings_replaced(self.sql, self.dialect, literals)
        return structs.replace(self, sql=sql, parameters=parameters)

    def dates_for(self, period: str | None) -> dict[str, str]:
        try:
            end = date.fromisoformat((period or "")[:10])
            return {name: str(RELATIVE_DATES[name](end)) for name in self.relative_dates}
        except (ValueError, OverflowError):
            return {}


def has_known_logic(run: Run) -> bool:
    """Returns the run's `Logic.is_known`, without reading its datasets."""
    runs_sql = run.script_id and not run.version.states_rule
    return bool(runs_sql or run.declared_version.strip() or (run.version.workbook and run.outputs.count() == 1))


def last_run(job: Name, **wanted: str) -> Run | None:
    """Returns the job's last run that succeeded, or else its last. One under way may not have named its datasets."""
    runs = _latest_first(job__key=name_key(job), **wanted).select_related("job", "version", "script")
    return runs.filter(state=RunState.COMPLETE).first() or runs.first()


def last_run_of_each(jobs: Iterable[Name], labels: Mapping[Name, str] | None = None) -> dict[Name, Run]:
    """Returns `last_run` for many jobs, or each one's last under its label, in one query that takes longer to build."""
    keys = {job: name_key(job) for job in jobs}
    runs = _latest_first(job=OuterRef("pk")).values("pk")
    if labels:
        runs = runs.alias(labelled=Concat("job__key", "declared_version", output_field=TextField()))
        runs = runs.filter(labelled__in=[keys[job] + label for job, label in labels.items()])
    last = Coalesce(Subquery(runs.filter(state=RunState.COMPLETE)[:1]), Subquery(runs[:1]))
    found = Run.objects.filter(pk__in=Job.objects.filter(key__among=keys.values()).values(last=last))
    by_key = {run.job.key: run for run in found.select_related("job", "version", "script")}
    return {job: by_key[key] for job, key in keys.items() if key in by_key}


def _latest_first(**conditions: object) -> QuerySet[Run]:
    return Run.objects.filter(**conditions).order_by("-first_event_at", "-key")


def prefetch_datasets(runs: Iterable[Run]) -> None:
    """Reads the runs' inputs and outputs with their datasets, unless that has been done."""
    inputs, outputs = (model.objects.select_related("dataset").order_by("pk") for model in (RunInput, RunOutput))
    prefetch_related_objects(list(runs), Prefetch("inputs", inputs), Prefetch("outputs", outputs))


def logic_from(
    *,
    job: Name,
    label: str,
    sql: str = "",
    workbook: str = "",
    dialect: str | None = None,
    inputs: Sequence[Name] | None = None,
    outputs: Sequence[Name] | None = None,
    parameters: Mapping[str, str] | None = None,
    relative_dates: Sequence[str] = (),
    states_rule: bool | None = None,
    last_runs: Mapping[Name, Run] | None = None,
) -> Logic:
    """Returns a version of a job, with what is not given as in its last run, or for code its last under this label.

    A caller that asks about many jobs passes `last_runs`, from `last_run_of_each`, with that choice made.
    """
    sql = sql if sql.strip() else ""
    run = last_run(job) if last_runs is None else last_runs.get(job)
    if last_runs is None and run and not sql and run.declared_version != label:
        run = last_run(job, declared_version=label) or run
    last = Logic.of_run(run) if run else Logic(job, label, "", "", [], [], {})
    fixed = fingerprint.fixed_parameters(last.parameters)
    free = {name: value for name, value in last.parameters.items() if name not in fixed}
    logic = Logic(
        job=job,
        label=label,
        sql=sql,
        dialect=(last.dialect if dialect is None else dialect) if sql else "",
        inputs=last.inputs if inputs is None else sorted(set(inputs)),
        outputs=last.outputs if outputs is None else sorted(set(outputs)),
        parameters=last.parameters if parameters is None else free | dict(parameters),
        stated_lineage="" if sql else last.stated_lineage,
        states_rule=bool(sql) and (last.states_rule if states_rule is None else states_rule),
        relative_dates=sorted(set(relative_dates)),
        workbook_digest="" if sql or last.workbook else last.workbook_digest,
    )
    logic = logic.with_workbook(workbook) if workbook else logic
    if not logic.is_known:
        raise BadInput(
            "Give the version that its runs will declare, its SQL or its workbook.", field="transform_version"
        )
    _check_dates(logic)
    return logic.masked


def _check_dates(logic: Logic) -> None:
    dates = logic.dates_for(logic.period)
    if logic.relative_dates and not dates:
        raise BadInput(f"They need a {PERIOD} parameter that is a date.", field="relative_dates")
    if len(set(dates.values())) < len(dates):
        message = f"For {quoted(logic.period)} two of them are the same day. Propose it as written for another period."
        raise BadInput(message, field="relative_dates")
