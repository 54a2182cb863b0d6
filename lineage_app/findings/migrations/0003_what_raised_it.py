from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def split_origins(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Fills the new fields from origins such as "replay:12" and "filing:3:lines". A sender has no id."""
    findings = apps.get_model("findings", "Finding").objects.using(schema_editor.connection.alias)
    for origin in set(findings.values_list("origin", flat=True)):
        check, _, rest = origin.partition(":")
        checked_id = None if check == "sender" else int(rest.partition(":")[0])
        findings.filter(origin=origin).update(raised_by=check, checked_id=checked_id)


class Migration(migrations.Migration):
    dependencies = [
        ("findings", "0002_proofs_and_declarations"),
    ]

    operations = [
        migrations.AddField(
            model_name="finding",
            name="raised_by",
            field=models.CharField(
                choices=[
                    ("gaps", "Gaps"),
                    ("replay", "Replay"),
                    ("approval", "Approval"),
                    ("filing", "Filing"),
                    ("cadence", "Cadence"),
                    ("reconciliation", "Reconciliation"),
                    ("reference", "Reference"),
                    ("sender", "Sender"),
                ],
                default="",
                max_length=20,
            ),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name="finding",
            name="checked_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(fields=["raised_by", "checked_id"], name="findings_by_check"),
        ),
        migrations.RunPython(split_origins, migrations.RunPython.noop),
    ]
