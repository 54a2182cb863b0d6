"""Keeps an altered derived file from being read, whether a damaged disk or someone with access to the store did it.

Most derived files are named by their hash. A copy is named for what it was made from, so it has a seal: an empty file
beside it, whose name has an HMAC of the copy's name and hash under the server's secret key.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cachetools.func import ttl_cache
from django.utils.crypto import salted_hmac

from lineage_app.core.storage import Storage
from tieout_engine.digests import digest_of, file_sha256

# Ends the name of a file that failed its check. It is kept for whoever looks into that.
SET_ASIDE = ".altered"
# A failing disk changes none of a file's times.
HASH_KEPT_SECONDS = 10 * 60
# Nor does a second write within one tick of the file system's clock.
TICK_SECONDS = 1


def fetch_checked(storage: Storage, key: str, is_genuine: Callable[[str], bool]) -> Path:
    """Returns a file's local path, given a test of its hash. One that fails is set aside, and so counts as lost."""
    with suppress(FileNotFoundError):
        for _ in range(2):  # the object in S3 can be sound where this machine's copy is not
            if is_genuine(_sha256(path := storage.fetch(key))):
                break
            logging.getLogger(__name__).warning("The derived file %s has been altered, and is not used.", key)
            path.replace(path.with_name(path.name + SET_ASIDE))
    return storage.folder / key


def seal_key(key: str, sha256: str) -> str:
    """Returns the key of a copy's seal. Each content has its own, so a copy can be replaced while others read it."""
    return f"{key}.{keyed_digest(key, sha256)}"


def keyed_digest(*values: str) -> str:
    return salted_hmac("derived files", digest_of(*values), algorithm="sha256").hexdigest()[:32]


def _sha256(path: Path) -> str:
    """Returns a file's hash, from a cache while it is untouched, so that each page of rows need not read all of it."""
    status = path.stat()
    if status.st_ctime > time.time() - TICK_SECONDS:
        return file_sha256(path)
    return _cached_sha256(path, status.st_ino, status.st_size, status.st_ctime_ns)


@ttl_cache(maxsize=10_000, ttl=HASH_KEPT_SECONDS)
def _cached_sha256(path: Path, *state: int) -> str:
    return file_sha256(path)
