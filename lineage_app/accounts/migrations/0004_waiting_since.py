from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_protect_stored_access")]

    operations = [migrations.AddField("user", "waiting_since", models.DateTimeField(blank=True, null=True))]
