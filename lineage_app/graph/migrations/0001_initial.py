import django.db.models.deletion
import django.utils.timezone
import simple_history.models
from django.conf import settings
from django.db import migrations, models

import lineage_app.core.database.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Dataset",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", lineage_app.core.database.fields.DigestField(max_length=64, unique=True)),
                ("namespace", models.TextField()),
                ("name", models.TextField()),
                ("folded_key", lineage_app.core.database.fields.DigestField(blank=True, db_index=True, max_length=64)),
                ("group", lineage_app.core.database.fields.DigestField(blank=True, db_index=True, max_length=64)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Description",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", lineage_app.core.database.fields.DigestField(max_length=64, unique=True)),
                ("schema", models.JSONField()),
                ("stated_tags", models.JSONField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", lineage_app.core.database.fields.DigestField(max_length=64, unique=True)),
                ("run_id", models.TextField()),
                ("declared_version", models.TextField(blank=True)),
                ("parameters", models.JSONField()),
                ("tags", models.JSONField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("RUNNING", "Running"),
                            ("COMPLETE", "Complete"),
                            ("FAIL", "Failed"),
                            ("ABORT", "Aborted"),
                        ],
                        max_length=8,
                    ),
                ),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("first_event_at", models.DateTimeField(db_index=True)),
                ("received_at", models.DateTimeField()),
                ("assumptions", models.JSONField()),
                ("conflicts", models.JSONField()),
                ("last_event_at", models.DateTimeField()),
                ("parent_run_id", models.TextField(blank=True)),
                ("parent_key", lineage_app.core.database.fields.DigestField(blank=True, db_index=True, max_length=64)),
                ("is_streaming", models.BooleanField(default=False)),
                (
                    "is_manual",
                    models.BooleanField(default=False, help_text="A step that someone did by hand, and documented."),
                ),
                ("lacks_start", models.BooleanField(default=False)),
                ("has_two_outcomes", models.BooleanField(default=False)),
                ("error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="ItemEvidence",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", lineage_app.core.database.fields.DigestField(max_length=64, unique=True)),
                ("run_key", models.CharField(db_index=True, max_length=64)),
                ("records", models.JSONField()),
                (
                    "namespaces",
                    models.JSONField(
                        default=list, help_text="If there are any, it counts only for a job in one of them."
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", lineage_app.core.database.fields.DigestField(max_length=64, unique=True)),
                ("namespace", models.TextField()),
                ("name", models.TextField()),
                ("retired_at", models.DateTimeField(null=True)),
                ("mended_at", models.DateTimeField(null=True)),
                ("scope_stated_at", models.DateTimeField(null=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Script",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", lineage_app.core.database.fields.DigestField(max_length=64, unique=True)),
                ("sql", models.TextField()),
                ("dialect", models.TextField(blank=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Column",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", lineage_app.core.database.fields.DigestField(max_length=64, unique=True)),
                ("name", models.TextField()),
                ("is_declared", models.BooleanField(default=False)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="columns", to="graph.dataset"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ExpiredRun",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="expiry",
                        serialize=False,
                        to="graph.run",
                    ),
                ),
                ("proposal_id", models.BigIntegerField()),
                ("expired_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="HistoricalManualTag",
            fields=[
                ("id", models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("key", models.CharField(max_length=40)),
                ("field", models.TextField(blank=True)),
                ("value", models.TextField()),
                ("set_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("approved_by", models.TextField(blank=True)),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="graph.dataset",
                    ),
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
                (
                    "set_by",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "historical manual tag",
                "verbose_name_plural": "historical manual tags",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.AddField(
            model_name="run",
            name="job",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="runs", to="graph.job"
            ),
        ),
        migrations.CreateModel(
            name="ManualTag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=40)),
                ("field", models.TextField(blank=True)),
                ("value", models.TextField()),
                ("set_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("approved_by", models.TextField(blank=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="manual_tags", to="graph.dataset"
                    ),
                ),
                (
                    "set_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="script",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="graph.script",
            ),
        ),
        migrations.CreateModel(
            name="SentRunId",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", lineage_app.core.database.fields.DigestField(max_length=64, unique=True)),
                ("sent_as", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="sent_ids", to="graph.run"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="TransformVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", lineage_app.core.database.fields.DigestField(max_length=64, unique=True)),
                ("fingerprint", models.CharField(max_length=64)),
                (
                    "stated_lineage",
                    models.CharField(blank=True, help_text="Its digest, where it stands in for SQL.", max_length=64),
                ),
                ("parameters", models.JSONField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="versions", to="graph.job"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="run",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="runs", to="graph.transformversion"
            ),
        ),
        migrations.CreateModel(
            name="ColumnMap",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", lineage_app.core.database.fields.DigestField(max_length=64, unique=True)),
                ("unknown", models.JSONField(default=list)),
                (
                    "has_edges",
                    models.BooleanField(
                        default=False, help_text="False until its edges are derived, and in a rebuild."
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="graph.dataset"
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="column_maps",
                        to="graph.transformversion",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Writer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("declared_at", models.DateTimeField(null=True)),
                (
                    "column_map",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="graph.columnmap"
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="writers",
                        to="graph.dataset",
                    ),
                ),
                (
                    "declared_map",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="graph.columnmap"
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="writes", to="graph.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ColumnEdge",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("is_direct", models.BooleanField()),
                (
                    "origin",
                    models.CharField(
                        choices=[("event", "Stated in the event"), ("sql", "Read from the SQL")], max_length=5
                    ),
                ),
                ("subtype", models.TextField(blank=True)),
                ("expression", models.TextField(blank=True)),
                (
                    "source",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="edges_out",
                        to="graph.column",
                    ),
                ),
                (
                    "target",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="edges_in",
                        to="graph.column",
                    ),
                ),
                (
                    "column_map",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="edges",
                        to="graph.columnmap",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["target", "column_map", "source", "is_direct"], name="edges_upstream"),
                    models.Index(fields=["source", "column_map", "target", "is_direct"], name="edges_downstream"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Alias",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("is_manual", models.BooleanField()),
                ("holds", models.BooleanField()),
                ("stated_at", models.DateTimeField()),
                (
                    "first",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="graph.dataset",
                    ),
                ),
                (
                    "second",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="graph.dataset"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "aliases",
                "constraints": [
                    models.UniqueConstraint(fields=("first", "second", "is_manual"), name="one_alias_a_pair")
                ],
            },
        ),
        migrations.CreateModel(
            name="RunInput",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.TextField(blank=True)),
                ("version_key", lineage_app.core.database.fields.DigestField(blank=True, db_index=True, max_length=32)),
                ("pointer", models.TextField(blank=True, default="")),
                (
                    "pointer_key",
                    lineage_app.core.database.fields.DigestField(blank=True, db_index=True, default="", max_length=32),
                ),
                ("is_bare", models.BooleanField(default=False)),
                (
                    "is_named_late",
                    models.BooleanField(default=False, help_text="Its snapshot was first named after START."),
                ),
                (
                    "read_at",
                    models.DateTimeField(
                        help_text="The run's first event, copied so that an index finds the latest reads."
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="graph.dataset",
                    ),
                ),
                (
                    "description",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="graph.description",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="inputs",
                        to="graph.run",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["dataset", "read_at"], name="reads_of_a_dataset")],
            },
        ),
        migrations.CreateModel(
            name="RunOutput",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.TextField(blank=True)),
                ("version_key", lineage_app.core.database.fields.DigestField(blank=True, db_index=True, max_length=32)),
                ("pointer", models.TextField(blank=True, default="")),
                (
                    "pointer_key",
                    lineage_app.core.database.fields.DigestField(blank=True, db_index=True, default="", max_length=32),
                ),
                ("is_bare", models.BooleanField(default=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("RUNNING", "Running"),
                            ("COMPLETE", "Complete"),
                            ("FAIL", "Failed"),
                            ("ABORT", "Aborted"),
                        ],
                        max_length=8,
                    ),
                ),
                ("written_at", models.DateTimeField(help_text="The run's end, or its start while it has none.")),
                (
                    "column_map",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="outputs",
                        to="graph.columnmap",
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="graph.dataset",
                    ),
                ),
                (
                    "description",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="graph.description",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="graph.job",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="outputs",
                        to="graph.run",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["dataset", "written_at"], name="writes_of_a_dataset")],
            },
        ),
        migrations.CreateModel(
            name="StatedFact",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("topic", models.CharField(max_length=64)),
                ("stated_at", models.DateTimeField()),
                ("stated_by", models.CharField(max_length=150)),
                (
                    "dataset",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="facts",
                        to="graph.dataset",
                    ),
                ),
                (
                    "description",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="graph.description"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("dataset", "topic"), name="one_fact_a_topic")],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["job", "first_event_at"], name="runs_of_a_job"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("state", "RUNNING")), fields=["last_event_at"], name="runs_under_way"
            ),
        ),
        migrations.AddConstraint(
            model_name="writer",
            constraint=models.UniqueConstraint(fields=("dataset", "job"), name="one_writer_a_job_and_dataset"),
        ),
    ]
