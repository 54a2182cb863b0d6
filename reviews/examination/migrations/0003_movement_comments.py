import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import lineage_app.core.database.fields


class Migration(migrations.Migration):
    dependencies = [
        ("examination", "0002_shared_row_files"),
        ("filings", "0003_working_copies"),
        ("journal", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="MovementComment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("prior_period", models.DateField()),
                ("prior_value", lineage_app.core.database.fields.MoneyField(null=True)),
                ("value", lineage_app.core.database.fields.MoneyField(null=True)),
                ("text", models.TextField()),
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
                (
                    "made_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
    ]
