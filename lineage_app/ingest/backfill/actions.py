"""Starts backfills, and registers their sources."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.leases import HeldLease, wait_for_lease
from lineage_app.ingest.backfill.models import Backfill, Source
from lineage_app.journal import actions as journal
from lineage_app.snapshots import store
from tieout_engine.errors import BadInput
from tieout_engine.formats.encodings import codec_named
from tieout_engine.text import storable

RUN_BACKFILL = "backfill.run"


def backfill_from_upload(
    name: str, pieces: Iterable[bytes], *, namespace: str = "", job_namespace: str = "", encoding: str = "", actor: User
) -> Backfill:
    actor.require(Ability.SEND_LINEAGE)
    encoding = encoding and codec_named(encoding)
    named = {"origin": storable(name), "namespace": namespace, "job_namespace": job_namespace, "encoding": encoding}
    backfill = Backfill(kind=Backfill.Kind.UPLOAD, started_by=actor, limited_to=list(actor.namespaces), **named)
    with store.staged(pieces) as file:
        if not file.size:
            raise BadInput("The file is empty.", field="file")
        with lock_upload(file.name):
            file.keep()
            backfill.stored_as = file.name
            return start(backfill)


def lock_upload(stored_as: str) -> AbstractContextManager[HeldLease]:
    """Keeps a file that is sent again from being removed as read before its new backfill is saved."""
    return wait_for_lease(f"backfill.upload {stored_as}")


def backfill_from_source(source: Source, *, actor: User | None) -> Backfill:
    """Starts a backfill from a registered source. Without an actor, it is an automatic try for a gap."""
    if actor:
        actor.require(Ability.SEND_LINEAGE)
    if Backfill.objects.filter(origin=source.address, state=Backfill.State.RUNNING).exists():
        raise WrongState("A backfill from this source is under way.")
    kind = Backfill.Kind.PATH if source.address.startswith("/") else Backfill.Kind.MARQUEZ
    return start(Backfill(kind=kind, origin=source.address, started_by=actor, is_automatic=actor is None))


@transaction.atomic
def start(backfill: Backfill, *, in_background: bool = True) -> Backfill:
    backfill.save()
    names = ("id", "kind", "origin", "stored_as", "is_automatic", "limited_to")
    facts = {name: getattr(backfill, name) for name in names}
    journal.record("backfill_started", facts, actor=backfill.started_by)
    if in_background:
        request_work(RUN_BACKFILL, [backfill.pk])
    return backfill


@transaction.atomic
def add_source(address: str, *, actor: User) -> Source:
    """Registers a folder or a Marquez server. Only an admin may, since the server reads or connects to it."""
    actor.require(Ability.REGISTER_SOURCES)
    source, is_new = Source.objects.get_or_create(address=_clean_address(address.strip()), defaults={"added_by": actor})
    if is_new:
        journal.record("source_added", {"address": source.address}, actor=actor)
    return source


@transaction.atomic
def remove_source(source: Source, *, actor: User) -> None:
    actor.require(Ability.REGISTER_SOURCES)
    journal.record("source_removed", {"address": source.address}, actor=actor)
    source.delete()


def _clean_address(address: str) -> str:
    if address.startswith("/"):
        if store.overlaps_home(folder := Path(address).resolve()):
            raise BadInput("A source cannot hold Tieout's own folder, or lie inside it.", field="address")
        if not folder.is_dir():
            raise BadInput("The server has no such folder.", field="address")
        return str(folder)
    with suppress(ValueError):
        parts = urlsplit(address)
        has_extras = parts.username or parts.query or parts.fragment
        if parts.scheme in ("http", "https") and parts.hostname and not has_extras:
            return address.rstrip("/")
    raise BadInput("Give a folder's whole path, or a Marquez server's address without a password.", field="address")
