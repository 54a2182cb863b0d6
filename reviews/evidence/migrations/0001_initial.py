import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("filings", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Pack",
            fields=[
                ("basis", models.CharField(max_length=64, primary_key=True, serialize=False)),
                (
                    "code",
                    models.CharField(blank=True, help_text="Of its line. Empty for the whole filing.", max_length=100),
                ),
                ("asked_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("done", models.PositiveIntegerField(default=0)),
                ("total", models.PositiveIntegerField(default=0)),
                ("refusal", models.TextField(blank=True)),
                ("size", models.BigIntegerField(null=True)),
                ("manifest_sha256", models.CharField(blank=True, max_length=64)),
                ("snapshots_left_out", models.PositiveIntegerField(default=0)),
                ("personal_snapshots", models.JSONField(default=list)),
                (
                    "filing",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="filings.filing"
                    ),
                ),
                (
                    "reader",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
    ]
