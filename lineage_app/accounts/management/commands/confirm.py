from typing import Any

from django.core.management import CommandError, CommandParser

from lineage_app.accounts.actions.confirmations import confirm
from lineage_app.accounts.models import AccessRequest
from lineage_app.core.commands import TieoutCommand
from lineage_app.core.database.schema_check import open_existing_database


class Command(TieoutCommand):
    help = "Confirms an admin's request for a change of access, where there is no second person to do so."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "number", type=int, metavar="NUMBER", help="the number in the address of the request's page"
        )

    def handle(self, *args: Any, number: int, **options: Any) -> None:
        open_existing_database()
        if not (asked := AccessRequest.objects.filter(pk=number).first()):
            raise CommandError(f"There is no access request {number}.")
        code = confirm(asked, actor=None)
        self.say(f"Confirmed for {asked.user}: {asked.summary}.")
        if code:
            self.say(f"It takes effect when they enter the activation code {code}")
