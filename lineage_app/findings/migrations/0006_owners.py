from django.apps.registry import Apps
from django.db import migrations, models

from lineage_app.core.batches import batches


def mark_assigned(apps: Apps, schema_editor: object) -> None:
    """Reads the journal, since a risk officer can also have assigned a finding to nobody."""
    subjects = apps.get_model("journal", "Subject").objects.filter(entry__kind="finding_assigned")
    for records in batches(list(subjects.values_list("record", flat=True)), 500):
        ids = [record.removeprefix("finding:") for record in records]
        apps.get_model("findings", "Finding").objects.filter(pk__in=ids).update(is_assigned=True)


class Migration(migrations.Migration):
    dependencies = [
        ("findings", "0005_corrections_and_tests"),
        ("journal", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="finding",
            name="is_assigned",
            field=models.BooleanField(
                default=False, help_text="A person chose its owner, so Tieout leaves that alone."
            ),
        ),
        migrations.AddField(
            model_name="finding",
            name="stated_owner",
            field=models.TextField(blank=True, default="", help_text="Of what it is about, as the catalog has it."),
        ),
        migrations.RunPython(mark_assigned, migrations.RunPython.noop),
    ]
