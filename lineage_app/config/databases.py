"""The DATABASES setting."""

import sqlite3
from pathlib import Path
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

Database = dict[str, Any]
OLDEST_SQLITE = (3, 35)  # for RETURNING


def databases(url: str, replica_url: str, *, home: Path, pool_size: int) -> dict[str, Database]:
    if not url:
        if replica_url:
            raise ImproperlyConfigured("TIEOUT_REPLICA_URL needs DATABASE_URL to be set too.")
        return {"default": _sqlite(home / "tieout.sqlite3")}
    found = {"default": _postgresql("DATABASE_URL", url, pool_size, timeout_seconds=10)}
    if replica_url:  # it is not waited for, since the primary can answer
        found["replica"] = _postgresql("TIEOUT_REPLICA_URL", replica_url, pool_size, timeout_seconds=2)
    return found


def _sqlite(path: Path) -> Database:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        found, needed = (".".join(map(str, each)) for each in (sqlite3.sqlite_version_info, OLDEST_SQLITE))
        raise ImproperlyConfigured(
            f"This Python has SQLite {found}, and Tieout needs {needed} or later. "
            "Use a Python with a newer SQLite, or set DATABASE_URL to PostgreSQL."
        )
    options = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "cached_statements": 1024,  # preparing a statement takes longer than running most
        # Without recursive triggers, INSERT OR REPLACE would slip past the guards on evidence.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA recursive_triggers=ON",
    }
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": path, "OPTIONS": options, "CONN_MAX_AGE": 300}


def _postgresql(name: str, url: str, pool_size: int, *, timeout_seconds: int) -> Database:
    if not url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured(f"{name} must start with postgresql://, or be unset.")
    given = environ.Env.db_url_config(url)
    defaults = {
        # A server that has vanished is noticed within a minute.
        "connect_timeout": 5,
        "keepalives_idle": 20,
        "keepalives_interval": 5,
        "keepalives_count": 4,
        "tcp_user_timeout": 3000 * timeout_seconds,  # keepalives are not sent while data is unacknowledged
        # Django's own cursors never prepare a statement. The journal's insert does.
        "prepare_threshold": 5,
        # The pool backs off between attempts until it gives up, and the next request starts it afresh.
        "pool": {"min_size": 1, "max_size": pool_size, "timeout": timeout_seconds, "reconnect_timeout": 2},
    }
    return {**given, "ENGINE": "lineage_app.core.database.postgresql", "OPTIONS": defaults | given.get("OPTIONS", {})}
