"""The Merkle tree's leaves and nodes, and its signed checkpoints."""

from django.db import models
from django.utils import timezone

from lineage_app.journal.models import Entry, Evidence


class Seal(Evidence):
    """An entry's leaf. Ids can commit out of order, so its place is given only once it has committed."""

    index = models.BigIntegerField(primary_key=True)
    # Without a constraint, which would lock each entry as it is sealed. `check_journal` finds one that is missing.
    entry = models.OneToOneField(Entry, models.PROTECT, related_name="seal", db_constraint=False)
    leaf = models.BinaryField(max_length=32)


class Node(Evidence):
    """The hash of a whole subtree. Only the higher ones are kept."""

    # In the order of the tree's growth: see `tree.node_key`.
    key = models.BigIntegerField(primary_key=True)
    hash = models.BinaryField(max_length=32)


class Checkpoint(Evidence):
    size = models.BigIntegerField(primary_key=True)
    note = models.TextField()
    made_at = models.DateTimeField(default=timezone.now)
