"""Finds a dataset by the name that a person knows it by."""

from collections.abc import Mapping
from typing import Any

from django.db.models import F, Q, TextField, Value
from django.db.models.functions import Concat

from lineage_app.core.errors import NotFound
from lineage_app.core.web.secrets import masker
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset, Job
from tieout_engine.errors import BadInput
from tieout_engine.names import Name
from tieout_engine.text import quoted
from tieout_engine.traces import Table

MAX_CHOICES = 3


def datasets_called(name: str) -> list[Dataset]:
    """Returns the first few datasets with this name or ending, as `schedule_rc` ends `bank.main.schedule_rc`."""
    called = Dataset.objects.filter(Q(name=name) | Q(name__endswith=f".{name}"))
    return list(called.order_by("namespace", "name")[:MAX_CHOICES])


def originals_named(name: str, export: Dataset | Table) -> list[Dataset]:
    """Returns the datasets that an `export_of` tag could mean. A name in the export's own namespace comes first."""
    datasets = Dataset.objects.alias(path=Concat(F("namespace"), Value("/"), F("name"), output_field=TextField()))
    named: list[Dataset] = list(
        datasets.filter(Q(name=name) | Q(path=name)).exclude(namespace=export.namespace, name=export.name)
    )
    return [each for each in named if each.namespace == export.namespace] or named


def only_dataset_called(name: str) -> Dataset:
    if not (found := datasets_called(name)):
        raise BadInput(f"No event has named {quoted(name)}. For a dataset that has yet to come, give its namespace.")
    if len(found) > 1:
        choices = "; ".join(f"{quoted(each.name)} in {quoted(each.namespace)}" for each in found)
        raise BadInput(f"Several datasets are called so: {choices}. Give the namespace and the whole name.")
    return found[0]


def as_shown(name: Name) -> Name:
    """Returns a name as pages, exports and the API show it: without a credential that 1.0.0 stored in it."""
    return Name(*map(masker().text, name))


def as_query(name: Name) -> dict[str, str]:
    """Returns the parameters that name a dataset or a job in a link: its key, if the page would mask its name."""
    return name._asdict() if as_shown(name) == name else {"named": name_key(name)}


def name_in_query(query: Mapping[str, Any], model: type[Dataset] | type[Job]) -> Name:
    if "named" not in query:
        return Name(query.get("namespace", ""), query.get("name", ""))
    if found := model.objects.filter(key=query["named"]).values_list("namespace", "name").first():
        return Name(*found)
    raise NotFound(f"The address names a {model._meta.verbose_name} that is not known.")
