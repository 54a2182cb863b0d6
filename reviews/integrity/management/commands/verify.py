from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from lineage_app.journal.models import Entry
from lineage_app.web.commands import TieoutCommand, migrate
from reviews.integrity.actions import verify
from reviews.integrity.models import Occasion


class Command(TieoutCommand):
    help = (
        "Checks the journal, the stored files and what the pages show. Exits with 1 at the first thing that is wrong."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        if not _has_journal():  # migrating would make an empty one, and that would pass
            place = settings.TIEOUT_HOME if connection.vendor == "sqlite" else "the database"
            raise CommandError(f"There is no journal in {place} to verify. Look at TIEOUT_HOME and DATABASE_URL.")
        migrate()
        found = verify(
            Occasion.COMMAND, lambda what, count: self.say(f"ok  {what}{'' if count is None else f': {count:,}'}")
        )
        if not found.has_passed:
            self.say(f"{found.result.upper()}  {found.stopped_at}")
            self.stderr.write(found.problem)
            raise SystemExit(1)
        self.say("Nothing was found altered.")


def _has_journal() -> bool:
    # Connecting would make SQLite's file, and a restore would then refuse the folder.
    name = connection.settings_dict["NAME"]
    if isinstance(name, Path) and not name.exists():
        return False
    return Entry._meta.db_table in connection.introspection.table_names()
