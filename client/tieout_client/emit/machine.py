"""What a run takes from where it runs: its code's version, and the time zone."""

import hashlib
import os
import subprocess
import time
from functools import cache
from pathlib import Path

_CODE = ("*.py", "*.sql", "*.yml", "*.yaml")
_UTC = ("UTC", "Etc/UTC", "Etc/GMT", "GMT", "UCT", "Etc/UCT", "Zulu", "Universal")


@cache
def git_version(folder: Path) -> str:
    """The commit, with a digest of any uncommitted edits. Empty outside git.

    Asked once a process, whose code does not change under it.
    """
    try:
        commit = _git(folder, "rev-parse", "--short=12", "HEAD").decode().strip()
        edits = _git(folder, "diff", "HEAD", "--binary", "--no-ext-diff", "--no-color")
        new = _git(folder, "ls-files", "-z", "--others", "--exclude-standard", "--", *(f":/{each}" for each in _CODE))
        digest = hashlib.sha256(edits + new)
        for name in filter(None, new.split(b"\0")):
            digest.update((folder / os.fsdecode(name)).read_bytes())
    except (OSError, subprocess.SubprocessError):
        return ""
    return f"{commit}+uncommitted.{digest.hexdigest()[:12]}" if edits or new else commit


def _git(folder: Path, *arguments: str) -> bytes:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=10
    ).stdout


def time_zone() -> str:
    """Its name, as in America/New_York. Empty where the machine does not say."""
    return zone_named((os.environ.get("TZ") or _linked_zone()).lstrip(":").rpartition("zoneinfo/")[2])


def zone_named(name: str) -> str:
    if name in _UTC or (not name and time.timezone == 0 and not time.daylight):
        return "UTC"
    return name if "/" in name and not name.startswith("/") else ""


def zone_parameter(zone: str) -> dict[str, str]:
    """Returns the run parameter that states a session's zone. UTC has its own, which the fingerprint leaves out."""
    return {"session_time_zone" if zone == "UTC" else "time_zone": zone} if zone else {}


@cache
def _linked_zone() -> str:
    link = Path("/etc/localtime")
    return str(link.readlink()) if link.is_symlink() else ""
