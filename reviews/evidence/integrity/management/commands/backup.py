"""The `tieout backup` command."""

import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from lineage_app.core.commands import TieoutCommand
from reviews.evidence.integrity import archives, backups
from tieout_engine.text import counted


class Command(TieoutCommand):
    help = (
        "Writes the database, the checkpoints, and the files and keys in TIEOUT_HOME to one archive. The server can "
        "keep running. On PostgreSQL it needs pg_dump."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="the archive to make, or - for standard output")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        if file == archives.STANDARD_STREAM:
            if sys.stdout.isatty():
                raise CommandError("Standard output is a terminal. Redirect it to a file.")
            self.stdout = self.stderr  # the archive alone goes to standard output
        if file.is_dir():
            raise CommandError(f"{file} is a folder. Name the archive to make, such as {file / 'tieout.tar.gz'}.")
        if not file.parent.is_dir():
            raise CommandError(f"No backup was made: there is no folder {file.parent}.")
        self.say(f"Wrote {counted(backups.back_up(file), 'file')} to {file}. It holds keys and source rows: guard it.")
        for setting in backups.kept_elsewhere():
            self.say(f"What {setting} names is not in it. Back that up too.")
