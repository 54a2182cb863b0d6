"""Works out the version of a pipeline's code: its git commit, or else a digest of its files.

For a job without SQL, this is all that tells an edit from what was approved.
"""

import hashlib
import inspect
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_CODE = (".py", ".sql", ".yml", ".yaml")
_LIBRARIES = {"site-packages", "dist-packages"}
_NOT_CODE = {"__pycache__", "node_modules", "target", *_LIBRARIES}
_OURS = ("tieout_client", "tieout_engine")


@cache
def version_of(filename: str, *, has_sql: bool = False) -> str:
    """Returns the version of the code that a file is part of.

    It is worked out once, since a process goes on running the code that it loaded. Code without a file, as in a
    notebook, is in no commit, so it gets one only as a label beside its SQL.
    """
    if not (file := Path(filename).resolve()).is_file():
        return _git_version(Path.cwd(), ".") if has_sql else ""
    root = file.parent
    while (root / "__init__.py").is_file() and (root.parent / "__init__.py").is_file():
        root = root.parent
    return _git_version(file.parent, file.name) or _files_version(root, file)


@cache
def is_library(module: str, filename: str) -> bool:
    """Returns whether a module is Python's, Tieout's or installed, and so no part of a pipeline's own code."""
    path = Path(filename)
    is_installed = path.is_relative_to(Path(os.__file__).parent) or not _LIBRARIES.isdisjoint(path.parts)
    return is_installed or filename == "built-in" or module in _OURS


def project_version(folder: Path) -> str:
    """Returns the version of all the code in a folder, such as a dbt project."""
    return _git_version(folder, ".") or _files_version(folder.resolve())


def _git_version(folder: Path, name: str) -> str:
    """Returns the commit, with a digest of any uncommitted edits. It is empty outside git, or for an ignored file."""
    try:
        listing = ("ls-files", "--cached", "--others", "--exclude-standard")
        if not _git(folder, "--literal-pathspecs", *listing, "--", name):
            return ""
        commit = _git(folder, "rev-parse", "--short=12", "HEAD").decode().strip()
        edits = _git(folder, "diff", "HEAD", "--binary", "--no-ext-diff", "--no-color", "--submodule=diff")
        new = _git(folder, "ls-files", "-z", "--others", "--exclude-standard", "--", *(f":/*{each}" for each in _CODE))
        digest = hashlib.sha256(edits + new)
        for each in filter(None, new.split(b"\0")):
            digest.update((folder / os.fsdecode(each)).read_bytes())
    except (OSError, subprocess.SubprocessError):
        return ""
    return f"{commit}+uncommitted.{digest.hexdigest()[:12]}" if edits or new else commit


def _git(folder: Path, *arguments: str) -> bytes:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=10
    ).stdout


def _files_version(root: Path, running: Path | None = None) -> str:
    """Returns a digest of the code files, the same wherever they are installed. It is empty if one cannot be read."""
    digest = hashlib.sha256()
    try:
        files = {str(each.relative_to(root)): each for each in _code_under(root)}
        files |= _other_code(running, set(files.values())) if running else {}
        for name, file in sorted(files.items()):
            digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(file.read_bytes()).digest())
    except OSError:
        return ""
    return f"files.{digest.hexdigest()[:16]}" if files else ""


def _code_under(root: Path) -> Iterator[Path]:
    """Yields the code files in a folder. It does not descend from one that holds many projects, such as a home."""
    if root.name in _LIBRARIES:
        return
    is_shared = str(root) in (root.anchor, os.environ.get("HOME"), tempfile.gettempdir())
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not is_shared and _may_hold_code(Path(folder, name))]
        files = (Path(folder, name) for name in names if name.endswith(_CODE) and not name.startswith("."))
        yield from filter(Path.is_file, files)


def _may_hold_code(folder: Path) -> bool:
    is_environment = os.access(folder / "pyvenv.cfg", os.F_OK)  # Path.exists raises for a folder that is not ours
    return not (folder.name.startswith(".") or folder.name in _NOT_CODE or is_environment)


def _other_code(file: Path, covered: set[Path]) -> dict[str, Path]:
    """Returns the file and the imported modules that are not yet covered, apart from installed libraries."""
    found = {} if file in covered else {file.name: file}
    for name, path in _modules():
        if not is_library(name, str(path)) and path.is_file() and path.resolve() not in covered:
            found[name] = path
    return found


def _modules() -> Iterator[tuple[str, Path]]:
    for name, module in sys.modules.copy().items():
        # Not through getattr, which would make a lazy module load itself.
        filename = inspect.getattr_static(module, "__file__", None)
        if isinstance(filename, str) and filename.endswith(".py") and not name.startswith(("__mp_main__", *_OURS)):
            yield name, Path(filename)
