"""Finds a dataset by the name that a person knows it by."""

from django.db.models import Q

from lineage_app.common.errors import BadInput
from lineage_app.common.text import quoted
from lineage_app.graph.models import Dataset

MAX_CHOICES = 3


def only_dataset_called(name: str) -> Dataset:
    """By its whole name or its end, as dbt's `schedule_rc` is `bank.main.schedule_rc`. It never picks among several."""
    called = Dataset.objects.filter(Q(name=name) | Q(name__endswith=f".{name}")).order_by("namespace", "name")
    found = list(called[:MAX_CHOICES])
    if not found:
        raise BadInput(f"No event has named {quoted(name)}. For a dataset that has yet to come, give its namespace.")
    if len(found) > 1:
        choices = "; ".join(f"{quoted(each.name)} in {quoted(each.namespace)}" for each in found)
        raise BadInput(f"Several datasets are called so: {choices}. Give the namespace and the whole name.")
    return found[0]
