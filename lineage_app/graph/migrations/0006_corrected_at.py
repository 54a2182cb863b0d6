from django.db import migrations, models


class Migration(migrations.Migration):
    """Renames two fields, and keeps their columns."""

    dependencies = [
        ("graph", "0005_run_engine"),
    ]

    operations = [
        migrations.AlterField("job", "mended_at", models.DateTimeField(null=True, db_column="mended_at")),
        migrations.RenameField("job", "mended_at", "corrected_at"),
        migrations.AlterField("alias", "mended_at", models.DateTimeField(null=True, db_column="mended_at")),
        migrations.RenameField("alias", "mended_at", "corrected_at"),
    ]
