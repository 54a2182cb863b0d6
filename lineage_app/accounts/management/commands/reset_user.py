from typing import Any

from lineage_app.accounts.actions.confirmations import reset_credentials
from lineage_app.accounts.management.base import UserCommand, read_password


class Command(UserCommand):
    help = (
        "Sets a new password, from TIEOUT_PASSWORD or a prompt. It also removes the user's authenticator, revokes "
        "their tokens and signs them out."
    )

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        reset_credentials(self.find_user(name), password=read_password(), actor=None)
        self.say(f"Reset {name}.")
