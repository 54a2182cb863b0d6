"""Keeps an altered derived file from being read, whether a damaged disk or someone with access to the store did it.

Most derived files are named by their hash. A copy is named for what it was made from, so it has a seal: an empty file
beside it, whose name has an HMAC of the copy's name and hash under the server's secret key.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from django.utils.crypto import salted_hmac

from lineage_app.core.storage import Storage, recent_sha256
from tieout_engine.digests import digest_of

# Ends the name of a file that failed its check. It is kept for whoever looks into that.
SET_ASIDE = ".altered"


def fetch_checked(storage: Storage, key: str, is_genuine: Callable[[str], bool]) -> Path:
    """Returns a file's local path, given a test of its hash. One that fails is set aside, and so counts as lost."""
    with suppress(FileNotFoundError):
        for _ in range(2):  # the object in S3 can be sound where this machine's copy is not
            if is_genuine(recent_sha256(path := storage.fetch(key))):
                break
            logging.getLogger(__name__).warning("The derived file %s has been altered, and is not used.", key)
            path.replace(path.with_name(path.name + SET_ASIDE))
    return storage.folder / key


def seal_key(key: str, sha256: str) -> str:
    """Returns the key of a copy's seal. Each content has its own, so a copy can be replaced while others read it."""
    return f"{key}.{keyed_digest(key, sha256)}"


def keyed_digest(*values: str) -> str:
    return salted_hmac("derived files", digest_of(*values), algorithm="sha256").hexdigest()[:32]
