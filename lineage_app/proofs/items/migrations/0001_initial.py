import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("journal", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Pipeline",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=64, unique=True)),
                ("pipeline_id", models.TextField()),
                ("name", models.TextField(blank=True)),
                ("run_key", models.CharField(blank=True, db_index=True, max_length=64)),
                ("report_json", models.JSONField(null=True)),
                ("is_reported_twice", models.BooleanField(default=False, help_text="And differently.")),
                (
                    "namespaces",
                    models.JSONField(default=list, help_text="Of the token that began it, if that was limited."),
                ),
                ("received_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("counts", models.JSONField(default=list)),
                ("record_count", models.BigIntegerField(default=0)),
                ("item_count", models.BigIntegerField(default=0)),
                ("unresolved_count", models.BigIntegerField(default=0)),
                ("items_file", models.CharField(blank=True, max_length=64)),
                ("unresolved_file", models.CharField(blank=True, max_length=64)),
                ("doubt", models.TextField(blank=True, help_text="Why its records cannot prove a hop.")),
            ],
        ),
        migrations.CreateModel(
            name="RecordFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("stored_as", models.CharField(max_length=71)),
                ("count", models.BigIntegerField()),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="journal.entry"
                    ),
                ),
                (
                    "pipeline",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="files",
                        to="items.pipeline",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("pipeline", "stored_as"), name="a_file_counts_once")],
            },
        ),
    ]
