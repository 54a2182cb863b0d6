from typing import Any

from django.core.management import CommandParser

from lineage_app.accounts.actions.tokens import MAX_TOKEN_DAYS, ROW_READER_TOKEN_DAYS, add_token
from lineage_app.accounts.management.base import UserCommand


class Command(UserCommand):
    help = "Prints a new API token with a user's roles. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        life = parser.add_mutually_exclusive_group()
        usual = f"{ROW_READER_TOKEN_DAYS} if it can read rows, and otherwise never"
        life.add_argument("--days", type=int, metavar="N", help=f"its life, up to {MAX_TOKEN_DAYS} (default: {usual})")
        life.add_argument("--no-expiry", action="store_true", help="never expire, even if it can read rows")
        parser.add_argument(
            "--namespace",
            action="append",
            dest="namespaces",
            metavar="NS",
            help="let an engineer's token write only to this namespace; repeat for more",
        )

    def handle(self, *args: Any, name: str, days: int | None, namespaces: list[str] | None, **options: Any) -> None:
        limits = {"days": days, "never_expires": options["no_expiry"], "namespaces": namespaces or ()}
        self.say(add_token(self.find_user(name), label="Command line", **limits, actor=None))
