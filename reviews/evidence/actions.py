"""Requests an evidence pack, and opens it for download."""

from datetime import timedelta
from typing import IO

from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.queries import live, refuse_if_stopped
from lineage_app.journal import actions as journal
from lineage_app.snapshots import store
from reviews.evidence.contents import PackContents
from reviews.evidence.models import Pack
from reviews.filings.queries import find_filing, find_line, require_unexpired
from tieout_engine.verdicts import Status

BUILD_PACK = "evidence.build_pack"
# Its cause may have been corrected by then.
REFUSALS_KEPT = timedelta(minutes=1)


def request_pack(filing_id: int, code: str = "", *, reader: User) -> Pack:
    """Returns the pack for today's evidence, and queues it if it is not built. Raises WrongState if it cannot be."""
    reader.require(Ability.READ_ROWS)
    filing = find_line(reader, filing_id, code).filing if code else find_filing(reader, filing_id)
    require_unexpired(filing.pk)
    # Working out the basis at each poll would slow the build, which drops the pack anyway if the evidence changes.
    queued = live(BUILD_PACK).values("key")
    if underway := Pack.objects.filter(pk__in=queued, filing=filing, code=code, reader=reader, size=None, refusal=""):
        return underway[0]
    pack, lines = Pack(filing=filing, code=code, reader=reader), filing.lines.all()
    if (lines.filter(code=code) if code else lines).filter(proof__status=Status.PENDING).exists():
        return pack
    pack.basis = PackContents(reader, filing, code).basis
    known = Pack.objects.filter(pk=pack.basis).first()
    if known is None or _is_stale(known):
        with transaction.atomic():
            if known:
                Pack.objects.filter(pk=known.pk, asked_at=known.asked_at).delete()
            Pack.objects.bulk_create([pack], ignore_conflicts=True)
            request_work(BUILD_PACK, [pack.basis])
        return pack
    if known.refusal:
        raise WrongState(known.refusal)
    if not known.is_built:
        refuse_if_stopped(BUILD_PACK, known.basis)
    return known


def open_pack(pack: Pack) -> IO[bytes]:
    """Journals the download, and only then opens the pack's file."""
    facts = {"filing": pack.filing_id, "line": pack.code or None, "manifest_sha256": pack.manifest_sha256}
    journal.record("pack_exported", facts | {"personal_snapshots": pack.personal_snapshots}, actor=pack.reader)
    return store.pack_path(pack.basis).open("rb")


def _is_stale(pack: Pack) -> bool:
    if pack.refusal:
        return pack.asked_at < timezone.now() - REFUSALS_KEPT
    return pack.is_built and not store.has_pack(pack.basis)
