"""Looks up reconciliations and their differences."""

from django.db.models import F, Q, QuerySet

from lineage_app.accounts.limits import visible
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.proofs.reconciliations import sides
from lineage_app.proofs.reconciliations.models import Reconciliation
from lineage_app.proofs.rows.differences import Differences, open_differences
from lineage_app.proofs.rows.pii_in_graph import personal_columns
from tieout_engine.backends import values
from tieout_engine.text import MASK


def visible_reconciliations(reader: User) -> QuerySet[Reconciliation]:
    """Returns the reconciliations that the reader may see, newest first. Every list and look-up starts here."""
    return visible(Reconciliation, reader).select_related("outcome", "started_by").order_by("-id")


def reconciliations_of(*snapshots: str) -> QuerySet[Reconciliation]:
    """Returns those with one of these snapshots as a side, newest first, except any of a snapshot with itself."""
    either = Reconciliation.objects.filter(Q(left__among=snapshots) | Q(right__among=snapshots))
    return either.exclude(left=F("right")).select_related("outcome").order_by("-id")


def differences_of(reconciliation: Reconciliation, *, reader: User) -> Differences | None:
    """Returns rows of difference, key, column, left and right. A column personal on either side is masked on both."""
    reader.require(Ability.READ_ROWS)
    found = reconciliation.comparison
    if found.differences is None:
        return None
    sides.index_dataset_events()
    masked: set[str] = set()
    for side, snapshot in enumerate((reconciliation.left, reconciliation.right)):
        on_left = {pair[side]: pair[0] for pair in found.compared}
        for dataset in sides.datasets_with(snapshot):
            masked.update(on_left[name] for name in personal_columns(dataset.pk, on_left))
    mask = values.literal(MASK)
    is_masked = f"field IN ({', '.join(map(values.literal, sorted(masked)))})" if masked else "FALSE"
    key = mask if masked & {name for name, _ in found.key} else "key"
    shown = [f"CASE WHEN {is_masked} THEN {mask} ELSE {side}_value END" for side in ("left", "right")]
    subject = {"reconciliation": reconciliation.pk}
    return open_differences(found.differences, ["difference", key, "field", *shown], subject, reader=reader)
