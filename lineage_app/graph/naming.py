"""Finds a dataset by the name that a person knows it by."""

from django.db.models import Q

from lineage_app.graph.models import Dataset
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

MAX_CHOICES = 3


def datasets_called(name: str) -> list[Dataset]:
    """The first few, by their whole name or its end, as dbt's `schedule_rc` is `bank.main.schedule_rc`."""
    called = Dataset.objects.filter(Q(name=name) | Q(name__endswith=f".{name}"))
    return list(called.order_by("namespace", "name")[:MAX_CHOICES])


def only_dataset_called(name: str) -> Dataset:
    if not (found := datasets_called(name)):
        raise BadInput(f"No event has named {quoted(name)}. For a dataset that has yet to come, give its namespace.")
    if len(found) > 1:
        choices = "; ".join(f"{quoted(each.name)} in {quoted(each.namespace)}" for each in found)
        raise BadInput(f"Several datasets are called so: {choices}. Give the namespace and the whole name.")
    return found[0]
