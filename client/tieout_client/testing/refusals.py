"""Looks in the spool for what the server refused, which may be of a later run than the server knows."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from tieout_client.emit.spool import EntryKind, Spool, kind_of


def check_none_refused(spool: Spool, run: dict[str, Any]) -> None:
    """Raises LookupError if the spool has a refused entry that may be about the job and is no older than `run`."""
    job, began = run["job"]["name"], run["started_at"] or run["ended_at"]
    since = datetime.fromisoformat(began).timestamp() * 1e9 if began else 0
    for entry in sorted(spool.refused.glob("[0-9]*-*"), reverse=True):
        if int(entry.name.partition("-")[0]) >= since and _may_be_about(entry, job):
            raise LookupError(
                f"Tieout refused lineage that may be of the last run of {job}. {entry}.txt has the reason. "
                "Correct that, and run the job again."
            )


def _may_be_about(entry: Path, job: str) -> bool:
    if kind_of(entry) == EntryKind.DBT:
        return job.count(".") >= 3  # DATABASE.SCHEMA.PROJECT.MODEL
    if kind_of(entry) != EntryKind.EVENT:
        return False
    try:
        return bool(json.loads(entry.read_bytes())["job"]["name"] == job)
    except (ValueError, LookupError, TypeError):
        return True
