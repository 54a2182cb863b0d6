from django.apps.registry import Apps
from django.db import migrations
from django.db.models import F


def mark_waiting_accounts(apps: Apps, schema_editor: object) -> None:
    never_let_in = apps.get_model("accounts", "User").objects.filter(uses_sso=True, is_active=False, last_login=None)
    never_let_in.update(waiting_since=F("created_at"))


class Migration(migrations.Migration):
    dependencies = [("accounts", "0004_waiting_since")]

    operations = [migrations.RunPython(mark_waiting_accounts)]
