"""Seals entries into the Merkle tree, signs checkpoints, and rotates the key."""

import logging
import secrets
from datetime import timedelta
from time import monotonic
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Max, Min
from django.utils import timezone

from lineage_app.core.database.bulk import insert_rows
from lineage_app.core.errors import WrongState
from lineage_app.core.work.leases import is_held, wait_for_lease
from lineage_app.core.work.lifetime import stopping
from lineage_app.journal import actions as journal
from lineage_app.journal.models import Entry, Unsealed
from lineage_app.journal.sealing import envelopes, external_checkpoints
from lineage_app.journal.sealing.keys import Keys, Retired, key_file, load_keys, new_name, save_keys
from lineage_app.journal.sealing.models import Checkpoint, Node, Seal
from lineage_app.journal.sealing.tree import LOWEST_KEPT, Tree, node_key, sealed_size
from tieout_client.proofs import merkle, notes

BATCH_ENTRIES = 5000
SIGN_EVERY = timedelta(minutes=1)
# People's decisions and signatures do not wait for that.
_SIGNED_AT_ONCE = ("filing_", "proposal_")
# One signer at a time, so that the latest kept outside never goes back, and no retired key signs.
_SIGNING = "checkpoint"
_may_sign_from = 0.0

logger = logging.getLogger(__name__)


def seal_pending() -> None:
    """Seals all that has committed, and signs a checkpoint if one is due."""
    kinds = seal_entries()
    last, size = Checkpoint.objects.order_by("size").last(), sealed_size()
    is_urgent = any(kind.startswith(_SIGNED_AT_ONCE) for kind in kinds)
    is_due = is_urgent or last is None or last.made_at < timezone.now() - SIGN_EVERY
    try:
        if is_due and size > (last.size if last else 0):
            sign_checkpoint()
    except (WrongState, OSError) as problem:
        logger.error("No checkpoint was signed. %s", problem)


def seal_without_waiting() -> None:
    """Seals entries for the graph's builder. It signs only if no other signer or slow store would hold that up."""
    global _may_sign_from
    if (started := monotonic()) < _may_sign_from or is_held(_SIGNING):
        seal_entries()
    else:
        seal_pending()
        _may_sign_from = monotonic() + 4 * (monotonic() - started)


def seal_entries() -> set[str]:
    """Seals the waiting entries and returns their kinds. It needs no lock: of two sealers, one fails and retries."""
    kinds: set[str] = set()
    # Those that come later have woken a sealer themselves. Under steady traffic, waiting for none would never end.
    newest = Unsealed.objects.aggregate(newest=Max("pk"))["newest"]
    while newest and not stopping.is_set():
        size = sealed_size()
        if not (rows := _waiting(newest)):
            break
        frontier, seals, nodes = Tree().frontier(size), [], []
        for row in rows:
            seals.append((frontier.size, row[0], leaf := merkle.leaf_hash(envelopes.envelope(row))))
            nodes += frontier.append(leaf, LOWEST_KEPT)
        try:
            _store(seals, nodes)
        except IntegrityError:
            if sealed_size() == size:
                raise
        kinds.update(row[1] for row in rows)
    return kinds


def _waiting(newest: int) -> list[tuple[Any, ...]]:
    waiting = Unsealed.objects.filter(pk__lte=newest).order_by("pk")
    ends = waiting[:BATCH_ENTRIES].aggregate(first=Min("pk"), last=Max("pk"))
    if ends["first"] is None:
        return []
    # By range, because a planner that takes the tables for small would read the whole journal for each batch.
    entries = Entry.objects.filter(pk__range=(ends["first"], ends["last"]), unsealed__isnull=False).order_by("pk")
    return list(entries.values_list(*envelopes.FIELDS))


@transaction.atomic
def _store(seals: list[tuple[int, int, bytes]], nodes: list[merkle.Subtree]) -> None:
    insert_rows(Seal, ["index", "entry_id", "leaf"], seals)
    insert_rows(Node, ["key", "hash"], [(node_key(level, number), node) for level, number, node in nodes])
    sealed = Seal.objects.filter(index__range=(seals[0][0], seals[-1][0])).values("entry")
    Unsealed.objects.filter(pk__gte=seals[0][1], pk__lte=seals[-1][1], pk__in=sealed).delete()


def sign_checkpoint() -> Checkpoint:
    """Signs all that is sealed. Raises WrongState if that does not continue the history that is kept outside."""
    with wait_for_lease(_SIGNING):
        keys, size, tree = load_keys(), sealed_size(), Tree()
        _require_continuity(keys, size, tree)
        if (checkpoint := Checkpoint.objects.filter(size=size).first()) is None:
            note = keys.current.sign(notes.Checkpoint(keys.name, size, tree.root_of(0, size)).text)
            checkpoint = Checkpoint(size, note)
        # Outside first: if that fails, nothing says that it was done, and it is tried again.
        external_checkpoints.write(keys.name, checkpoint.note)
        Checkpoint.objects.bulk_create([checkpoint], ignore_conflicts=True)
    return checkpoint


def rotate_key(*, after_loss: str = "") -> Keys:
    """Replaces the signing key, and returns the new keys.

    `after_loss` is the reason for going on from a history that the key or the kept checkpoints do not vouch for.
    The journal then gets a new name, so that nobody can take it for the old one.
    """
    with wait_for_lease(_SIGNING):
        seal_entries()
        old = None if after_loss and not key_file().exists() else load_keys()
        size, seed = sealed_size(), secrets.token_bytes(32)
        if old and not after_loss:
            _require_continuity(old, size, Tree())
            new = Keys(old.name, seed, [*old.retired, Retired(str(old.current.public), size)], old.first_size)
        else:
            new = Keys(new_name(), seed, first_size=size + 1)
        facts = {"old": old and str(old.current.public), "new": str(new.current.public), "after_loss": after_loss}
        with transaction.atomic():
            journal.record("journal_key_rotated", facts, actor=None)
            save_keys(new, replace=True)
        seal_entries()
    sign_checkpoint()
    return new


def _require_continuity(keys: Keys, size: int, tree: Tree) -> None:
    if (note := external_checkpoints.read(keys.name, external_checkpoints.LATEST)) is None:
        return
    try:
        kept, _ = notes.open_checkpoint(note, keys.public_keys)
    except notes.BadNote as problem:
        raise WrongState(f"The last checkpoint that is kept outside {problem}.") from None
    if kept.size > size or tree.root_of(0, kept.size) != kept.root:
        raise WrongState("The journal does not continue the last checkpoint that is kept outside. Run `tieout verify`.")
