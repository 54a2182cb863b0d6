"""The `tieout rotate-key` command."""

from typing import Any

from django.core.management import CommandError, CommandParser

from lineage_app.core.commands import TieoutCommand
from lineage_app.core.database.schema_check import open_existing_database
from lineage_app.journal.sealing.actions import rotate_key


class Command(TieoutCommand):
    help = "Replaces the key that signs checkpoints and packs, and prints the new public key. The old one is destroyed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--after-loss",
            default="",
            metavar="REASON",
            help="also give the journal a new name, after the key was lost or an older backup was restored",
        )

    def handle(self, *args: Any, after_loss: str, **options: Any) -> None:
        if after_loss.isspace():
            raise CommandError("--after-loss needs a reason, for the journal.")
        open_existing_database()
        self.say(str(rotate_key(after_loss=after_loss).current.public))
