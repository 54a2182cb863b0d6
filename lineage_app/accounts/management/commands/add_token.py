from typing import Any

from django.core.management import CommandParser

from lineage_app.accounts.actions import add_token
from lineage_app.accounts.management.arguments import user_named
from lineage_app.commands import TieoutCommand
from lineage_app.database.migrating import open_existing_database


class Command(TieoutCommand):
    help = "Prints a new API token for a user. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the user whose roles the token has")
        parser.add_argument("--days", type=int, metavar="N", help="expire after this many days (default: never)")
        parser.add_argument(
            "--namespace",
            action="append",
            dest="namespaces",
            metavar="NS",
            help="let an engineer's token write only to this namespace; repeat for more",
        )

    def handle(self, *args: Any, name: str, days: int | None, namespaces: list[str] | None, **options: Any) -> None:
        open_existing_database()
        user = user_named(name)
        self.say(add_token(user, label="Command line", days=days, namespaces=namespaces or (), actor=None))
