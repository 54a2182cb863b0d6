"""The gate, for every model of a compiled dbt project."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from lineage_app.common.batches import batches
from lineage_app.common.errors import BadInput
from lineage_app.common.text import quoted
from lineage_app.formats.dbt import Artifacts, Model
from lineage_app.formats.events import Name
from lineage_app.formats.nodes import Node
from lineage_app.graph.aliases import with_other_names
from lineage_app.graph.keys import subject_key
from lineage_app.graph.models import Job, Run
from lineage_app.scope.models import ScopedDataset, ScopedJob
from reviews.changes.gate import Answer, ask_gate
from reviews.changes.logic import Logic, last_run, logic_from

_NOT_VARIABLES = ("reporting_date", "entity", "time_zone")
LOST_TAG = "It has lost its regulatory_scope tag. Put that back, or have a risk officer approve its removal from scope."


@dataclass
class ModelAnswer:
    model: str
    version: Logic
    answer: Answer


def ask_for_project(
    manifest: Node,
    *,
    label: str,
    job_namespace: str,
    variables: Mapping[str, str] | None,
    parameters: Mapping[str, str],
) -> Iterator[ModelAnswer]:
    """Without `variables`, which the manifest lacks, each model's are those of its last run."""
    models = list(Artifacts(manifest).models())
    runs = _last_runs(models, job_namespace)
    if not runs:
        raise BadInput(
            "No model in this manifest has run. Compile it for production's target, and check the namespace."
        )
    usual = _usual_run(runs)
    written = usual.outputs.select_related("dataset").first()
    namespace = written.dataset.namespace if written else ""
    feeding = _feeding_a_line(models, namespace)
    for model in models:
        known: list[Run | None] = [run for name in model.job_names for run in runs.get(name, ())]
        # A new model will be named as the others are: by `dbt build`, or by `dbt run`.
        new = Name(usual.job.namespace, model.job_names[".build." not in usual.job.name])
        for run in known or [None]:
            job = run.job.full_name if run else new
            before = (run or usual).parameters
            stated = {name: value for name, value in before.items() if variables is None or name in _NOT_VARIABLES}
            forms = _forms(model, job, label, namespace, stated | dict(variables or {}) | dict(parameters), run)
            asked = [
                (each, ask_gate(each, is_in_scope=model.is_tagged or model.unique_id in feeding)) for each in forms
            ]
            version, answer = max(asked, key=lambda each: (each[1].allowed, each[1].proposal or 0))
            if answer.in_scope and model.is_uncompiled:
                raise BadInput(f"The manifest has no compiled SQL for {quoted(model.name)}. Run `dbt compile` first.")
            if run and not model.is_tagged and ScopedJob.objects.filter(job=run.job, tagged_by="").exists():
                answer.reasons.append(LOST_TAG)
            yield ModelAnswer(model.name, version, answer)


def _last_runs(models: list[Model], job_namespace: str) -> dict[str, list[Run]]:
    found: dict[str, list[Run]] = {}
    jobs = Job.objects.filter(retired_at=None, **({"namespace": job_namespace} if job_namespace else {}))
    for names in batches(name for model in models for name in model.job_names):
        for job in jobs.filter(name__in=names).order_by("pk"):
            if run := last_run(job.full_name):
                found.setdefault(job.name, []).append(run)
    return found


def _usual_run(runs: Mapping[str, list[Run]]) -> Run:
    every = [run for some in runs.values() for run in some]
    if len(namespaces := Counter(run.job.namespace for run in every)) > 1:
        raise BadInput(f"Its models have run in {' and in '.join(sorted(namespaces)[:3])}. Give the namespace.")
    return max(every, key=lambda run: run.first_event_at)


def _feeding_a_line(models: list[Model], namespace: str) -> set[str]:
    """With those that only this version of the project puts upstream of one."""
    scoped = set(ScopedDataset.objects.filter(feeds_a_line=True).values_list("pk", flat=True))
    by_table, found = {model.table: model for model in models}, set()
    waiting = [each for each in models if with_other_names([subject_key(Name(namespace, each.table))]) & scoped]
    while waiting:
        if (model := waiting.pop()).unique_id not in found:
            found.add(model.unique_id)
            waiting += [by_table[table] for table in model.inputs if table in by_table]
    return found


def _forms(
    model: Model, job: Name, label: str, namespace: str, parameters: Mapping[str, str], run: Run | None
) -> list[Logic]:
    """The ways in which a run of this SQL is reported, the likeliest first."""
    inputs, outputs = [Name(namespace, table) for table in model.inputs], [Name(namespace, model.table)]
    forms = [(model.sql, inputs)]
    if model.as_incremental and run and run.outputs.exclude(version="").exists():
        forms.insert(0, (model.as_incremental, inputs + outputs))
    version = partial(logic_from, job=job, label=label, dialect=model.dialect, outputs=outputs, parameters=parameters)
    logics = [version(sql=sql, inputs=read) for sql, read in forms]
    # dbt's events alone list other inputs, and no variables.
    return logics + ([logic_from(job=job, label=label, sql=model.sql)] if run and not run.parameters else [])
