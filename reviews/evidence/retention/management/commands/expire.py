"""The `tieout expire --dry-run` command."""

import time
from typing import Any

from django.core.management import CommandError, CommandParser

from lineage_app.core.commands import TieoutCommand
from lineage_app.core.database.schema_check import open_existing_database
from lineage_app.core.work.models import Work
from lineage_app.core.work.tasks import do_pending
from lineage_app.ingest.tasks.graph_builds import build_graph
from reviews.evidence.retention.actions.expiries import request_dry_run
from reviews.evidence.retention.models import DryRun
from reviews.evidence.retention.preconditions import MAY_NEED_EVIDENCE
from reviews.evidence.retention.tasks.dry_runs import LIST
from reviews.filings.models import Filing

_ROW = "{:<22} {:>12} {:>18} {:>12} {:>18}"


class Command(TieoutCommand):
    help = (
        "Lists the evidence that is past its retention term. Removing it takes two people, on the Retention page or "
        "through the API."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="required, since this command removes nothing")

    def handle(self, *args: Any, dry_run: bool, **options: Any) -> None:
        if not dry_run:
            raise CommandError(
                "An expiry needs a second person. Give --dry-run, then propose it on the Retention page."
            )
        open_existing_database()
        made = self._wait_until_listed(DryRun.objects.filter(digest="").first() or request_dry_run(actor=None))
        self.say(f"{made}, under a policy of {made.policy}.\n")
        self.say(_ROW.format("", "Due", "Bytes", "Held", "Bytes"))
        for part, *counts in made.totals:
            self.say(_ROW.format(str(part.label), *(f"{number:,}" for number in counts)))
        self.say()
        for fate, filings in (("Due", made.due_filings), ("Held", made.held_filings)):
            for filing in Filing.objects.filter(pk__in=filings).order_by("period", "pk"):
                self.say(f"{fate}: filing {filing.pk}, {filing}")
        self.say(f"Propose it at {made.get_absolute_url()}." if made.has_any_due else "Nothing is due.")

    def _wait_until_listed(self, dry_run: DryRun) -> DryRun:
        """Returns the dry run once it is listed. It does the pending work itself, since no server may be running."""
        while True:
            build_graph()
            do_pending()
            dry_run.refresh_from_db()
            if dry_run.digest:
                return dry_run
            if failing := Work.objects.filter(kind__in=[LIST, *MAY_NEED_EVIDENCE], failures__gt=0).first():
                raise CommandError(f"{dry_run} waits for {failing}, which is failing. The log says why.")
            time.sleep(0.2)
