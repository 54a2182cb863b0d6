"""The `tieout serve` command."""

from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.db import connection

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import FIRST_ACCOUNT
from lineage_app.config import processes, server
from lineage_app.core.commands import TieoutCommand
from lineage_app.core.database.schema_check import describe_database


class Command(TieoutCommand):
    help = "Updates the database, then runs the web server, the workers and the scheduler until Ctrl-C or SIGTERM."

    def add_arguments(self, parser: CommandParser) -> None:
        processes.add_address_arguments(parser)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        with server.running(host, port) as running:
            self.say(f"Tieout is at {running.url}")
            database = "" if connection.vendor == "sqlite" else f" and {describe_database()}"
            self.say(f"Its data is in {settings.TIEOUT_HOME}{database}. Ctrl-C stops it.")
            if not (settings.TIEOUT_OIDC or User.objects.exists()):
                self.say(f"Nobody has an account yet. In another terminal, run: {FIRST_ACCOUNT}")
            connection.close()  # this process only watches the others from here on
            running.wait_until_stopped()
        self.say("Tieout has stopped.")
