"""Matches owners, which are text, to the accounts that can answer a finding."""

from collections import defaultdict
from collections.abc import Iterable

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability

_OF_A_PERSON = ("user:", "mailto:", "@")


class Accounts:
    def __init__(self) -> None:
        self._by_name: dict[str, set[User]] = defaultdict(set)
        for user in User.objects.able_to(Ability.ANSWER):
            for name in filter(None, [user.username, user.email]):
                self._by_name[name.casefold()].add(user)

    def only_one_of(self, owners: Iterable[str]) -> User | None:
        """Returns the account that the owners name by its username or address, unless they name none or several.

        `user:jdoe` and `jdoe` name an account. `team:finance` does not, even if one is called "finance".
        """
        found = {user for name in owners for user in self._by_name.get(_bare(name.casefold()), ())}
        return found.pop() if len(found) == 1 else None


def _bare(name: str) -> str:
    return next((name.removeprefix(prefix) for prefix in _OF_A_PERSON if name.startswith(prefix)), name).strip()
