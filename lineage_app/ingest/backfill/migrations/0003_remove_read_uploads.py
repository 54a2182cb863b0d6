"""Requests the removal of the uploaded files that 1.0.0 kept after reading them."""

import uuid

from django.apps.registry import Apps
from django.db import migrations


def request_removals(apps: Apps, schema_editor: object) -> None:
    work = apps.get_model("work", "Work")
    read = apps.get_model("backfill", "Backfill").objects.exclude(stored_as="").exclude(ended_at=None)
    work.objects.bulk_create(
        work(kind="backfill.remove_upload", key=pk, request_id=uuid.uuid4()) for pk in read.values_list("pk", flat=True)
    )


class Migration(migrations.Migration):
    dependencies = [("backfill", "0002_encoding"), ("work", "0003_deaths")]

    operations = [migrations.RunPython(request_removals)]
