import os
import sys
from getpass import getpass
from typing import Any

from django.core.management import CommandError, CommandParser

from lineage_app.accounts.actions import add_user
from lineage_app.accounts.roles import Role
from lineage_app.web.commands import TieoutCommand, migrate


class Command(TieoutCommand):
    help = "Adds a person, or an account for a pipeline. The password comes from TIEOUT_PASSWORD or a prompt."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", action="append", required=True, choices=Role.values, help="repeat it for more")
        parser.add_argument("--email", default="", help="for notifications")

    def handle(self, *args: Any, name: str, role: list[str], email: str, **options: Any) -> None:
        password = os.environ.get("TIEOUT_PASSWORD") or _ask_for_password()
        migrate()
        user = add_user(name, roles=role, password=password, email=email, actor=None)
        self.say(f"Added {user.username}: {user.role_names}.")


def _ask_for_password() -> str:
    if not sys.stdin.isatty():
        raise CommandError("There is no terminal to ask for a password on. Set TIEOUT_PASSWORD.")
    password = getpass()
    if password != getpass("Password again: "):
        raise CommandError("The two passwords differ.")
    return password
