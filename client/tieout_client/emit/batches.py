"""Keeps a stream's open batch in a file, so that it outlasts its process, and spools it as a run.

The file's first line is JSON: the run's event, short of its id, times and snapshots. The records follow, with three
bytes that UTF-8 never has as their punctuation. Its writer holds a lock on it, so one without a lock is abandoned.
"""

import fcntl
import hashlib
import json
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from tieout_client.emit import events
from tieout_client.emit.outbox import Outbox
from tieout_client.emit.record_lines import fields_of, line_of
from tieout_client.emit.spool import EntryKind, Spool, label_of

# Comes between the line that was read and the line that was written, where they differ.
BECAME = b"\xfd"
# Ends a record. One without it was cut short.
END = b"\xfe"
# Says that the records before it are stored. Any after the last one are in doubt.
STORED = b"\xff"

# Takes the text of a row's key by column, and the id of the run that may have stored it.
IsStored = Callable[[dict[str, str], str], object]

logger = logging.getLogger("tieout_client")


class Batch:
    """Holds the lock on one batch's file, which is named `START-STREAM.RUN.batch`."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path, self._descriptor = path, descriptor

    @classmethod
    def begin(cls, spool: Spool, stream: str, run_id: str, event: events.Document) -> Self:
        """Makes an empty batch, or raises OSError."""
        spool.folder.mkdir(0o700, parents=True, exist_ok=True)
        spool.batches.mkdir(exist_ok=True)
        path = spool.batches / f"{time.time_ns():020}-{stream}.{run_id}.batch"
        # Locked under another name, or another process could take it for abandoned.
        draft = path.with_name(f".{uuid.uuid4().hex}")
        batch = cls(path, os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666))
        try:
            fcntl.flock(batch._descriptor, fcntl.LOCK_EX)
            batch.write(json.dumps(event).encode() + b"\n")
            draft.replace(path)
        except OSError:
            batch.close()
            draft.unlink()
            raise
        return batch

    def write(self, content: bytes) -> None:
        while content:
            content = content[os.write(self._descriptor, content) :]

    def close(self) -> None:
        os.close(self._descriptor)

    def spool(self, outbox: Outbox, is_stored: IsStored | None = None) -> bool:
        """Spools the batch as a run, and removes its file. Without `is_stored`, one in doubt stays, and gives False.

        The run depends on the file alone, so a process that is killed in here makes the next one send the same run.
        """
        started, run_id = int(self.path.name.partition("-")[0]), label_of(self.path)
        header, _, body = self.path.read_bytes().partition(b"\n")
        try:
            event = json.loads(header)
        except ValueError:
            outbox.spool.set_aside(self.path, "The batch is damaged, as by a power cut.")
            outbox.note_loss(OSError(f"the batch {self.path.name} is damaged"))
            return True
        stored, _, in_doubt = body.rpartition(STORED)
        records = stored.replace(STORED, b"").split(END)[:-1]
        for record in in_doubt.split(END)[:-1]:
            if is_stored is None:
                return False
            if is_stored(_key_of(record, event["outputs"][0]), run_id):
                records.append(record)
        if records:
            _spool_snapshots(event, records, outbox)
            event["run"]["runId"] = run_id
            ended = max(self.path.stat().st_mtime_ns, started + 1000)  # a file's clock lags by milliseconds
            outbox.add_event(event | {"eventType": "START", "eventTime": _time(started), "outputs": []})
            outbox.add_event(event | {"eventType": "COMPLETE", "eventTime": _time(ended)})
        self.path.unlink()
        return True


def recover(outbox: Outbox, stream: str = "", is_stored: IsStored | None = None) -> int:
    """Spools the batches that were abandoned, oldest first, and returns how many have to stay.

    Without the name of a stream, it takes those of any.
    """
    left = 0
    for batch in _abandoned(outbox.spool, stream):
        try:
            left += not batch.spool(outbox, is_stored)
        except Exception as error:  # `is_stored` can raise anything, and its message may quote a row
            logger.error("%s stays until the stream can recover it, after a %s.", batch.path, type(error).__name__)
            left += 1
    return left


def _abandoned(spool: Spool, stream: str) -> Iterator[Batch]:
    for path in sorted(spool.batches.glob(f"*{stream}.*.batch")):
        with suppress(OSError), closing(Batch(path, descriptor := os.open(path, os.O_RDWR))) as batch:
            # Not lockf, which would let a process take the batch of another of its own streams.
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.exists():
                yield batch


def _spool_snapshots(event: events.Document, records: list[bytes], outbox: Outbox) -> None:
    """Spools what was read and what was written, and names each in the event."""
    read = written = b"".join(records)
    if BECAME in read:
        read, written = (b"".join([record.split(BECAME)[side] for record in records]) for side in (0, -1))
    last, sha256 = b"", ""
    for lines, [dataset] in ((read, event["inputs"]), (written, event["outputs"])):
        if (content := line_of(_columns(dataset)) + lines) != last:
            last, sha256 = content, hashlib.sha256(content).hexdigest()
            outbox.add(EntryKind.SNAPSHOT, content, sha256)
        dataset["facets"] |= events.facets(version={"datasetVersion": f"sha256:{sha256}"})


def _columns(dataset: events.Document) -> list[str]:
    return [field["name"] for field in dataset["facets"]["schema"]["fields"]]


def _key_of(record: bytes, written: events.Document) -> dict[str, str]:
    row = dict(zip(_columns(written), fields_of(record.split(BECAME)[-1]), strict=True))
    return {tag["field"]: row[tag["field"]] for tag in written["facets"]["tags"]["tags"] if tag["key"] == "row_key"}


def _time(nanoseconds: int) -> str:
    return (datetime.fromtimestamp(0, UTC) + timedelta(microseconds=nanoseconds // 1000)).isoformat()
