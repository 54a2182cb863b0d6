"""The `tieout demo` command."""

from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from lineage_app.config import processes, server
from lineage_app.config.environment import get_or_create_secret
from lineage_app.core.commands import TieoutCommand
from reviews.demo.books import Calendar
from reviews.demo.loader import load

FIRST_STEPS = """\
The bank has signed its Call Report for {prior}, and is closing {current}. Sign in as:

  auditor            Open the filing for {current}, then schedule RC, and click deposits: 4,218.
                     Its last step is pandas. On RC-R, line 48 comes from a workbook.
  preparer           Your queue has a failed edit, a ledger break and a movement that needs a comment.
  schedule_preparer  Sign off schedule RC-N, from your queue. RC-E is signed off already.
  schedule_reviewer  Sign off RC-N after its preparer.
  risk_officer       Your queue has a change with its effect on each line, a waiver, and an incident to decide on.
  attester           Read the sign-off page of {current}, which lists what blocks it. You sign last.
  engineer           Under Lineage, follow a column from the sources to the filed lines.
  admin              Under People, see who holds each role.
"""


class Command(TieoutCommand):
    help = "Loads a demo bank and serves it. Its data is in the demo folder of TIEOUT_HOME, apart from real data."

    def add_arguments(self, parser: CommandParser) -> None:
        processes.add_address_arguments(parser)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        password_file, loaded = settings.TIEOUT_HOME / "password", settings.TIEOUT_HOME / "loaded"
        password = get_or_create_secret(password_file, length=12)
        self.say("Starting the server")
        with server.running(host, port) as running:
            if not loaded.exists():
                # By the day on which the load began, so that an interrupted one goes on with the same quarters.
                calendar = Calendar.on(datetime.fromtimestamp(password_file.stat().st_mtime, UTC).date())
                load(running, calendar, password, self.say)
                loaded.write_text(FIRST_STEPS.format(**calendar._asdict()))
            self.say(f"\nThe demo is at {running.url}\n")
            self.say(loaded.read_text() or "Sign in as auditor, risk_officer, attester, preparer, engineer or admin.\n")
            self.say(f"  Password           {password}\n")
            self.say(f"Ctrl-C stops it. To start afresh, delete {settings.TIEOUT_HOME}")
            running.wait_until_stopped()
