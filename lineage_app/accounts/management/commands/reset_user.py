from typing import Any

from django.core.management import CommandParser

from lineage_app.accounts.actions.confirmations import reset_credentials
from lineage_app.accounts.management.arguments import find_user, read_password
from lineage_app.core.commands import TieoutCommand
from lineage_app.core.database.schema_check import open_existing_database


class Command(TieoutCommand):
    help = (
        "Sets a new password, from TIEOUT_PASSWORD or a prompt. It also removes the user's authenticator, revokes "
        "their tokens and signs them out."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the username")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        open_existing_database()
        reset_credentials(find_user(name), password=read_password(), actor=None)
        self.say(f"Reset {name}.")
