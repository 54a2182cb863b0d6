"""The gate, for every model of a compiled dbt project."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

from lineage_app.core.batches import batches, grouped
from lineage_app.formats import dbt_code
from lineage_app.formats.dbt import SETTINGS, Artifacts, Model
from lineage_app.formats.dbt_hooks import VARIABLE
from lineage_app.graph.aliases import keys_of_each, with_other_names
from lineage_app.graph.keys import subject_key
from lineage_app.graph.models import Job, Run, Writer
from lineage_app.graph.scope.models import Root, ScopedDataset, ScopedJob
from reviews.changes.gate import GateAnswer, ask_gate_for_each
from reviews.changes.logic import Logic, last_run_of_each, logic_from, prefetch_datasets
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
    answer: GateAnswer


class _Build(NamedTuple):
    """A model, one of the jobs that build it, and that job's last run."""

    model: Model
    job: Name
    run: Run | None


def ask_for_project(
    manifest: Node,
    *,
    label: str,
    job_namespace: str,
    variables: Mapping[str, str] | None,
    parameters: Mapping[str, str],
) -> Iterator[ModelAnswer]:
    """Yields the answer for each model, and then a refusal for each that has gone and is missed.

    Without `variables`, which the manifest lacks, each model's are those of its last run.
    """
    models = list(Artifacts(manifest).models())
    runs = _last_runs(models, job_namespace)
    if not runs:
        raise BadInput(
            "No model in this manifest has run. Compile it for production's target, and check the namespace."
        )
    latest = _latest_run(runs)
    written = latest.outputs.select_related("dataset").first()
    namespace = written.dataset.namespace if written else ""
    table_keys = _keys_of_tables(models, namespace)
    builds = _builds(models, runs, latest)
    last_runs = {build.job: build.run for build in builds if build.run}
    # A job that was retired lends its parameters to a new model of its name.
    last_runs |= last_run_of_each(build.job for build in builds if not build.run)
    labels = {build.job: _label(build, label) for build in builds if not build.model.sql.strip()}
    labelled = last_run_of_each(labels, labels)
    prefetch_datasets([*last_runs.values(), *labelled.values()])
    last_runs |= labelled
    forms = []
    for build in builds:
        before = (build.run or latest).parameters
        stated = {name: value for name, value in before.items() if variables is None or name in _NOT_VARIABLES}
        stated = {
            name: value for name, value in stated.items() if name not in SETTINGS and not name.startswith(VARIABLE)
        }
        # The manifest lacks the project's variables, so they are taken to be as they were.
        of_project = {VARIABLE + name for name in build.model.variables - {*stated, *(variables or ())}}
        stated |= {name: before[name] for name in of_project & before.keys()}
        stated |= {**(variables or {}), **parameters}
        forms.append(_reported_versions(build, label, namespace, stated, table_keys[build.model.table], last_runs))
    scoped = _feeding_a_line(models, table_keys) | {model.unique_id for model in models if model.is_tagged}
    entering = {each[0].job for build, each in zip(builds, forms, strict=True) if build.model.unique_id in scoped}
    answers = iter(ask_gate_for_each(list(chain(*forms)), entering_scope=entering))
    tagged_by_runs = set(ScopedJob.objects.filter(tagged_by="").values_list("job", flat=True))
    for (model, _, run), versions in zip(builds, forms, strict=True):
        asked = [(each, next(answers)) for each in versions]
        version, answer = max(asked, key=lambda each: (each[1].allowed, each[1].proposal or 0))
        if answer.in_scope and model.is_uncompiled:
            raise BadInput(f"The manifest has no compiled SQL for {quoted(model.name)}. Run `dbt compile` first.")
        if run and not model.is_tagged and run.job_id in tagged_by_runs:
            answer.reasons.append(LOST_TAG)
        yield ModelAnswer(model.name, version, answer)
    yield from _removed_models(models, manifest["metadata"]["project_name"].text(), latest.job.namespace, namespace)


