"""Writes an audit pack's members in one pass over the journal, which reads only the payloads that the pack holds."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import msgspec

from lineage_app.core.database.cursors import stream_rows
from lineage_app.core.errors import WrongState
from lineage_app.core.web.secrets import masker
from lineage_app.graph.stored_secrets import StoredSecrets
from lineage_app.journal.models import Payload as StoredPayload
from lineage_app.journal.sealing import envelopes
from lineage_app.journal.sealing.actions import seal_entries, sign_checkpoint
from lineage_app.journal.sealing.keys import load_keys
from lineage_app.journal.sealing.models import Seal
from reviews.evidence.archive import PackArchive
from reviews.evidence.audit.models import AuditPack
from tieout_client import audit, packs, workbooks
from tieout_client.audit.entries import may_be_masked, topic_of
from tieout_client.audit.lists import Lists
from tieout_client.audit.reader import Payload, add_entry, read_envelope
from tieout_client.proofs.notes import open_checkpoint
from tieout_engine.errors import TooLarge
from tieout_engine.versions import Format

LEAVES_AT_ONCE = 10_000
# Is told how many of how many entries are done.
Progress = Callable[[int, int], object]


def write_members(archive: PackArchive, pack: AuditPack, scratch: Path, progress: Progress) -> None:
    """Writes all of a pack but its manifest."""
    seal_entries()
    note, lists = sign_checkpoint().note, Lists(pack.days)
    checkpoint, _ = open_checkpoint(note, load_keys().public_keys)
    stated = {"format": Format.AUDIT.latest, "first": pack.first, "last": pack.last}
    archive.add_json(audit.RANGE, stated | {"built_for": pack.reader.username, "asked_at": pack.asked_at})
    archive.add(packs.CHECKPOINT, [note])
    with (path := scratch / "payloads.jsonl").open("wb") as payloads:  # a zip takes one member at a time
        archive.add(audit.ENVELOPES, _envelopes(checkpoint.size, lists, payloads, progress))
    archive.add_file(audit.PAYLOADS, path)
    for sheet in (sheets := lists.sheets(checkpoint)):
        try:
            workbooks.check_size(len(list(sheet.rows)), len(sheet.header))
        except TooLarge:
            raise WrongState(
                f"The sheet {sheet.name} has more rows than a workbook holds. Choose fewer days."
            ) from None
    archive.add(audit.WORKBOOK, workbooks.workbook_pieces(sheets))


def _envelopes(size: int, lists: Lists, payloads: IO[bytes], progress: Progress) -> Iterator[bytes]:
    """Yields the lines of all envelopes, and meanwhile gives the audited entries to `lists` and `payloads`."""
    redaction = StoredSecrets().redaction()
    for start in range(0, size, LEAVES_AT_ONCE):
        progress(start, size)
        seals = Seal.objects.filter(index__gte=start, index__lt=min(start + LEAVES_AT_ONCE, size)).order_by("index")
        leaves = list(map(envelopes.envelope, stream_rows(seals.values_list(*envelopes.fields_of("entry")))))
        audited = {}
        for envelope in map(read_envelope, leaves):
            lists.count(envelope.kind, envelope.received_at)
            if topic_of(envelope.kind):
                audited[envelope.entry] = envelope
        stored = StoredPayload.objects.filter(pk__among=audited).order_by("entry__seal__index")
        for each in stored.iterator(chunk_size=20):
            envelope = audited[each.pk]
            shown = content = each.content.decode()
            if may_be_masked(envelope.kind):
                shown = redaction(masker().stored(content.encode(), is_event=False).decode())
            payloads.write(msgspec.json.encode(payload := Payload(each.pk, shown, shown != content)) + b"\n")
            add_entry(lists, envelope, payload)
        yield b"\n".join([*leaves, b""])
    progress(size, size)
