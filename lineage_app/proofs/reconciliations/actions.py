"""Uploads the sides of a reconciliation, and starts it."""

from collections.abc import Mapping, Sequence

from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.work.actions import request_work
from lineage_app.journal import actions as journal
from lineage_app.proofs.reconciliations import comparison, sides
from lineage_app.proofs.reconciliations.models import Reconciliation
from lineage_app.snapshots.actions import snapshot_name, store_snapshot
from lineage_app.snapshots.models import Snapshot
from lineage_app.snapshots.parts import why_not_stored
from lineage_app.snapshots.queries import snapshot_status
from tieout_engine.digests import stream_sha256
from tieout_engine.errors import BadInput
from tieout_engine.formats.encodings import UNKNOWN, codec_named, decode, encoding_of, first_word, is_code_page, read_as
from tieout_engine.sizes import MB

# Up to this size, a request waits to hear whether its columns exist.
CHECKED_AT_ONCE_BYTES = 20 * MB
COMPARE = "reconciliations.compare"


def start_reconciliation(
    *, left: str, right: str, key: Sequence[str], columns: Mapping[str, str], ignore: Sequence[str], actor: User
) -> Reconciliation:
    actor.require(Ability.RECONCILE)
    if not key:
        raise BadInput("Name the columns that identify a row.", field="key")
    snapshots = _uploaded(left, "left"), _uploaded(right, "right")
    facts = {"left": snapshots[0].name, "right": snapshots[1].name, "key": key, "columns": columns, "ignore": ignore}
    asked = Reconciliation(**facts, started_by=actor)
    if sum(snapshot.size for snapshot in snapshots) <= CHECKED_AT_ONCE_BYTES:
        comparison.check_request(asked)
    with transaction.atomic():
        asked.entry_id = journal.record("reconciliation_started", facts, actor=actor)
        asked.save()
        request_work(COMPARE, [asked.pk])
    return asked


def upload_side(file: "File[bytes]", *, encoding: str, actor: User) -> tuple[str, str]:
    """Stores a file as a snapshot to reconcile, which does not make it any dataset's. Returns its name and a note.

    A stored snapshot's text never changes, since results rest on it. To read it in another code page, a copy is stored.
    """
    name = f"sha256:{stream_sha256(file)}"
    is_text = b"\0" not in next(file.chunks())
    stored = sides.table_of(name).csv_encoding
    file.seek(0)
    if is_text and (stored == UNKNOWN or not Snapshot.objects.filter(name=name).exists()):
        encoding = encoding_of(file, encoding)  # it may have no dataset to tag, so an unclear one is asked about now
    if encoding and (stored == UNKNOWN or (is_code_page(stored) and codec_named(stored) != codec_named(encoding))):
        if sides.datasets_with(name).exists():
            raise BadInput(
                f"It is stored with the encoding {stored}. Give its dataset a csv_encoding tag to change that."
            )
        text = decode(b"".join(file.chunks()), encoding)
        name, _ = upload_side(ContentFile(text.encode()), encoding="utf-8", actor=actor)
        return name, f"{read_as(encoding, first_word(text))} It was stored as {stored} before, so a UTF-8 copy is used."
    store_snapshot(name, file.chunks(), encoding=encoding, ability=Ability.RECONCILE, actor=actor)
    if not is_code_page(encoding := stored or snapshot_status(name).encoding or ""):
        return name, ""
    return name, read_as(encoding, first_word(b"".join(file.chunks()).decode(encoding, "replace")))


def _uploaded(name: str, field: str) -> Snapshot:
    name = snapshot_name(name, field=field)
    if snapshot := Snapshot.objects.stored().filter(name=name).first():
        return snapshot
    if snapshot_status(name).has_expired:
        raise BadInput("This snapshot has expired. Upload it again, if there is a copy.", field=field)
    raise BadInput(f"This snapshot {why_not_stored(name)}.", field=field)
