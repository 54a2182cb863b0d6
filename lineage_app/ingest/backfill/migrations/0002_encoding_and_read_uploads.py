import uuid

from django.apps.registry import Apps
from django.db import migrations, models


def request_removals(apps: Apps, schema_editor: object) -> None:
    """Requests the removal of the uploaded files that 1.0.0 kept after reading them."""
    work = apps.get_model("work", "Work")
    read = apps.get_model("backfill", "Backfill").objects.exclude(stored_as="").exclude(ended_at=None)
    work.objects.bulk_create(
        work(kind="backfill.remove_upload", key=pk, request_id=uuid.uuid4()) for pk in read.values_list("pk", flat=True)
    )


class Migration(migrations.Migration):
    dependencies = [("backfill", "0001_initial"), ("work", "0002_stopped_work")]

    operations = [
        migrations.AddField(
            model_name="backfill",
            name="encoding",
            field=models.CharField(blank=True, default="", help_text="Empty where it is detected.", max_length=40),
        ),
        migrations.RunPython(request_removals),
    ]
