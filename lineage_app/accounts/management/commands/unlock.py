from typing import Any

from lineage_app.accounts.actions.lockouts import unlock
from lineage_app.accounts.management.base import UserCommand


class Command(UserCommand):
    help = "Unlocks an account that wrong passwords or codes have locked."

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        unlock(self.find_user(name), actor=None)
        self.say(f"Unlocked {name}.")
