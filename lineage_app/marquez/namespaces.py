"""Namespaces in Marquez's shape. To Tieout one is only a part of a name, with no owner, description or dates."""

from lineage_app.graph.models import Dataset, Job
from lineage_app.marquez.shapes import Shape


def exists(name: str) -> bool:
    return Dataset.objects.filter(namespace=name).exists() or Job.objects.filter(namespace=name).exists()


def describe(name: str) -> Shape:
    return {"name": name, **dict.fromkeys(["createdAt", "updatedAt", "ownerName", "description"]), "isHidden": False}


def listing(page: slice) -> Shape:
    names = Dataset.objects.values_list("namespace").union(Job.objects.values_list("namespace"))
    return {"namespaces": [describe(name) for (name,) in names.order_by("namespace")[page]]}
