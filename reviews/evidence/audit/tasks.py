"""Background work: builds an audit pack, and checks it as its reader will before anyone gets it."""

import zipfile
from pathlib import Path
from typing import Any

from django.utils import timezone

from lineage_app.core.errors import WrongState
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles, sweeps
from lineage_app.journal.sealing.keys import load_keys
from lineage_app.snapshots import store
from reviews.evidence.archive import PackArchive
from reviews.evidence.audit.actions import BUILD_AUDIT_PACK
from reviews.evidence.audit.models import AuditPack
from reviews.evidence.audit.writer import write_members
from reviews.evidence.tasks import PACKS_KEPT
from tieout_client.audit.reader import check_audit
from tieout_client.packs import BadPack
from tieout_client.packs.reader import signed_members


@sweeps
def discard_old_packs() -> None:
    for pack in AuditPack.objects.filter(asked_at__lt=timezone.now() - PACKS_KEPT):
        if pack.is_built:
            store.remove_pack(pack.manifest_sha256)
        pack.delete()


@handles(BUILD_AUDIT_PACK, blocks=Blocks.NOTHING)
def build_pack(work: Work, lease: HeldLease) -> None:
    asked = AuditPack.objects.filter(pk=work.key, size=None, refusal="")
    if (pack := asked.first()) is None:
        return
    with store.scratch_folder() as folder:
        try:
            outcome = _write_zip(pack, folder / "pack.zip")
        except BadPack as problem:
            outcome = {"refusal": f"The journal is not as it was sealed. {problem} Have an admin run `tieout verify`."}
        except WrongState as refusal:
            outcome = {"refusal": refusal.message}
    with lease.atomic():
        asked.update(**outcome)


def _write_zip(pack: AuditPack, path: Path) -> dict[str, Any]:
    row, key = AuditPack.objects.filter(pk=pack.pk), load_keys().current
    with zipfile.ZipFile(path, "w") as file:
        archive = PackArchive(file)
        # Checking it takes about as long again.
        write_members(archive, pack, path.parent, lambda done, total: row.update(done=done, total=2 * total))
        manifest_sha256 = archive.sign(key)
    with signed_members(path, [key.public]) as members:
        check_audit(members)
    size = path.stat().st_size
    store.publish_pack(path, manifest_sha256)
    return {"size": size, "manifest_sha256": manifest_sha256}
