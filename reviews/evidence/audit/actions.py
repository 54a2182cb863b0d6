"""Requests an audit pack, and opens it for download."""

from typing import IO

from django.db import transaction
from django.db.models import QuerySet

from lineage_app.accounts.limits import require_unlimited
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import Gone, NotFound, WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.queries import refuse_if_stopped
from lineage_app.journal import actions as journal
from lineage_app.snapshots import store
from reviews.evidence.audit.models import AuditPack
from tieout_client.audit.entries import Days

BUILD_AUDIT_PACK = "audit.build_pack"


def visible_packs(reader: User) -> QuerySet[AuditPack]:
    """Returns the packs, newest first. Each spans all entities and periods, so a limited auditor is refused."""
    require_unlimited(reader.require(Ability.AUDIT))
    return AuditPack.objects.order_by("-pk")


@transaction.atomic
def request_pack(days: Days, *, actor: User) -> AuditPack:
    """Queues a pack of the journal as it now is, unless the same one is waiting to be started."""
    pack = visible_packs(actor).filter(reader=actor, **days._asdict(), total=0, refusal="").first()
    pack = pack or AuditPack.objects.create(**days._asdict(), reader=actor)
    # This entry also shows the pack's reader that the journal had got past the last day.
    journal.record("audit_pack_requested", days._asdict(), actor=actor)
    request_work(BUILD_AUDIT_PACK, [pack.pk])
    return pack


def find_pack(reader: User, pack_id: int) -> AuditPack:
    """Returns a pack that is built or on its way. Raises WrongState if it is neither."""
    if (pack := visible_packs(reader).filter(pk=pack_id).first()) is None:
        raise NotFound(f"There is no audit pack {pack_id}. One is kept for a week, so ask for another.")
    if pack.refusal:
        raise WrongState(pack.refusal)
    if not pack.is_built:
        refuse_if_stopped(BUILD_AUDIT_PACK, pack.pk)
    elif not store.has_pack(pack.manifest_sha256):
        raise Gone("The pack's file is no longer kept. Ask for another.")
    return pack


def open_pack(pack: AuditPack, *, reader: User) -> IO[bytes]:
    """Journals the download, and only then opens the pack's file."""
    facts = {"first": pack.first, "last": pack.last, "manifest_sha256": pack.manifest_sha256}
    journal.record("audit_pack_exported", facts, actor=reader)
    return store.pack_path(pack.manifest_sha256).open("rb")
