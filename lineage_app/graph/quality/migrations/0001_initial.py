import django.db.models.deletion
from django.db import migrations, models

import lineage_app.core.database.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("graph", "0002_readers_and_corrections"),
    ]

    operations = [
        migrations.CreateModel(
            name="QualityResult",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "event",
                    lineage_app.core.database.fields.DigestField(
                        db_index=True,
                        help_text="The identity of the first journal entry that states it.",
                        max_length=64,
                    ),
                ),
                ("name", models.TextField()),
                ("column", models.TextField(blank=True)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("failed", "Failed"),
                            ("errored", "Errored"),
                            ("warned", "Warned"),
                            ("skipped", "Skipped"),
                            ("passed", "Passed"),
                        ],
                        max_length=7,
                    ),
                ),
                ("tested_at", models.DateTimeField()),
                ("version", models.TextField(blank=True)),
                ("version_key", lineage_app.core.database.fields.DigestField(blank=True, db_index=True, max_length=32)),
                ("period", models.CharField(blank=True, max_length=200)),
                ("entity", models.TextField(blank=True)),
                (
                    "writer_key",
                    lineage_app.core.database.fields.DigestField(
                        blank=True,
                        db_index=True,
                        help_text="Of the run that was to write what it tested.",
                        max_length=64,
                    ),
                ),
                (
                    "is_of_writer_alone",
                    models.BooleanField(help_text="If that run did not write the dataset, it tested nothing."),
                ),
                (
                    "is_confined",
                    models.BooleanField(
                        help_text="The dataset is beyond its sender's token: it counts for its own run."
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="graph.dataset",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="quality_results",
                        to="graph.run",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["dataset", "tested_at"], name="tests_of_a_dataset"),
                    models.Index(fields=["dataset", "period"], name="tests_of_a_period"),
                ],
            },
        ),
    ]
