import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("graph", "0001_initial"),
        ("journal", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Confined",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="confined",
                        serialize=False,
                        to="journal.entry",
                    ),
                ),
                ("namespaces", models.JSONField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("model", models.CharField(max_length=50, primary_key=True, serialize=False)),
                ("count", models.BigIntegerField(default=0)),
                ("up_to", models.BigIntegerField(default=0)),
                ("next_up_to", models.BigIntegerField(default=0)),
                ("noted_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Intake",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="intake",
                        serialize=False,
                        to="journal.entry",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("pending", "Pending"), ("done", "In the graph"), ("quarantined", "Quarantined")],
                        db_default="pending",
                        max_length=11,
                    ),
                ),
                ("reason", models.TextField(blank=True, db_default="")),
                ("event_type", models.CharField(blank=True, db_default="", max_length=8)),
                ("event_time", models.DateTimeField(db_index=True, null=True)),
                ("sender", models.CharField(blank=True, db_default="", max_length=200)),
                ("number", models.BigIntegerField(null=True)),
                (
                    "is_repeat",
                    models.BooleanField(
                        db_default=False, help_text="Its run has others that differ only in their time."
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="graph.job"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="intakes", to="graph.run"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("number__isnull", False)),
                        fields=["sender", "number"],
                        name="intakes_of_a_sender",
                    ),
                    models.Index(
                        condition=models.Q(("state", "done"), _negated=True),
                        fields=["state", "entry"],
                        name="intakes_not_done",
                    ),
                ],
            },
        ),
    ]
