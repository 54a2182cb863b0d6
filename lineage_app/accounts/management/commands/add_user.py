from typing import Any

from django.core.management import CommandParser

from lineage_app.accounts.actions.users import add_user
from lineage_app.accounts.management.base import read_password
from lineage_app.accounts.roles import Role
from lineage_app.core.commands import TieoutCommand
from lineage_app.core.database.schema_check import open_database


class Command(TieoutCommand):
    help = "Adds a person, or an account for a pipeline. The password comes from TIEOUT_PASSWORD or a prompt."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the username to sign in with")
        parser.add_argument(
            "--role", action="append", required=True, choices=Role.values, help="a role to give; repeat for more"
        )
        parser.add_argument("--full-name", default="", metavar="TEXT", help="the name that their signatures show")
        parser.add_argument("--email", default="", metavar="ADDRESS", help="where to send notifications")

    def handle(self, *args: Any, name: str, role: list[str], full_name: str, email: str, **options: Any) -> None:
        password = read_password()
        open_database()
        user = add_user(name, roles=role, password=password, full_name=full_name, email=email, actor=None)
        self.say(f"Added {user.username}: {user.role_names}.")
