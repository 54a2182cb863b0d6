import os
import sys
from getpass import getpass

from django.core.management import CommandError, CommandParser

from lineage_app.accounts.models import User
from lineage_app.core.commands import TieoutCommand
from lineage_app.core.database.schema_check import open_existing_database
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


class UserCommand(TieoutCommand):
    """A command about one existing user."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the username")

    def find_user(self, name: str) -> User:
        open_existing_database()
        try:
            return User.objects.get_by_natural_key(name)
        except User.DoesNotExist:
            raise CommandError(f"There is no user named {quoted(name)}. Add one with `tieout add-user`.") from None
