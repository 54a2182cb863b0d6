from collections.abc import Iterable

import msgspec
from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.common.errors import BadInput
from lineage_app.formats.events import SNAPSHOT_NAME
from lineage_app.journal import actions as journal
from lineage_app.journal.signals import evidence_arrived
from lineage_app.snapshots import store
from lineage_app.snapshots.models import Snapshot


def store_snapshot(name: str, pieces: Iterable[bytes], *, actor: User) -> bool:
    """Returns whether it is new. Sending one again mends a damaged copy."""
    actor.require(Ability.SEND_LINEAGE)
    name = name.lower()
    if not SNAPSHOT_NAME.fullmatch(name):
        raise BadInput("A snapshot's name is sha256: and the 64 hex digits of its hash.", field="snapshot")
    was_intact = Snapshot.objects.filter(name=name).exists() and store.is_intact(name)
    size = store.save(name, pieces)
    draft = journal.Draft.of("snapshot", msgspec.json.encode({"name": name, "size": size}), identity=name.encode())
    with transaction.atomic():
        entry_ids = journal.append([draft], actor=actor)
        for entry_id in entry_ids:
            Snapshot.objects.create(name=name, size=size, entry_id=entry_id)
        if not was_intact:
            evidence_arrived.send(Snapshot, subjects={name})
    return bool(entry_ids)
