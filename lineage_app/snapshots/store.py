"""The store of snapshots, the files derived from them, and evidence packs. It lies in a folder or in S3.

Every path here is local. With S3 it is this machine's copy, which is downloaded when it is first asked for.
A derived file is checked whenever its path is asked for, and is not there if it has been altered.
"""

import hashlib
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

from lineage_app.core.addresses import read_address
from lineage_app.core.s3 import S3Storage
from lineage_app.core.storage import FolderStorage, Storage, write_pieces
from lineage_app.snapshots.tampering import SET_ASIDE, fetch_checked, keyed_digest, seal_key
from tieout_engine.digests import digest_of, file_sha256
from tieout_engine.errors import BadInput
from tieout_engine.formats.part_lists import MAX_DEPTH, MAX_LIST_MB, PartList, decode, read_list, starts_a_list
from tieout_engine.sizes import MB

ABANDONED_AFTER_SECONDS = 24 * 60 * 60


def path_of(name: str) -> Path:
    """Returns the file of a snapshot, or of anything else that is stored under its `sha256:` name."""
    return _storage().fetch(_snapshot_key(name), _hash_in(name))


def derived_path(digest: str) -> Path:
    """Returns the place of a Parquet file that was worked out from snapshots, and is named by its own hash."""
    return fetch_checked(_storage(), _derived_key(digest), lambda found: found == digest)


def copy_path(name: str, form: str) -> Path:
    """Returns the place of a stored file's copy in another form. The copy is removed with the file."""
    # Keyed, so that the copies from before a change of the secret key are passed over, and not taken for altered.
    storage, key = _storage(), f"{_copies_prefix(name)}{keyed_digest(form)}.parquet"
    return fetch_checked(storage, key, lambda found: storage.fetch(seal_key(key, found)).exists())


def pack_path(basis: str) -> Path:
    return _storage().fetch(_pack_key(basis))


def has_pack(basis: str) -> bool:
    return _storage().stat(_pack_key(basis)) is not None


def publish_pack(draft: Path, basis: str) -> None:
    _storage().publish(_pack_key(basis), draft)


def remove_pack(basis: str) -> None:
    _storage().delete(_pack_key(basis))


def is_intact(name: str) -> bool:
    """Returns whether the file is there, and still has the hash in its name."""
    return _storage().is_intact(_snapshot_key(name), _hash_in(name))


def measure(name: str) -> tuple[str, int] | None:
    """Returns the hash and size of what the store holds under this name. It trusts no copy, and repairs nothing."""
    return _measure(_snapshot_key(name))


def stored_list(name: str) -> PartList | None:
    """Returns the list of parts that the store holds under this name, if it does. Like `measure`, it trusts no copy."""
    with suppress(FileNotFoundError, BadInput):
        pieces = _storage().read(_snapshot_key(name))
        if starts_a_list(start := next(pieces, b"")):
            return decode(b"".join([start, *islice(pieces, MAX_LIST_MB)]))
    return None


def measure_derived(digest: str) -> tuple[str, int] | None:
    return _measure(_derived_key(digest))


def _measure(key: str) -> tuple[str, int] | None:
    digest, size = hashlib.sha256(), 0
    with suppress(FileNotFoundError):
        for piece in _storage().read(key):
            digest.update(piece)
            size += len(piece)
        return digest.hexdigest(), size
    return None


def holds(name: str) -> bool:
    return _storage().stat(_snapshot_key(name)) is not None


def stamp_of(name: str) -> int | None:
    """Returns a number that changes when the file or a part of it is touched or repaired, or None if it is lost."""
    return stamps()(name)


def stamps() -> Callable[[str], int | None]:
    """Returns a `stamp_of` that looks at each file once, however many lists share it."""
    storage = _storage()

    @cache
    def stamp(name: str, depth: int = 0) -> int | None:
        if not (name and (found := storage.stat(_snapshot_key(name)))):
            return None
        if found.size <= MAX_LIST_MB * MB and depth < MAX_DEPTH:
            with suppress(FileNotFoundError, BadInput):  # then its own stamp has changed
                if listed := read_list(path_of(name)):
                    return int(digest_of(found.stamp, [stamp(each, depth + 1) for each in listed.files])[:15], 16)
        return found.stamp

    return stamp


