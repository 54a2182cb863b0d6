"""The gate, for every model of a compiled dbt project."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from lineage_app.core.batches import batches
from lineage_app.formats import dbt_code
from lineage_app.formats.dbt import SETTINGS, Artifacts, Model
from lineage_app.graph.aliases import with_other_names
from lineage_app.graph.keys import subject_key
from lineage_app.graph.models import Job, Run, Writer
from lineage_app.graph.scope.models import Root, ScopedDataset, ScopedJob
from reviews.changes.gate import Answer, ask_gate
from reviews.changes.logic import Logic, last_run, logic_from
from tieout_engine.errors import BadInput
from tieout_engine.formats.nodes import Node
from tieout_engine.names import Name
from tieout_engine.text import quoted

_NOT_VARIABLES = ("reporting_date", "entity", "time_zone", "session_time_zone")
LOST_TAG = "It has lost its regulatory_scope tag. Put that back, or have a risk officer approve its removal from scope."
GONE = "It writes {}, which is in regulatory scope, and no model here does. Put it back, or have its job retired."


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
            stated = {name: value for name, value in stated.items() if name not in SETTINGS}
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
    yield from _gone(models, manifest["metadata"]["project_name"].text(), usual.job.namespace, namespace)


def _gone(models: list[Model], project: str, job_namespace: str, namespace: str) -> Iterator[ModelAnswer]:
    """The project's models that were deleted, disabled or moved, and leave a table in scope to go stale."""
    written = with_other_names(subject_key(Name(namespace, model.table)) for model in models)
    read = {subject_key(Name(namespace, table)) for model in models for table in model.inputs}
    tagged, seen = {model.name for model in models if model.is_tagged}, set()
    present = {model.unique_id.partition(".")[2] for model in models}
    writers = Writer.objects.filter(
        job__namespace=job_namespace, job__name__contains=f".{project}.", job__retired_at=None
    ).filter(dataset__namespace=namespace)
    for writer in writers.select_related("job", "dataset").order_by("job__name"):
        job, table = writer.job, writer.dataset
        name = (
            job.name.removesuffix(".build.run")
            .removesuffix(".snapshot")
            .removesuffix(".build")
            .rpartition(f".{project}.")[2]
        )
        if table.key in written or table.key in seen or not (run := last_run(job.full_name)):
            continue
        keys = with_other_names([table.key])
        # One that has only moved is a new version, which is reviewed as such.
        is_missed = table.key in read or f"{project}.{name}" not in present
        if (
            Root.objects.filter(dataset_key__in=keys).exists()
            or (is_missed and ScopedDataset.objects.filter(pk__in=keys).exists())
            or (name not in tagged and ScopedJob.objects.filter(job=job).exists())
        ):
            seen.add(table.key)
            version = Logic.of_run(run)
            yield ModelAnswer(name, version, Answer(version.fingerprint, [GONE.format(quoted(table.name))]))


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
    has_snapshots = bool(run and run.outputs.exclude(version="").exists())
    if model.code_version and run and run.declared_version.startswith(dbt_code.PREFIX):
        label = model.code_version
    forms = [(model.sql, inputs, model.settings)]
    if model.as_incremental and has_snapshots:
        forms.insert(0, (model.as_incremental, inputs + outputs, model.incremental_settings))
    version = partial(logic_from, job=job, label=label, dialect=model.dialect, outputs=outputs)
    logics = [version(sql=sql, inputs=read, parameters={**parameters, **settings}) for sql, read, settings in forms]
    # dbt's events alone list other inputs, and no variables. Nor do they show settings, so they vouch for none.
    if run and not run.parameters and not has_snapshots and not model.settings:
        as_sent = logic_from(job=job, label=label, sql=model.sql)
        if subject_key(outputs[0]) in with_other_names(map(subject_key, as_sent.outputs)):
            logics.append(as_sent)
    return logics
