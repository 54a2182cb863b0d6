"""Has the runs that had no approval checked again, which journals them. Release 1.0.0 kept that only in a table."""

import uuid

from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import Q

from lineage_app.core.batches import batches


def check_again(apps: StateApps, schema_editor: object) -> None:
    findings = apps.get_model("findings", "Finding").objects.filter(kind="unapproved_version").exclude(state="closed")
    lacked_one = Q(proposal_id=None) | Q(is_ratified=True) | Q(run__in=findings.values("run"))
    runs = apps.get_model("scope", "ScopedRun").objects.filter(lacked_one, run__state="COMPLETE")
    work = apps.get_model("work", "Work")
    for ids in batches(list(runs.values_list("pk", flat=True)), 1000):
        checks = [work(kind="changes.check_run", key=str(pk), request_id=uuid.uuid4()) for pk in ids]
        work.objects.bulk_create(checks, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial"), ("changes", "0002_exact_spelling"), ("findings", "0001_initial")]

    operations = [migrations.RunPython(check_again, migrations.RunPython.noop)]
