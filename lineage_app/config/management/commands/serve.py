from typing import Any

from django.core.management import CommandParser

from lineage_app.commands import TieoutCommand
from lineage_app.config import processes, server


class Command(TieoutCommand):
    help = "Updates the database, then runs the web server, the workers and the scheduler until Ctrl-C or SIGTERM."

    def add_arguments(self, parser: CommandParser) -> None:
        processes.add_address_arguments(parser)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        with server.running(host, port) as running:
            self.say(f"Tieout is at {running.url}")
            running.wait_until_stopped()
