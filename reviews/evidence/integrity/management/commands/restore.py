"""The `tieout restore` command."""

from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandParser, call_command

from lineage_app.config.environment import get_or_create_secret
from lineage_app.core.commands import TieoutCommand
from lineage_app.core.database.schema_check import migrate
from reviews.evidence.integrity import backups
from tieout_engine.text import counted


class Command(TieoutCommand):
    help = "Unpacks an archive of `tieout backup` into an empty TIEOUT_HOME and database, and verifies it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="the archive, or - for standard input")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        count, has_own_checkpoints = backups.restore(file)
        self.say(f"Restored {counted(count, 'file')} to {settings.TIEOUT_HOME}.")
        # A migration may encrypt with it, and this process started before the backup's key was in place.
        settings.SECRET_KEY = settings.TIEOUT_SECRET_KEY or get_or_create_secret(settings.TIEOUT_HOME / "secret-key")
        if has_own_checkpoints:
            self.say("Its checkpoints came with it, so verifying cannot show what was written after the backup.")
            self.say("If the server ran on, follow “After a loss” in docs/operations.md.")
        migrate()  # the backup may be from an earlier release
        call_command("verify", stdout=self.stdout, stderr=self.stderr)
