"""The `tieout web` command."""

from typing import Any

from django.core.management import CommandParser

from lineage_app.config import processes
from lineage_app.core.commands import TieoutCommand, positive


class Command(TieoutCommand):
    help = "Runs the web server alone, until SIGTERM. Run `tieout migrate` first."

    def add_arguments(self, parser: CommandParser) -> None:
        processes.add_address_arguments(parser)
        parser.add_argument(
            "--processes",
            type=positive,
            default=1,
            metavar="N",
            help="how many web processes to run; each can use one core (default: %(default)s)",
        )

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        processes.exec_process("the web server", processes.web_command(host, port, options["processes"]))
