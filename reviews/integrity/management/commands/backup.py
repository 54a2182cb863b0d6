from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from lineage_app.commands import TieoutCommand
from reviews.integrity import backups
from tieout_engine.text import counted


class Command(TieoutCommand):
    help = (
        "Writes the SQLite database, the files and the keys in TIEOUT_HOME to one archive. The server can keep "
        "running. For PostgreSQL, see docs/backup.md."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="the archive to make, such as tieout.tar.gz")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        if file.is_dir():
            raise CommandError(f"{file} is a folder. Name the archive to make, such as {file / 'tieout.tar.gz'}.")
        if not file.parent.is_dir():
            raise CommandError(f"No backup was made: there is no folder {file.parent}.")
        self.say(f"Wrote {counted(backups.back_up(file), 'file')} to {file}. It holds keys and source rows: guard it.")
        for setting in backups.kept_elsewhere():
            self.say(f"What {setting} names is not in it. Back that up too.")
