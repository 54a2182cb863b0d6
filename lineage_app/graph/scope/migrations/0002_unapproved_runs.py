from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scope", "0001_initial"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="scopedrun",
            index=models.Index(condition=models.Q(("proposal_id", None)), fields=["run"], name="unapproved_runs"),
        ),
    ]
