from typing import Any

from django.core.management import CommandError, CommandParser

from lineage_app.accounts.actions import add_token
from lineage_app.accounts.models import User
from lineage_app.common.text import quoted
from lineage_app.web.commands import TieoutCommand, migrate


class Command(TieoutCommand):
    help = "Prints a new API token for a user. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        migrate()
        try:
            user = User.objects.get_by_natural_key(name)
        except User.DoesNotExist:
            raise CommandError(f"There is no user named {quoted(name)}. Add one with `tieout add-user`.") from None
        self.say(add_token(user, label="Command line", actor=None))
