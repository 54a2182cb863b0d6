import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import lineage_app.core.database.fields
import lineage_app.findings.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("graph", "0001_initial"),
        ("journal", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Finding",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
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
                ("origin", models.CharField(db_index=True, max_length=100)),
                ("key", models.CharField(max_length=64)),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("waived", "Waived"), ("closed", "Closed")],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("snapshot", models.CharField(blank=True, db_index=True, max_length=71)),
                ("subject", models.TextField()),
                ("message", models.TextField()),
                ("address", models.TextField()),
                (
                    "amount",
                    lineage_app.core.database.fields.MoneyField(
                        help_text="The dollars at stake, where that is known.", null=True
                    ),
                ),
                ("due_on", models.DateField(default=lineage_app.findings.models.default_due_date)),
                ("blocks_while_open", models.BooleanField(default=True)),
                ("opened_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("closed_at", models.DateTimeField(null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="findings", to="graph.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField()),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="journal.entry"
                    ),
                ),
                (
                    "made_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "finding",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="comments", to="findings.finding"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(fields=["state", "id"], name="findings_by_state"),
        ),
        migrations.AddConstraint(
            model_name="finding",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "closed"), _negated=True), fields=("key",), name="a_cause_is_open_once"
            ),
        ),
    ]
