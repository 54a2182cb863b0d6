"""Finds what a run takes from the machine that it runs on: the time zone, and the version of DuckDB."""

import os
import sys
import time
from functools import cache
from pathlib import Path

_UTC = ("UTC", "Etc/UTC", "Etc/GMT", "GMT", "UCT", "Etc/UCT", "Zulu", "Universal")


def time_zone() -> str:
    """Returns the name of the machine's time zone, such as America/New_York. It is empty if that is not known."""
    return zone_named((os.environ.get("TZ") or _linked_zone()).lstrip(":").rpartition("zoneinfo/")[2])


def zone_named(name: str) -> str:
    if name in _UTC or (not name and time.timezone == 0 and not time.daylight):
        return "UTC"
    return name if "/" in name and not name.startswith("/") else ""


def duckdb_facet() -> dict[str, str] | None:
    """Returns the `processing_engine` facet for the DuckDB that this process has loaded, if it has one."""
    duckdb = sys.modules.get("duckdb")
    return {"name": "DuckDB", "version": duckdb.__version__} if duckdb else None


def zone_parameter(zone: str) -> dict[str, str]:
    """Returns the run parameter that states a session's zone. UTC has its own, which the fingerprint leaves out."""
    return {"session_time_zone" if zone == "UTC" else "time_zone": zone} if zone else {}


@cache
def _linked_zone() -> str:
    link = Path("/etc/localtime")
    return str(link.readlink()) if link.is_symlink() else ""
