from dataclasses import dataclass

from lineage_app.common.errors import WrongState
from lineage_app.journal.models import Unsealed
from lineage_app.sealing import outside
from lineage_app.sealing.keys import load_keys
from lineage_app.sealing.models import Checkpoint
from lineage_app.sealing.tree import sealed_size
from reviews.integrity.actions import is_under_way
from reviews.integrity.models import Verification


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
    found = Status(Verification.objects.order_by("pk").last(), is_under_way(), checkpoint, max(since, 0))
    try:
        keys = load_keys()
    except WrongState:
        return found
    found.public_key, found.checkpoints_kept_in = str(keys.current.public), str(outside.place_of(keys.name))
    return found
