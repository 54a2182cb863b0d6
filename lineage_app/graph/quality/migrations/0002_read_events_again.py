"""Has the stored events read again, for the results of tests in them."""

import uuid

from django.apps.registry import Apps
from django.db import migrations


def request_rereading(apps: Apps, schema_editor: object) -> None:
    if last := apps.get_model("ingest", "Intake").objects.order_by("pk").last():
        work = apps.get_model("work", "Work").objects
        work.filter(kind="ingest.reread").delete()  # one pass serves every migration that asks for it
        work.create(kind="ingest.reread", key=last.pk, request_id=uuid.uuid4())


class Migration(migrations.Migration):
    dependencies = [("quality", "0001_initial"), ("ingest", "0002_read_events_again"), ("work", "0002_stopped_work")]

    operations = [migrations.RunPython(request_rereading)]
