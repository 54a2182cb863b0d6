import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import lineage_app.core.database.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("graph", "0002_readers_and_corrections"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ManualNote",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", lineage_app.core.database.fields.DigestField(max_length=64, unique=True)),
                (
                    "topic",
                    models.CharField(choices=[("owners", "Owners"), ("definition", "Definition")], max_length=10),
                ),
                ("column", models.TextField(blank=True)),
                ("text", models.TextField()),
                ("set_at", models.DateTimeField()),
                (
                    "dataset",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="graph.dataset"
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="graph.job"
                    ),
                ),
                (
                    "set_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Statement",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", lineage_app.core.database.fields.DigestField(max_length=64, unique=True)),
                ("content", models.TextField()),
                ("digest", lineage_app.core.database.fields.DigestField(max_length=64)),
                ("stated_at", models.DateTimeField()),
                ("stated_by", models.CharField(max_length=150)),
                (
                    "dataset",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="graph.dataset"
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="graph.job"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
