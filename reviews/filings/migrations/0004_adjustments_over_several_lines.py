"""Gives an adjustment a row for each line that it moves, with the computed value that it was entered against."""

import django.db.models.deletion
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps

from lineage_app.core.database.fields import MoneyField

PROTECT = django.db.models.deletion.PROTECT


def copy(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    old, new = (apps.get_model("filings", name) for name in ("Adjustment", "AdjustedLine"))
    rows = old.objects.order_by("pk").values_list("proposal", "line", "amount", "line__proof__computed")
    new.objects.bulk_create(
        new(proposal_id=proposal, line_id=line, amount=amount, computed=computed)
        for proposal, line, amount, computed in rows
    )
    if schema_editor.connection.vendor != "sqlite":  # or the table could not be altered again in this transaction
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


class Migration(migrations.Migration):
    dependencies = [
        ("filings", "0003_working_copies"),
        ("proposals", "0002_kinds"),
    ]

    operations = [
        migrations.CreateModel(
            name="AdjustedLine",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("amount", MoneyField()),
                ("is_rolled_up", models.BooleanField(default=False)),
                ("computed", MoneyField(help_text="When it was proposed. None for a blank cell.", null=True)),
                ("line", models.ForeignKey("filings.filedline", PROTECT, related_name="adjustments")),
                ("proposal", models.ForeignKey("proposals.proposal", PROTECT, related_name="adjustments")),
            ],
            options={"ordering": ["id"]},
        ),
        migrations.RunPython(copy),
        migrations.DeleteModel("Adjustment"),
        migrations.RenameModel("AdjustedLine", "Adjustment"),
    ]
