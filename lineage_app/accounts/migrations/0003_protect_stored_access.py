from typing import Any

from django.db import migrations
from django.db.models import F, Q
from django.utils import timezone

from lineage_app.accounts.encryption import encrypt


def encrypt_secrets(apps: Any, schema_editor: Any) -> None:
    for authenticator in apps.get_model("accounts", "Authenticator").objects.all():
        authenticator.encrypted_secret = encrypt(authenticator.encrypted_secret)
        authenticator.save()


def end_access_of_the_deactivated(apps: Any, schema_editor: Any) -> None:
    gone = apps.get_model("accounts", "User").objects.filter(Q(is_active=False) | Q(roles=[]))
    gone.update(session_generation=1)
    apps.get_model("accounts", "Token").objects.filter(user__in=gone, revoked_at=None).update(revoked_at=timezone.now())


def mark_waiting_accounts(apps: Any, schema_editor: Any) -> None:
    never_let_in = apps.get_model("accounts", "User").objects.filter(uses_sso=True, is_active=False, last_login=None)
    never_let_in.update(waiting_since=F("created_at"))


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_addresses_and_encryption")]

    operations = [
        migrations.RunPython(encrypt_secrets),
        migrations.RunPython(end_access_of_the_deactivated),
        migrations.RunPython(mark_waiting_accounts),
    ]
