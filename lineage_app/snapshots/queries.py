"""Looks up whether snapshots and derived files are stored, and what pointers held."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import UNSET, UnsetType

from lineage_app.core.errors import Gone, WrongState
from lineage_app.snapshots import store
from lineage_app.snapshots.models import Capture, ExpiredFile, Snapshot, awaits_parts
from tieout_engine.digests import digest_of


class SnapshotStatus(NamedTuple):
    is_stored: bool = False
    has_expired: bool = False
    encoding: str | UnsetType = UNSET


def snapshot_status(name: str) -> SnapshotStatus:
    return snapshot_statuses([name])[name]


def snapshot_statuses(names: Iterable[str]) -> defaultdict[str, SnapshotStatus]:
    known = Snapshot.objects.filter(name__among=set(names) - {""})
    found = {
        name: SnapshotStatus(not (expired or is_waiting), bool(expired), encoding or UNSET)
        for name, expired, encoding, is_waiting in known.values_list("name", "expired", "encoding", awaits_parts())
    }
    return defaultdict(SnapshotStatus, found)


def when_expired(digest: str | None) -> datetime | None:
    """Returns when a derived file expired, or None if it has not or has been worked out again since."""
    expired = ExpiredFile.objects.filter(pk=digest).first() if digest else None
    return expired.expired_at if expired and not store.derived_path(expired.name).exists() else None


def derived_file(digest: str, holding: str) -> Path:
    """Returns a derived file's path. Raises Gone or WrongState, with `holding` for what the file held."""
    if (path := store.derived_path(digest)).exists():
        return path
    if expired_at := when_expired(digest):
        raise Gone(f"These {holding} expired on {expired_at:%Y-%m-%d}, with the evidence that they came from.")
    raise WrongState(f"The file of these {holding} is missing from the store, or altered. Restore it from a backup.")


class PointerMention(NamedTuple):
    """A pointer as one run names it. The same address can hold other bytes for the next run."""

    run_id: str
    is_output: bool
    pointer: str

    @property
    def key(self) -> str:
        return digest_of(*self)


def captures_of(mentions: Iterable[PointerMention]) -> dict[PointerMention, Capture]:
    by_key = {mention.key: mention for mention in mentions}
    return {by_key[each.key]: each for each in Capture.objects.filter(key__among=list(by_key))}