def size_of(name: str) -> int:
    """Returns the file's size, or zero if it is lost."""
    return found.size if (found := _storage().stat(_snapshot_key(name))) else 0


def save(name: str, pieces: Iterable[bytes], *, check: Callable[[Path], object] | None = None) -> int:
    """Stores the bytes, and returns their size. Nothing is kept if they have another name, or `check` raises."""
    with staged(pieces) as file:
        if file.name != name:
            raise BadInput(f"The bytes that arrived are {file.name}, not {name}.", field="snapshot")
        if check:
            check(file.draft)
        file.keep()
    return file.size


def add(pieces: Iterable[bytes]) -> tuple[str, int]:
    """Stores the bytes, and returns their name and size."""
    with staged(pieces) as file:
        file.keep()
    return file.name, file.size


class Staged(NamedTuple):
    draft: Path
    name: str
    size: int

    def keep(self) -> None:
        if not is_intact(self.name):
            _storage().publish(_snapshot_key(self.name), self.draft)


@contextmanager
def staged(pieces: Iterable[bytes]) -> Iterator[Staged]:
    """Writes the bytes to scratch space. They are stored only if the block calls `keep`."""
    with scratch_folder() as scratch:
        draft = scratch / "upload"
        yield Staged(draft, f"sha256:{write_pieces(draft, pieces)}", draft.stat().st_size)


def remove(name: str) -> None:
    """Removes a stored file, and its copies in other forms."""
    storage, prefix = _storage(), _copies_prefix(name)
    on_this_machine = FolderStorage(storage.folder).find(prefix)
    for key in [*{*on_this_machine, *storage.find(prefix)}, _snapshot_key(name)]:
        storage.delete(key)


def remove_derived(digest: str) -> None:
    storage, key = _storage(), _derived_key(digest)
    FolderStorage(storage.folder).delete(key + SET_ASIDE)
    storage.delete(key)


def publish(draft: Path, path: Path) -> None:
    """Moves a finished file to a place that `derived_path` or `copy_path` gave."""
    storage = _storage()
    key = path.relative_to(storage.folder).as_posix()
    if "-" in path.name:  # a copy, whose seal has to be there first
        storage.write(seal_key(key, file_sha256(draft)), b"")
    storage.publish(key, draft)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Gives an empty folder on the store's own file system, so that publishing is a rename."""
    root: Path = settings.TIEOUT_HOME / "scratch"
    root.mkdir(exist_ok=True)
    for left_by_a_crash in root.iterdir():
        with suppress(FileNotFoundError):
            if left_by_a_crash.stat().st_mtime < time.time() - ABANDONED_AFTER_SECONDS:
                shutil.rmtree(left_by_a_crash, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=root) as folder:
        yield Path(folder)


def overlaps_home(folder: Path) -> bool:
    """Returns whether reading all that is in the folder could reach Tieout's own files."""
    home = settings.TIEOUT_HOME.resolve()
    return bool(home.is_relative_to(folder) or folder.is_relative_to(home))


def _storage() -> Storage:
    chosen = settings.TIEOUT_STORE
    return S3Storage(read_address(chosen)) if chosen else FolderStorage(settings.TIEOUT_HOME)


def _hash_in(name: str) -> str:
    return name.removeprefix("sha256:")


def _snapshot_key(name: str) -> str:
    return _key("snapshots", _hash_in(name))


def _derived_key(digest: str) -> str:
    return _key("derived", f"{digest}.parquet")


def _copies_prefix(name: str) -> str:
    return _key("derived", f"{_hash_in(name)}-")


def _pack_key(basis: str) -> str:
    return _key("packs", f"{basis}.zip")


def _key(area: str, file_name: str) -> str:
    return f"{area}/{file_name[:2]}/{file_name}"
