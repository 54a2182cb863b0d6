"""Where an installation keeps its files, and its secret key."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def home_folder() -> Path:
    if chosen := os.environ.get("TIEOUT_HOME"):
        return Path(chosen).expanduser().resolve()
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share").resolve() / "tieout"


def switch_to_demo() -> None:
    """The demo has a folder of its own, and never touches a real database, broker or key."""
    os.environ["TIEOUT_HOME"] = str(home_folder() / "demo")
    for name in ("DATABASE_URL", "TIEOUT_REPLICA_URL", "REDIS_URL", "TIEOUT_JOURNAL_KEY", "TIEOUT_CHECKPOINTS"):
        os.environ.pop(name, None)


def kept_secret(path: Path, *, length: int = 50) -> str:
    """The secret in this file, generated on first use and readable by its owner alone."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(length))
            draft.flush()
            os.fsync(draft.fileno())
            # Linked, not renamed, so that processes starting together agree on one secret.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()
