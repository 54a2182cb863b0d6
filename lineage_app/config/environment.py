"""Reads the environment, and finds where an installation keeps its files and its secret key."""

import os
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from lineage_app.core.storage import write_secret

_KEPT_FOR_DEMO = ("TIEOUT_ALLOWED_HOSTS", "TIEOUT_BEHIND_HTTPS", "TIEOUT_PROXIES", "TIEOUT_LOG_", "TIEOUT_REPLAY_")


class LiteralEnv(environ.Env):  # type: ignore[misc]
    """Takes each value as written. django-environ reads one that starts with `$` as the name of another variable."""

    def get_value(self, var: str, cast: Any = None, default: Any = None, parse_default: bool = False) -> Any:
        return self.parse_value(self.ENVIRON[var], cast) if var in self.ENVIRON else default

    def positive(self, name: str, default: int) -> int:
        value = self.str(name, "") or str(default)
        if not value.isdecimal() or not int(value):
            raise ImproperlyConfigured(f"{name} must be a whole number above zero, not {value!r}.")
        return int(value)

    def one_of(self, name: str, default: str, *others: str) -> str:
        if (value := self.str(name, "").lower() or default) not in (default, *others):
            raise ImproperlyConfigured(f"{name} must be {' or '.join((default, *others))}, not {value!r}.")
        return str(value)


def home_folder() -> Path:
    if chosen := os.environ.get("TIEOUT_HOME"):
        return Path(chosen).expanduser().resolve()
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share").resolve() / "tieout"


def switch_to_demo() -> None:
    """Points the environment at the demo's folder, without any setting that leads to a real store, key or mailbox."""
    home = home_folder() / "demo"
    for name in list(os.environ):
        if name.startswith(("TIEOUT_", "DATABASE_URL", "REDIS_URL")) and not name.startswith(_KEPT_FOR_DEMO):
            del os.environ[name]
    os.environ["TIEOUT_HOME"] = str(home)


def get_or_create_secret(path: Path, *, length: int = 50) -> str:
    """Returns the secret in this file, which is generated on first use and readable by its owner alone."""
    if not path.exists():
        write_secret(path, secrets.token_urlsafe(length).encode())
    return path.read_text().strip()


def is_web_address(text: str) -> bool:
    try:
        address = urlsplit(text)
        return address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        return False
