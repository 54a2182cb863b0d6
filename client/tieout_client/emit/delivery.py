"""Sends a spool's entries. One is removed only when the server has it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from tieout_client.api import BLOCK_BYTES, Api, ServerRefused, ServerUnreachable
from tieout_client.emit.spool import MB, EntryKind, Spool, format_of, kind_of, label_of
from tieout_engine.versions import Format

BATCH_EVENTS, BATCH_BYTES = 500, 4 * MB
# One file may be at fault. After this many it is the server, and the rest wait.
MAX_FAILED_FILES = 5
# To check a part, the server takes as long as it would to hash so many more bytes.
_PART_BYTES = MB // 2
_ROUTES: dict[str, str] = {
    EntryKind.ITEMS: "/item-records",
    EntryKind.REPORT: "/pipeline-reports",
    EntryKind.DBT: "/backfills?name=dbt-target.zip",
}
# The content is at fault. Any other refusal, as of a token, can pass.
_PERMANENT = (400, 413, 422)

logger = logging.getLogger("tieout_client")


def deliver(spool: Spool, api: Api, entries: Sequence[Path]) -> None:
    """Sends the entries in order, so that a snapshot precedes its event. Raises if any is left to try again."""
    failures: list[Exception] = []
    for kind, some in groupby(entries, kind_of):
        if kind == EntryKind.EVENT:
            for batch in _batches(some):
                _send_events(spool, api, batch)
            continue
        for entry in some:
            try:
                if len(failures) < MAX_FAILED_FILES:
                    _send_file(spool, api, entry)
            except (ServerRefused, ServerUnreachable) as error:
                failures.append(error)  # the events may still get through
    spool.remove_unused_parts()
    if failures:
        raise failures[0]


def _batches(entries: Iterator[Path]) -> Iterator[dict[Path, bytes]]:
    batch, size = {}, 0
    for entry in entries:
        with suppress(FileNotFoundError):
            batch[entry] = entry.read_bytes()
            size += len(batch[entry])
        if size > BATCH_BYTES or len(batch) == BATCH_EVENTS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _send_events(spool: Spool, api: Api, batch: dict[Path, bytes]) -> None:
    entries = list(batch)
    try:
        reply = api.send("POST", "/lineage/batch", b"[%s]" % b",".join(batch.values()))
    except ServerRefused as refusal:
        if refusal.status not in _PERMANENT:
            raise
        if len(entries) == 1:
            _set_aside(spool, entries[0], str(refusal))
            return
        for half in (entries[: len(entries) // 2], entries[len(entries) // 2 :]):
            _send_events(spool, api, {entry: batch[entry] for entry in half})
        return
    if reply is not None and "failed_events" not in reply:
        raise ServerUnreachable(f"The reply from {api.url} is not Tieout's.")
    for failed in reply["failed_events"] if reply else ():
        _set_aside(spool, entries[failed["index"]], failed["reason"])
    for entry in entries:
        entry.unlink(missing_ok=True)


def _send_file(spool: Spool, api: Api, entry: Path) -> None:
    try:
        if (kind := kind_of(entry)) == EntryKind.SNAPSHOT:
            reply = _send_snapshot(api, entry)
        elif kind == EntryKind.PARTS:
            reply = _send_parts(api, entry)
        elif kind in _ROUTES:
            reply = api.upload("POST", _ROUTES[kind], entry)
        else:
            objection = Format.SPOOL.objection_to(format_of(entry)) or "is of a kind that this client does not know"
            _set_aside(spool, entry, f"It {objection}.")
            return
    except FileNotFoundError:
        return  # another process has sent it
    except ServerRefused as refusal:
        if refusal.status not in _PERMANENT:
            raise
        _set_aside(spool, entry, str(refusal))
        return
    if not reply or reply.keys().isdisjoint(("id", "snapshot")):
        raise ServerUnreachable(f"The reply from {api.url} is not Tieout's.")
    spool.remove(entry)


def _send_snapshot(api: Api, entry: Path) -> Any:
    """Uploads a snapshot, unless it is large and the server has it. One job's output is the next one's input."""
    path, size = f"/snapshots/sha256:{label_of(entry)}", entry.stat().st_size
    if size <= BLOCK_BYTES:
        return api.upload("PUT", path, entry)
    # The server hashes a file that it has before it answers. This answer comes at once, and shows that it is up.
    _known(api, "/snapshots/none")
    with api.allowing_for(size):
        return _known(api, path) or api.upload("PUT", path, entry)


def _send_parts(api: Api, entry: Path) -> Any:
    """Uploads a table's list, and then whatever the server says that it lacks, which can be further lists.

    The list goes first, so that the server keeps the parts that it has from the moment at which it says so.
    """
    files = {f"sha256:{file.name}": file for file in entry.iterdir()}
    size = sum(file.stat().st_size + _PART_BYTES for file in files.values())
    _known(api, "/snapshots/none")
    waiting, reply = [f"sha256:{label_of(entry)}"], None
    with api.allowing_for(size):
        while waiting:
            if not (file := files.pop(name := waiting.pop(), None)):
                continue  # a table can have one part twice
            reply = api.upload("PUT", f"/snapshots/{name}", file)
            if "missing" not in (reply or ()):
                raise ServerUnreachable(f"The server at {api.url} does not take tables in parts. Upgrade it.")
            waiting += reply["missing"]
    return reply


def _known(api: Api, path: str) -> dict[str, object] | None:
    try:
        return dict(api.send("GET", path) or ())
    except ServerRefused:
        return None


def _set_aside(spool: Spool, entry: Path, reason: str) -> None:
    logger.error("Tieout refused %s, which is kept in %s: %s", entry.name, spool.refused, reason)
    spool.set_aside(entry, reason)
