from typing import Any

from django.core.management import CommandParser

from lineage_app.accounts.actions import add_token
from lineage_app.accounts.management.arguments import user_named
from lineage_app.web.commands import TieoutCommand, migrate


class Command(TieoutCommand):
    help = "Prints a new API token for a user. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        migrate()
        user = user_named(name)
        self.say(add_token(user, label="Command line", actor=None))
