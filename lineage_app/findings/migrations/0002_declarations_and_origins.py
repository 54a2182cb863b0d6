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
        ("findings", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="finding",
            name="declaration",
            field=models.JSONField(help_text="What could be declared, if the cause is meant.", null=True),
        ),
        migrations.AlterField(
            model_name="finding",
            name="kind",
            field=models.CharField(
                choices=[
                    ("run_never_ended", "Run never ended"),
                    ("start_missing", "Start missing"),
                    ("conflicting_outcome", "Conflicting outcome"),
                    ("no_producer", "No producer"),
                    ("events_missing", "Events missing"),
                    ("run_overdue", "Run overdue"),
                    ("snapshot_missing", "Snapshot missing"),
                    ("snapshot_late", "Snapshot named late"),
                    ("snapshot_mismatch", "Snapshot damaged"),
                    ("replay_mismatch", "Replay mismatch"),
                    ("replay_stopped", "Replay stopped at a limit"),
                    ("nondeterministic", "Not deterministic"),
                    ("reconciliation_break", "Reconciliation break"),
                    ("unexplained_amount", "Unexplained amount"),
                    ("period_mismatch", "Period mismatch"),
                    ("counted_twice", "Counted twice"),
                    ("line_not_proven", "Not proven"),
                    ("footing_break", "Does not foot"),
                    ("unapproved_version", "Unapproved version"),
                    ("unexpected_source", "Unexpected source"),
                    ("reference_changed", "Mapping table changed"),
                    ("amendment_requested", "Amendment requested"),
                ],
                max_length=40,
            ),
        ),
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
