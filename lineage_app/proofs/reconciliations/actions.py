"""Uploads the sides of a reconciliation, and starts it."""

from collections.abc import Mapping, Sequence

from django.core.files import File
from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.work.actions import request_work
from lineage_app.journal import actions as journal
from lineage_app.proofs.reconciliations import comparison
from lineage_app.proofs.reconciliations.models import Reconciliation
from lineage_app.snapshots.actions import snapshot_name, store_snapshot
from lineage_app.snapshots.models import Snapshot
from tieout_engine.digests import stream_sha256
from tieout_engine.errors import BadInput
from tieout_engine.formats.encodings import encoding_of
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


def upload_side(file: "File[bytes]", *, encoding: str, actor: User) -> str:
    """Stores a file as a snapshot to reconcile, and returns its name. That does not make it any dataset's."""
    name = f"sha256:{stream_sha256(file)}"
    is_text = b"\0" not in next(file.chunks())
    if is_text and not Snapshot.objects.filter(name=name).exists():
        # It may have no dataset to tag afterwards, so an unclear encoding is asked about before it is stored.
        file.seek(0)
        encoding = encoding_of(file, encoding)
    store_snapshot(name, file.chunks(), encoding=encoding, ability=Ability.RECONCILE, actor=actor)
    return name


def _uploaded(name: str, field: str) -> Snapshot:
    if snapshot := Snapshot.objects.filter(name=snapshot_name(name, field=field)).first():
        if hasattr(snapshot, "expired"):
            raise BadInput("This snapshot has expired. Upload it again, if there is a copy.", field=field)
        return snapshot
    raise BadInput("This snapshot has not been uploaded.", field=field)
