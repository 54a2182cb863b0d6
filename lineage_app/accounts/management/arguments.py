import os
import sys
from getpass import getpass

from django.core.management import CommandError

from lineage_app.accounts.models import User
from tieout_engine.text import quoted


def read_password() -> str:
    if password := os.environ.get("TIEOUT_PASSWORD"):
        return password
    if not sys.stdin.isatty():
        raise CommandError("There is no terminal to ask for a password on. Set TIEOUT_PASSWORD.")
    password = getpass()
    if password != getpass("Password again: "):
        raise CommandError("The two passwords differ.")
    return password


def find_user(name: str) -> User:
    try:
        return User.objects.get_by_natural_key(name)
    except User.DoesNotExist:
        raise CommandError(f"There is no user named {quoted(name)}. Add one with `tieout add-user`.") from None
