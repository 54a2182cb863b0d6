import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import lineage_app.core.database.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("filings", "0001_initial"),
        ("journal", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Study",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("question_json", models.TextField()),
                ("outcome_json", models.TextField(blank=True)),
                ("done", models.PositiveIntegerField(default=0)),
                ("total", models.PositiveIntegerField(default=0)),
                ("asked_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
            options={
                "verbose_name_plural": "studies",
            },
        ),
        migrations.CreateModel(
            name="Sample",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "method",
                    models.CharField(choices=[("random", "Random"), ("monetary_unit", "Monetary-unit")], max_length=20),
                ),
                ("size", models.PositiveIntegerField()),
                ("seed", models.CharField(max_length=100)),
                ("answer", models.CharField(max_length=64)),
                ("sources_json", models.TextField()),
                ("population", models.PositiveBigIntegerField()),
                ("population_value", lineage_app.core.database.fields.MoneyField(null=True)),
                ("positions", models.JSONField()),
                ("drawn_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "drawn_by",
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
                (
                    "line",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="filings.filedline"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
