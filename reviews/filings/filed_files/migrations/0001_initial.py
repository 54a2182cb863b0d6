import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("filings", "0001_initial"),
        ("journal", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="FiledFile",
            fields=[
                (
                    "filing",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="filed_file",
                        serialize=False,
                        to="filings.filing",
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("stored_as", models.CharField(max_length=71)),
                ("size", models.PositiveIntegerField()),
                ("format", models.CharField(max_length=4)),
                ("unit", models.CharField(max_length=9)),
                (
                    "options",
                    models.JSONField(
                        help_text="What the preparer chose, so that the file can be read the same way again."
                    ),
                ),
                ("bad_lines", models.JSONField(help_text="Those that the preparer agreed to leave out.")),
                ("notes", models.JSONField()),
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
    ]