def _removed_models(models: list[Model], project: str, job_namespace: str, namespace: str) -> Iterator[ModelAnswer]:
    """Yields the project's models that were deleted, disabled or moved, and leave a table in scope to go stale."""
    written = with_other_names(subject_key(Name(namespace, model.table)) for model in models)
    read = {subject_key(Name(namespace, table)) for model in models for table in model.inputs}
    tagged, seen = {model.name for model in models if model.is_tagged}, set()
    present = {model.unique_id.partition(".")[2] for model in models}
    jobs = Job.objects.filter(namespace=job_namespace, name__contains=f".{project}.", retired_at=None)
    writers = Writer.objects.filter(job__in=jobs, dataset__namespace=namespace).exclude(dataset__key__among=written)
    writers = writers.select_related("job", "dataset").order_by("job__name")
    runs = last_run_of_each(writer.job.full_name for writer in writers)
    prefetch_datasets(runs.values())
    names = keys_of_each(writer.dataset.key for writer in writers)
    every_key = {writer.dataset.key for writer in writers}.union(*names.values())
    roots = set(Root.objects.filter(dataset_key__among=every_key).values_list("dataset_key", flat=True))
    scoped = set(ScopedDataset.objects.filter(pk__among=every_key).values_list("pk", flat=True))
    scoped_jobs = set(ScopedJob.objects.filter(job__in=jobs).values_list("job", flat=True))
    for job, table in ((writer.job, writer.dataset) for writer in writers):
        name = job.name.removesuffix(".build.run").removesuffix(".snapshot").removesuffix(".build")
        name = name.rpartition(f".{project}.")[2]
        if table.key in seen or not (run := runs.get(job.full_name)):
            continue
        keys = names.get(table.key, {table.key})
        # One that has only moved is a new version, which is reviewed as such.
        is_missed = table.key in read or f"{project}.{name}" not in present
        if keys & roots or (is_missed and keys & scoped) or (name not in tagged and job.pk in scoped_jobs):
            seen.add(table.key)
            version = Logic.of_run(run)
            yield ModelAnswer(name, version, GateAnswer(version.fingerprint, [GONE.format(quoted(table.name))]))


def _last_runs(models: list[Model], job_namespace: str) -> dict[str, list[Run]]:
    """Returns the last run of each job of these models, by the job's name."""
    runs: list[Run] = []
    jobs = Job.objects.filter(retired_at=None, **({"namespace": job_namespace} if job_namespace else {}))
    for names in batches(name for model in models for name in model.job_names):
        runs += last_run_of_each(job.full_name for job in jobs.filter(name__in=names).order_by("pk")).values()
    return grouped(runs, lambda run: run.job.name)


def _builds(models: list[Model], runs: Mapping[str, list[Run]], latest: Run) -> list[_Build]:
    builds = []
    for model in models:
        known = [_Build(model, run.job.full_name, run) for name in model.job_names for run in runs.get(name, ())]
        # A new model will be named as the others are: by `dbt build`, or by `dbt run`.
        new = Name(latest.job.namespace, model.job_names[".build." not in latest.job.name])
        builds += known or [_Build(model, new, None)]
    return builds


def _latest_run(runs: Mapping[str, list[Run]]) -> Run:
    every = [run for some in runs.values() for run in some]
    if len(namespaces := Counter(run.job.namespace for run in every)) > 1:
        raise BadInput(f"Its models have run in {' and in '.join(sorted(namespaces)[:3])}. Give the namespace.")
    return max(every, key=lambda run: run.first_event_at)


def _keys_of_tables(models: list[Model], namespace: str) -> dict[str, set[str]]:
    """Returns every key that each model's table goes by."""
    keys = {model.table: subject_key(Name(namespace, model.table)) for model in models}
    names = keys_of_each(keys.values())
    return {table: names.get(key, {key}) for table, key in keys.items()}


def _feeding_a_line(models: list[Model], table_keys: Mapping[str, set[str]]) -> set[str]:
    """Returns the ids of the models upstream of a line, with those that only this version of the project puts there."""
    scoped = set(ScopedDataset.objects.filter(feeds_a_line=True).values_list("pk", flat=True))
    by_table, found = {model.table: model for model in models}, set()
    waiting = [each for each in models if table_keys[each.table] & scoped]
    while waiting:
        if (model := waiting.pop()).unique_id not in found:
            found.add(model.unique_id)
            waiting += [by_table[table] for table in model.inputs if table in by_table]
    return found


def _label(build: _Build, given: str) -> str:
    """Returns the version that the model's next run will declare."""
    follows_code = build.run and build.run.declared_version.startswith(dbt_code.PREFIX)
    return ((follows_code or build.model.states_rule) and build.model.code_version) or given


def _reported_versions(
    build: _Build,
    label: str,
    namespace: str,
    parameters: Mapping[str, str],
    table_keys: set[str],
    last_runs: Mapping[Name, Run],
) -> list[Logic]:
    """Returns the ways in which a run of this SQL is reported, the likeliest first."""
    model, job, run = build
    inputs, outputs = [Name(namespace, table) for table in model.inputs], [Name(namespace, model.table)]
    has_snapshots = bool(run and any(written.version for written in run.outputs.all()))
    forms = [(model.sql, inputs, model.settings)]
    if model.as_incremental and has_snapshots:
        forms.insert(0, (model.as_incremental, inputs + outputs, model.incremental_settings))
    of_job = partial(
        logic_from, job=job, label=_label(build, label), states_rule=model.states_rule, last_runs=last_runs
    )
    version = partial(of_job, dialect=model.dialect, outputs=outputs)
    logics = [version(sql=sql, inputs=read, parameters={**parameters, **settings}) for sql, read, settings in forms]
    # dbt's events alone list other inputs, and no variables. Nor do they show settings, so they vouch for none.
    if run and not run.parameters and not has_snapshots and not model.settings:
        as_sent = of_job(sql=model.sql)
        if table_keys.intersection(map(subject_key, as_sent.outputs)):
            logics.append(as_sent)
    return logics
