"""Who held which role and token when, and the entries that changed that."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from tieout_client.audit.entries import Days, Entry, end_of, in_words, moment, table
from tieout_client.workbooks import Sheet

# It is granted as a role is.
_CLEARANCE = "cleared_for_personal_data"


class Limit(NamedTuple):
    entities: list[str]
    first_period: str | None = None
    last_period: str | None = None
    last_day: str | None = None


@dataclass
class Account:
    name: str = ""
    provider: str = ""
    roles: list[str] = field(default_factory=list)
    limit: Limit = field(default_factory=lambda: Limit([]))
    held: dict[str, "Grant"] = field(default_factory=dict)
    # Those that its last change began.
    newest: list["Grant"] = field(default_factory=list)


@dataclass
class Grant:
    """A role under one limit, or a token, from the entry that gave it."""

    given: Entry
    account: Account
    role: str = ""
    limit: Limit = field(default_factory=lambda: Limit([]))
    expires_at: datetime | None = None
    taken: Entry | None = None
    asked_by: str = ""
    confirmed_by: str = ""

    @property
    def until(self) -> datetime | None:
        return min(filter(None, [self.expires_at, self.taken and self.taken.at]), default=None)

    @property
    def ended_by(self) -> str:
        if self.taken and self.taken.at == self.until:
            return _who(self.taken)
        return "(expiry)" if self.expires_at else ""


class Access:
    def __init__(self, days: Days) -> None:
        self._days = days
        self._accounts: defaultdict[str, Account] = defaultdict(Account)
        self._roles: list[Grant] = []
        self._tokens: dict[int, Grant] = {}
        self._requests: dict[tuple[int, str], str] = {}
        self._log: list[Entry] = []

    def add(self, entry: Entry) -> None:
        facts, account = entry.facts, self._accounts[entry.facts["user"]]
        if self._days.has(entry.at):
            self._log.append(entry)
        if "roles" in facts:
            roles = [*facts["roles"], *[_CLEARANCE] * facts["is_cleared"]]
            account.name, account.roles = facts["full_name"], roles if facts["is_active"] else []
            self._regrant(account, entry)
        elif entry.kind == "access_limited":
            account.limit = Limit(*(facts[name] for name in Limit._fields))
            self._regrant(account, entry)
        elif entry.kind == "identity_added":
            account.provider = facts["issuer"]
        elif entry.kind == "token_added":
            self._tokens[facts["token"]] = Grant(entry, account, expires_at=moment(facts["expires_at"]))
        elif entry.kind == "token_expiry_set":
            self._tokens[facts["token"]].expires_at = moment(facts["expires_at"])
        elif entry.kind == "token_revoked":
            self._tokens[facts["token"]].taken = entry
        elif entry.kind in ("access_asked", "access_confirmed"):
            self._requests[facts["request"], entry.kind] = _who(entry)
        elif entry.kind == "access_done":
            for grant in account.newest:
                grant.asked_by = self._requests[facts["request"], "access_asked"]
                grant.confirmed_by = self._requests[facts["request"], "access_confirmed"]

    def _regrant(self, account: Account, entry: Entry) -> None:
        """Ends the grants that no longer describe the account, and begins those that do."""
        for role, grant in list(account.held.items()):
            if role not in account.roles or grant.limit != account.limit:
                account.held.pop(role).taken = entry
        expires_at = end_of(date.fromisoformat(day)) if (day := account.limit.last_day) else None
        new = [role for role in account.roles if role not in account.held]
        account.newest = [Grant(entry, account, role, account.limit, expires_at) for role in new]
        account.held |= {grant.role: grant for grant in account.newest}
        self._roles += account.newest

    def sheets(self) -> list[Sheet]:
        roles, tokens = (
            sorted((each for each in grants if self._days.overlaps(each.given.at, each.until)), key=_user)
            for grants in (self._roles, self._tokens.values())
        )
        return [
            table("Roles", roles, _ROLE_COLUMNS),
            table("Tokens", tokens, _TOKEN_COLUMNS),
            table("Changes of access", self._log, _LOG_COLUMNS),
        ]


def _user(grant: Grant) -> str:
    return str(grant.given.facts["user"])


def _who(entry: Entry) -> str:
    """Returns who made an entry. A username has no brackets, so nobody can pass for the command line."""
    is_own_account = entry.kind == "user_added" and entry.actor == entry.facts["user"]
    if is_own_account or entry.kind == "user_changed_by_provider":
        return "(identity provider)"
    return entry.actor or ("Tieout" if entry.kind == "user_locked" else "(command line)")


_HELD: dict[str, Callable[[Grant], object]] = {
    "From": lambda grant: grant.given.at,
    "Until": lambda grant: grant.until,
    "Given by": lambda grant: grant.asked_by or _who(grant.given),
    "Ended by": lambda grant: grant.ended_by,
}
_ROLE_COLUMNS: dict[str, Callable[[Grant], object]] = {
    "User": _user,
    "Name": lambda grant: grant.account.name,
    "Role": lambda grant: in_words(grant.role),
    **_HELD,
    "Confirmed by": lambda grant: grant.confirmed_by,
    "Limited to entities": lambda grant: ", ".join(grant.limit.entities),
    "First period": lambda grant: grant.limit.first_period,
    "Last period": lambda grant: grant.limit.last_period,
    "Single sign-on": lambda grant: grant.account.provider,
    "Entry": lambda grant: grant.given.number,
}
_TOKEN_COLUMNS: dict[str, Callable[[Grant], object]] = {
    "User": _user,
    "Token": lambda grant: grant.given.facts["token"],
    "Label": lambda grant: grant.given.facts["label"],
    **_HELD,
    "Limited to namespaces": lambda grant: ", ".join(grant.given.facts["namespaces"]),
    "Entry": lambda grant: grant.given.number,
}
_LOG_COLUMNS: dict[str, Callable[[Entry], object]] = {
    "When": lambda entry: entry.at,
    "Who": _who,
    "What": lambda entry: entry.event,
    "User": lambda entry: entry.facts["user"],
    "Details": lambda entry: entry.summary("user"),
    "Entry": lambda entry: entry.number,
}
