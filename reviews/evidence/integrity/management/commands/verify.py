"""The `tieout verify` command."""

from typing import Any

from lineage_app.core.commands import TieoutCommand
from lineage_app.core.database.schema_check import open_existing_database
from reviews.evidence.integrity.actions import verify
from reviews.evidence.integrity.models import Occasion


class Command(TieoutCommand):
    help = (
        "Checks that the journal, the stored files and the records behind the pages are unaltered. It exits 1 at the "
        "first thing that is wrong, and can run while the server does."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        open_existing_database()
        found = verify(
            Occasion.COMMAND, lambda what, count: self.say(f"ok  {what}{'' if count is None else f': {count:,}'}")
        )
        if not found.has_passed:
            self.say(f"{found.result.upper()}  {found.stopped_at}")
            self.stderr.write(found.problem)
            raise SystemExit(1)
        self.say("Nothing was found altered.")
