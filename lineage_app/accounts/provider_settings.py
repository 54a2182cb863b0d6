"""The TIEOUT_OIDC_… variables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from lineage_app.accounts.roles import Role

_GROUPS = "TIEOUT_OIDC_GROUPS_FOR_"


@dataclass(frozen=True)
class Provider:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    scopes: str
    groups_claim: str
    grants: frozenset[tuple[str, str]]  # a group, and a role that it gives
    waiting_groups: frozenset[str]  # their members wait for an admin whenever they gain a role

    def groups_in(self, claims: Mapping[str, Any]) -> list[str] | None:
        """Returns the groups, or None if the claims do not say, as when Entra ID leaves out a long list."""
        groups: Any = claims
        for part in [self.groups_claim] if self.groups_claim in claims else self.groups_claim.split("."):
            groups = groups.get(part) if isinstance(groups, Mapping) else None
        if groups is None:
            return None
        return [group for group in (groups if isinstance(groups, list) else [groups]) if isinstance(group, str)]

    def roles_of(self, groups: list[str]) -> list[str]:
        return [role for role in Role.values if any((group, role) in self.grants for group in groups)]


def read_provider(environment: Mapping[str, str]) -> Provider | None:
    if not (issuer := environment.get("TIEOUT_OIDC_ISSUER")):
        return None
    is_loopback = issuer.startswith("http://") and urlsplit(issuer).hostname in ("localhost", "127.0.0.1", "::1")
    if not (issuer.startswith("https://") or is_loopback):
        raise ImproperlyConfigured("TIEOUT_OIDC_ISSUER must start with https://.")
    client_id, secret = (environment.get(f"TIEOUT_OIDC_CLIENT_{part}") for part in ("ID", "SECRET"))
    if not (client_id and secret):
        raise ImproperlyConfigured("Set TIEOUT_OIDC_CLIENT_ID and TIEOUT_OIDC_CLIENT_SECRET with TIEOUT_OIDC_ISSUER.")
    roles = {_GROUPS + role.name: role.value for role in Role}
    if unknown := [name for name in environment if name.startswith(_GROUPS) and name not in roles]:
        raise ImproperlyConfigured(f"{unknown[0]} names no role. There are {', '.join(roles)}.")
    grants = frozenset((group, role) for name, role in roles.items() for group in _groups(environment.get(name, "")))
    if not grants:
        raise ImproperlyConfigured(f"Nobody could sign in through TIEOUT_OIDC_ISSUER. Set one of {', '.join(roles)}.")
    scopes = dict.fromkeys(["openid", *(environment.get("TIEOUT_OIDC_SCOPES") or "profile email").split()])
    claim = environment.get("TIEOUT_OIDC_GROUPS_CLAIM") or "groups"
    waiting = _groups(environment.get("TIEOUT_OIDC_WAITING_GROUPS", ""))
    return Provider(issuer, client_id, secret, " ".join(scopes), claim, grants, waiting)


def _groups(text: str) -> frozenset[str]:
    """Splits a list of groups at semicolons, since a directory's names hold commas."""
    return frozenset(filter(None, map(str.strip, text.split(";"))))
