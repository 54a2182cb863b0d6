"""The `tieout demo` command."""

from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from lineage_app.config import processes, server
from lineage_app.config.environment import get_or_create_secret
from lineage_app.core.commands import TieoutCommand
from reviews.demo.loader import load


class Command(TieoutCommand):
    help = "Loads a demo bank and serves it. Its data is in the demo folder of TIEOUT_HOME, apart from real data."

    def add_arguments(self, parser: CommandParser) -> None:
        processes.add_address_arguments(parser)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        password = get_or_create_secret(settings.TIEOUT_HOME / "password", length=12)
        loaded = settings.TIEOUT_HOME / "loaded"
        self.say("Starting the server")
        with server.running(host, port) as running:
            if not loaded.exists():
                load(running, password, self.say)
                loaded.touch()
            self.say(f"\nThe demo is at {running.url}\n")
            self.say("  Sign in as  auditor, risk_officer, attester, preparer, engineer, admin")
            self.say(f"  Password    {password}\n")
            self.say("As the auditor, open the Call Report for 2026-09-30 and click deposits: 4,218.")
            self.say("In its trace, consume_entries has dead-lettered an item. Its item records say which.")
            self.say("Under Lineage, the graph leads from the filed lines back to their sources, column by column.")
            self.say("As the risk_officer, open your queue: a change waits for you, with its effect in dollars.")
            self.say("2026-06-30 is signed. 2026-09-30 is one finding short: its waiver is in that queue too.")
            self.say(f"Ctrl-C stops it. To start afresh, delete {settings.TIEOUT_HOME}")
            running.wait_until_stopped()
