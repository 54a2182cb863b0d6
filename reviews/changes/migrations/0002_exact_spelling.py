"""Works out the stored fingerprints again from their SQL, so that each approval covers what it was given for."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps
from django.db.models.fields.json import KT
from django.utils import timezone

from lineage_app.core.batches import batches
from reviews.changes.logic import Logic
from tieout_engine.digests import digest_of
from tieout_engine.sql.fingerprint import fingerprint


def update_candidates(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """What was decided on stays as it is, in each proposal. Only the copy that approvals are found by changes."""
    candidates, now = apps.get_model("changes", "Candidate").objects, timezone.now()
    updates: dict[int, dict[str, object]] = {}
    for candidate in candidates.defer("provenance_json").iterator(200):
        logic = msgspec.convert(candidate.logic_json, Logic)
        if logic.fingerprint != candidate.fingerprint:
            updates[candidate.pk] = {"fingerprint": logic.fingerprint}
        elif candidate.is_frozen and not logic.is_known:
            updates[candidate.pk] = {"covers_unknown_logic_until": now}
    if updates:  # the triggers are installed again after the migrations
        is_sqlite = schema_editor.connection.vendor == "sqlite"
        trigger = "changes_candidate_no_update" if is_sqlite else "changes_candidate_is_frozen ON changes_candidate"
        with schema_editor.connection.cursor() as cursor:
            cursor.execute(f"DROP TRIGGER IF EXISTS {trigger}")
    for pk, values in updates.items():
        candidates.filter(pk=pk).update(**values)
        _check_again(apps, run__job__key=candidates.get(pk=pk).job_key)


def update_runs(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    runs, alike = apps.get_model("graph", "Run").objects, defaultdict(list)
    listed = runs.exclude(script=None).values_list("pk", "version", "script", KT("parameters__reporting_date"))
    for pk, *logic in listed.iterator():
        alike[tuple(logic)].append(pk)
    for ids in alike.values():
        run = runs.select_related("job", "version", "script").get(pk=ids[0])
        inputs, outputs = (
            side.values_list("dataset__namespace", "dataset__name") for side in (run.inputs, run.outputs)
        )
        new = fingerprint((run.script.sql, run.script.dialect), inputs, outputs, run.parameters)
        if new != run.version.fingerprint:
            version, _ = apps.get_model("graph", "TransformVersion").objects.get_or_create(
                key=digest_of((run.job.namespace, run.job.name), new),
                defaults={"job": run.job, "fingerprint": new, "parameters": run.version.parameters},
            )
            for some in batches(ids):
                _move(apps, some, version)


def _move(apps: StateApps, run_ids: Sequence[int], version: Any) -> None:
    """Workers then derive the runs' column edges for the version, and check their approvals again."""
    apps.get_model("graph", "Run").objects.filter(pk__in=run_ids).update(version=version)
    apps.get_model("ingest", "Intake").objects.filter(run__in=run_ids, entry__expired=None).update(state="pending")
    apps.get_model("scope", "ScopedRun").objects.filter(pk__in=run_ids).update(fingerprint=version.fingerprint)
    _check_again(apps, pk__in=run_ids)


def _check_again(apps: StateApps, **wanted: object) -> None:
    scoped, work = apps.get_model("scope", "ScopedRun").objects.filter(**wanted), apps.get_model("work", "Work")
    checks = [work(kind="changes.check_run", key=str(each.pk), request_id=uuid.uuid4()) for each in scoped]
    work.objects.bulk_create(checks, batch_size=1000, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [
        ("changes", "0001_initial"),
        ("ingest", "0001_initial"),
        ("scope", "0001_initial"),
        ("work", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="candidate",
            name="covers_unknown_logic_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.RunPython(update_candidates, migrations.RunPython.noop),
        migrations.RunPython(update_runs, migrations.RunPython.noop),
    ]
