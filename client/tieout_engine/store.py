"""Defines the store in which the engine finds snapshots, and keeps the files that it works out from them."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from tieout_engine.digests import file_sha256


class Store(Protocol):
    """The engine believes a derived file or a copy that exists, so a store that others can write has to check them."""

    def path_of(self, name: str) -> Path:
        """Returns the file of a snapshot, or of item records, by its `sha256:` name."""

    def is_intact(self, name: str) -> bool:
        """Returns whether that file is there, and still has its hash."""

    def derived_path(self, digest: str) -> Path:
        """Returns the place of a Parquet file that was worked out from others. It may not exist yet."""

    def copy_path(self, name: str, form: str) -> Path:
        """Returns the place of a stored file's Parquet copy, or of its index. `form` is a digest of how it is made."""

    def publish(self, draft: Path, path: Path) -> None:
        """Moves a finished file to a place that `derived_path` or `copy_path` gave."""

    def scratch_folder(self) -> AbstractContextManager[Path]:
        """Gives an empty folder for the length of a block."""


class FolderStore:
    """Keeps the files in one folder, for work that needs no server."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, file: Path) -> str:
        """Moves a file into the store, and returns its name."""
        name = f"sha256:{file_sha256(file)}"
        self.publish(file, self.path_of(name))
        return name

    def path_of(self, name: str) -> Path:
        return self.folder / Path(name.removeprefix("sha256:")).name  # a name from a pack must not lead elsewhere

    def is_intact(self, name: str) -> bool:
        return (path := self.path_of(name)).is_file() and name == f"sha256:{file_sha256(path)}"

    def derived_path(self, digest: str) -> Path:
        return self.path_of(f"{digest}.parquet")

    def copy_path(self, name: str, form: str) -> Path:
        return self.derived_path(f"{name}-{form}")

    def publish(self, draft: Path, path: Path) -> None:
        draft.replace(path)

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            yield Path(folder)
