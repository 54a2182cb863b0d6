"""Background work: builds a pack, and checks it as its reader will before anyone gets it."""

import zipfile
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.db.models import Q
from django.http import Http404
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.core.errors import WrongState
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles, sweeps
from lineage_app.journal.sealing.keys import load_keys
from lineage_app.proofs.rows.engine import on_failure, workspace
from lineage_app.snapshots import store
from reviews.evidence.actions import BUILD_PACK
from reviews.evidence.archive import PackArchive
from reviews.evidence.contents import PackContents
from reviews.evidence.models import Pack
from reviews.evidence.pack_writer import STAGES, write_members
from reviews.filings.queries import find_filing, require_unexpired
from tieout_client.packs import BadPack
from tieout_client.packs.reader import checked_pack
from tieout_engine.errors import Refused
from tieout_engine.verdicts import Unproven

PACKS_KEPT = timedelta(days=7)


@sweeps
def discard_old_packs() -> None:
    is_old = Q(asked_at__lt=timezone.now() - PACKS_KEPT) | Q(filing__progress__expired_at__isnull=False)
    for pack in Pack.objects.filter(is_old):
        store.remove_pack(pack.basis)
        Pack.objects.filter(pk=pack.pk, asked_at=pack.asked_at).delete()


@handles(BUILD_PACK, blocks=Blocks.NOTHING)
def build_pack(work: Work, lease: HeldLease) -> None:
    asked = Pack.objects.filter(pk=work.key, size=None, refusal="")
    if (pack := asked.first()) is None:
        return
    with store.scratch_folder() as folder:
        outcome: dict[str, Any] = {}
        try:
            if contents := _contents_if_unchanged(pack):
                with on_failure("The pack could not be built."):
                    outcome = _write_zip(pack, contents, folder / "pack.zip")
        except Unproven as fault:
            outcome = _refusal(fault.verdict.reason)
        # It was read over many statements, so it holds together only if nothing changed meanwhile.
        is_current = outcome and _contents_if_unchanged(pack)
        if is_current and "size" in outcome:
            store.publish_pack(folder / "pack.zip", pack.basis)
    with lease.atomic():
        if is_current:
            asked.update(**outcome)
        else:
            asked.delete()  # whoever is waiting asks again, on the new evidence


def _contents_if_unchanged(pack: Pack) -> PackContents | None:
    reader = User.objects.get(pk=pack.reader_id)
    try:
        require_unexpired(pack.filing_id)
        contents = PackContents(reader, find_filing(reader, pack.filing_id), pack.code)
        return contents if contents.basis == pack.basis else None
    except (Http404, WrongState):
        return None


def _write_zip(pack: Pack, contents: PackContents, path: Path) -> dict[str, Any]:
    row, key = Pack.objects.filter(pk=pack.pk), load_keys().current

    try:
        with workspace() as space, zipfile.ZipFile(path, "w") as file:
            archive = PackArchive(file)
            snapshots = write_members(archive, contents, space, lambda done: row.update(done=done, total=STAGES))
            manifest_sha256 = archive.sign(key)
        with checked_pack(path, [key.public], path.parent):
            included = {each.name for each in snapshots.listed.values() if each.member}
    except BadPack as problem:
        return _refusal(f"The stored filing disagrees with its evidence, so it gets no pack. {problem} Tell an admin.")
    except Refused as refusal:
        return _refusal(refusal.message)
    return {
        "size": path.stat().st_size,
        "manifest_sha256": manifest_sha256,
        "snapshots_left_out": len(snapshots.listed) - len(included),
        "personal_snapshots": sorted(included & snapshots.personal),
    }


def _refusal(reason: str) -> dict[str, Any]:
    return {"refusal": reason, "asked_at": timezone.now()}
