import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("graph", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Root",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("dataset_key", models.CharField(db_index=True, max_length=64)),
                ("address", models.TextField(db_index=True)),
                ("description", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="ScopedJob",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="graph.job",
                    ),
                ),
                ("tagged_by", models.CharField(blank=True, help_text="Empty where a run had the tag.", max_length=150)),
            ],
        ),
        migrations.CreateModel(
            name="ScopedRun",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="scoped",
                        serialize=False,
                        to="graph.run",
                    ),
                ),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("proposal_id", models.BigIntegerField(null=True)),
                ("approved_by", models.TextField(blank=True)),
                ("approved_at", models.DateTimeField(null=True)),
                ("is_ratified", models.BooleanField(default=False, help_text="The approval was given after the run.")),
            ],
        ),
        migrations.CreateModel(
            name="Survey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("last_write", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Departure",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(choices=[("dataset", "Dataset"), ("job", "Job")], max_length=7)),
                ("key", models.CharField(max_length=64)),
                ("left_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("kind", "key"), name="the_last_departure_counts")],
            },
        ),
        migrations.CreateModel(
            name="ScopedDataset",
            fields=[
                ("dataset_key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                (
                    "feeds_a_line",
                    models.BooleanField(help_text="Or else it is only tagged, which does not spread upstream."),
                ),
                ("feeds", models.CharField(blank=True, max_length=64)),
                (
                    "read_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="graph.job",
                    ),
                ),
            ],
        ),
    ]
