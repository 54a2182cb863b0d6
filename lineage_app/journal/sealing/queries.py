"""Reads the latest checkpoint."""

from lineage_app.core.errors import NotFound
from lineage_app.journal.sealing.models import Checkpoint
from tieout_engine.errors import BadInput


def latest_checkpoint() -> Checkpoint:
    if (checkpoint := Checkpoint.objects.order_by("size").last()) is None:
        raise NotFound("No checkpoint has been signed yet.")
    return checkpoint


def signed_size(size: int | None) -> int:
    """Returns the size of tree to prove against, by default the latest checkpoint's. Raises BadInput beyond that."""
    latest = latest_checkpoint().size
    if size and size > latest:
        raise BadInput(f"The latest checkpoint has {latest:,} entries.", field="size")
    return size or latest
