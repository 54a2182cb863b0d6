from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("findings", "0004_currency"),
    ]

    operations = [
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
                    ("edit_failed", "Edit failed"),
                    ("unapproved_version", "Unapproved version"),
                    ("unexpected_source", "Unexpected source"),
                    ("reference_changed", "Mapping table changed"),
                    ("amendment_requested", "Amendment requested"),
                    ("source_corrected", "Source corrected"),
                    ("quality_failed", "Test failed"),
                ],
                max_length=40,
            ),
        ),
    ]
