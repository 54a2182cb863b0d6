from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("proposals", "0006_currency"),
    ]

    operations = [
        migrations.AlterField(
            model_name="proposal",
            name="kind",
            field=models.CharField(
                choices=[
                    ("change", "Change"),
                    ("baseline", "Baseline"),
                    ("adjustment", "Adjustment"),
                    ("waiver", "Waiver"),
                    ("redefinition", "Redefinition"),
                    ("scope_removal", "Removal from scope"),
                    ("mend", "Correction"),
                    ("expiry", "Expiry"),
                    ("declaration", "Declaration"),
                    ("policy", "Change of policy"),
                    ("ledger_mapping", "Ledger mapping"),
                    ("trial_balance", "Change of trial balance"),
                    ("typed_balance", "Typed balance"),
                    ("reassignment", "Reassignment"),
                    ("parent", "Change of parent"),
                ],
                max_length=20,
            ),
        ),
    ]
