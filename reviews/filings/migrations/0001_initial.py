import django.db.models.deletion
import django.utils.timezone
import simple_history.models
from django.conf import settings
from django.db import migrations, models

import lineage_app.core.database.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("graph", "0001_initial"),
        ("journal", "0001_initial"),
        ("proposals", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="FiledLine",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("code", models.CharField(max_length=100)),
                ("pinned_definition", models.JSONField()),
                ("filed", lineage_app.core.database.fields.MoneyField()),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Filing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("title", models.CharField(max_length=200)),
                ("entity", models.CharField(max_length=200)),
                ("period", models.DateField()),
                ("rounding", lineage_app.core.database.fields.MoneyField()),
                ("named_runs", models.JSONField()),
                ("blank_codes", models.JSONField()),
                ("footing", models.JSONField()),
                ("reason", models.TextField(blank=True, help_text="For the amendment.")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "amends",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="amendments",
                        to="filings.filing",
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="journal.entry"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Report",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.SlugField(max_length=100, unique=True)),
                ("title", models.CharField(max_length=200)),
                ("definition", models.JSONField()),
                ("footing", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="LaterProof",
            fields=[
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("broken", "Broken"),
                            ("pending", "Pending"),
                            ("recorded", "Recorded"),
                            ("proven", "Proven"),
                        ],
                        default="pending",
                        max_length=8,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("computed", lineage_app.core.database.fields.MoneyField(null=True)),
                ("pinned_run_id", models.TextField(blank=True)),
                ("evidence_digest", models.CharField(blank=True, max_length=64)),
                ("trace_json", models.TextField(default="{}")),
                ("cell_json", models.TextField(blank=True)),
                ("tested_at", models.DateTimeField(null=True)),
                ("adjustments", models.JSONField(default=list, help_text="Those approved.")),
                (
                    "line",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="later_proof",
                        serialize=False,
                        to="filings.filedline",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="LineProof",
            fields=[
                ("is_frozen", models.BooleanField(default=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("broken", "Broken"),
                            ("pending", "Pending"),
                            ("recorded", "Recorded"),
                            ("proven", "Proven"),
                        ],
                        default="pending",
                        max_length=8,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("computed", lineage_app.core.database.fields.MoneyField(null=True)),
                ("pinned_run_id", models.TextField(blank=True)),
                ("evidence_digest", models.CharField(blank=True, max_length=64)),
                ("trace_json", models.TextField(default="{}")),
                ("cell_json", models.TextField(blank=True)),
                ("tested_at", models.DateTimeField(null=True)),
                ("adjustments", models.JSONField(default=list, help_text="Those approved.")),
                (
                    "line",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="proof",
                        serialize=False,
                        to="filings.filedline",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Adjustment",
            fields=[
                (
                    "proposal",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="adjustment",
                        serialize=False,
                        to="proposals.proposal",
                    ),
                ),
                ("amount", lineage_app.core.database.fields.MoneyField()),
                (
                    "line",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="adjustments", to="filings.filedline"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Freeze",
            fields=[
                (
                    "filing",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="freeze",
                        serialize=False,
                        to="filings.filing",
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="filedline",
            name="filing",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="lines", to="filings.filing"
            ),
        ),
        migrations.CreateModel(
            name="Discard",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("reason", models.TextField()),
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
                    "filing",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="discard", to="filings.filing"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="FilingRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "filing",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="filing_runs",
                        to="filings.filing",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="filing_runs", to="graph.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="HistoricalReport",
            fields=[
                ("id", models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("slug", models.SlugField(max_length=100)),
                ("title", models.CharField(max_length=200)),
                ("definition", models.JSONField()),
                ("footing", models.JSONField(default=list)),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1),
                ),
                (
                    "history_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "historical report",
                "verbose_name_plural": "historical reports",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.AddField(
            model_name="filing",
            name="report",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="filings", to="filings.report"
            ),
        ),
        migrations.CreateModel(
            name="TracedFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=71)),
                (
                    "filing",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="traced_files", to="filings.filing"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TracedRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "filing",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="traced_runs",
                        to="filings.filing",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="graph.run"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Watch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("subject", models.CharField(max_length=71)),
                (
                    "filing",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="watches", to="filings.filing"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "watches",
            },
        ),
        migrations.CreateModel(
            name="Progress",
            fields=[
                (
                    "filing",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="progress",
                        serialize=False,
                        to="filings.filing",
                    ),
                ),
                ("done", models.PositiveIntegerField(default=0)),
                ("total", models.PositiveIntegerField(default=1)),
                (
                    "signed_as",
                    models.CharField(blank=True, help_text="The meaning of its last signature.", max_length=10),
                ),
                (
                    "expired_at",
                    models.DateTimeField(help_text="Of its evidence. Its figures and statuses stay.", null=True),
                ),
                (
                    "expired_under",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="proposals.proposal",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "progress",
            },
        ),
        migrations.AddConstraint(
            model_name="filedline",
            constraint=models.UniqueConstraint(fields=("filing", "code"), name="a_line_is_filed_once"),
        ),
        migrations.AddConstraint(
            model_name="filingrun",
            constraint=models.UniqueConstraint(fields=("filing", "run"), name="a_run_is_on_a_filing_once"),
        ),
        migrations.AddConstraint(
            model_name="tracedfile",
            constraint=models.UniqueConstraint(fields=("name", "filing"), name="a_file_is_traced_once"),
        ),
        migrations.AddConstraint(
            model_name="tracedrun",
            constraint=models.UniqueConstraint(fields=("filing", "run"), name="a_run_is_traced_once"),
        ),
        migrations.AddConstraint(
            model_name="watch",
            constraint=models.UniqueConstraint(fields=("subject", "filing"), name="a_subject_is_watched_once"),
        ),
    ]
