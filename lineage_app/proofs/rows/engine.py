"""Opens the engine's workspace on this server's store, within the limits in its settings."""

from contextlib import AbstractContextManager

from django.db import DatabaseError

from lineage_app.core.replay_limits import limits
from lineage_app.snapshots import store
from tieout_engine import workspace as engine


def workspace() -> AbstractContextManager[engine.Workspace]:
    return engine.workspace(store, limits())


def on_failure(reason: str) -> AbstractContextManager[None]:
    """Turns a failure into Unproven as the engine's `on_failure` does, but lets database errors through."""
    return engine.on_failure(reason, retrying=(OSError, DatabaseError))
