"""Has the stored events read again, for the folders and the versions of lake tables that they name."""

import uuid

from django.apps.registry import Apps
from django.db import migrations


def request_rereading(apps: Apps, schema_editor: object) -> None:
    refused_folders = {"pointer__endswith": "/", "reason__startswith": "It is not one file."}
    apps.get_model("snapshots", "Miss").objects.filter(**refused_folders).delete()
    if last := apps.get_model("ingest", "Intake").objects.order_by("pk").last():
        work = apps.get_model("work", "Work").objects
        work.filter(kind="ingest.reread").delete()  # one pass serves every migration that asks for it
        work.create(kind="ingest.reread", key=last.pk, request_id=uuid.uuid4())


class Migration(migrations.Migration):
    dependencies = [("ingest", "0002_read_events_again"), ("snapshots", "0001_initial"), ("work", "0002_stopped_work")]

    operations = [migrations.RunPython(request_rereading)]
