"""Reads the last verification and the latest checkpoint."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.urls import reverse

from lineage_app.accounts.models import User
from lineage_app.core.errors import WrongState
from lineage_app.core.work.queries import live
from lineage_app.journal.models import Unsealed
from lineage_app.journal.sealing import external_checkpoints
from lineage_app.journal.sealing.keys import load_keys
from lineage_app.journal.sealing.models import Checkpoint
from lineage_app.journal.sealing.tree import sealed_size
from reviews.evidence.integrity.actions import VERIFY
from reviews.evidence.integrity.models import Result, Verification
from reviews.signoff.blockers import Blocker, blocks_every_filing


@dataclass
class Status:
    last: Verification | None
    is_under_way: bool
    checkpoint: Checkpoint | None
    entries_since_checkpoint: int
    # Neither is known if the key has been lost.
    public_key: str | None = None
    checkpoints_kept_in: str | None = None


def status() -> Status:
    checkpoint = Checkpoint.objects.order_by("size").last()
    since = sealed_size() + Unsealed.objects.count() - (checkpoint.size if checkpoint else 0)
    is_under_way = live(VERIFY).exists()
    found = Status(Verification.objects.order_by("pk").last(), is_under_way, checkpoint, max(since, 0))
    try:
        keys = load_keys()
    except WrongState:
        return found
    found.public_key = str(keys.current.public)
    found.checkpoints_kept_in = str(external_checkpoints.storage_of(keys.name))
    return found


@blocks_every_filing
def failed_verification(reader: User | None) -> Iterator[Blocker]:
    """Blocks signatures until a verification passes, since what would be signed may have been altered."""
    last = Verification.objects.order_by("pk").only("result").last()
    if last and not last.has_passed:
        what = "Verification failed" if last.result == Result.FAILED else "Verification could not be finished"
        why = "The stored evidence may not be as it was written. No filing can be signed until a verification passes."
        yield Blocker(what, why, "" if reader and reader.is_limited else reverse("integrity"))
