from typing import Any

from django.core.management import CommandParser

from lineage_app.accounts.actions.lockouts import unlock
from lineage_app.accounts.management.arguments import find_user
from lineage_app.core.commands import TieoutCommand
from lineage_app.core.database.schema_check import open_existing_database


class Command(TieoutCommand):
    help = "Unlocks an account that wrong passwords or codes have locked."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the username")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        open_existing_database()
        unlock(find_user(name), actor=None)
        self.say(f"Unlocked {name}.")
