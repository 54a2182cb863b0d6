"""Datasets and jobs by a part of their name."""

from typing import Any

from django.db.models import BooleanField, F, Func, Value
from django.db.models.functions import Upper

from lineage_app.formats.secrets.redaction import Redaction
from lineage_app.graph.models import Dataset, Job
from lineage_app.marquez import datasets, jobs
from lineage_app.marquez.parameters import period_of
from lineage_app.marquez.shapes import Shape


class Like(Func):
    """SQL's LIKE. `icontains` would escape the wildcards, and a regular expression could be made to backtrack."""

    arg_joiner = " LIKE "
    template = r"(%(expressions)s ESCAPE '\')"
    output_field = BooleanField()


def results(query: dict[str, Any], redaction: Redaction) -> Shape:
    """Returns the matching datasets and jobs. As in Marquez, `totalCount` counts only what is returned."""
    found = _matches(query, redaction) if query["q"] else []
    return {"totalCount": len(found), "results": found}


def _matches(query: dict[str, Any], redaction: Redaction) -> list[Shape]:
    conditions = period_of(query, "updated") | ({"namespace": query["namespace"]} if "namespace" in query else {})
    sides = [
        model.objects.filter(Like(Upper("name"), Upper(Value(f"%{query['q']}%"))))
        .exclude(name__in=redaction.names_hidden_from(query["q"]))
        .annotate(kind=Value(kind), updated=updated)
        .filter(**conditions)
        .values_list("kind", "namespace", "name", "updated")
        for kind, model, updated in (("dataset", Dataset, datasets.updated_at()), ("job", Job, jobs.updated_at()))
        if query.get("filter", kind) == kind
    ]
    newest_first = [] if query["sort"] == "name" else [F("updated").desc(nulls_last=True)]
    rows = sides[0].union(*sides[1:], all=True).order_by(*newest_first, "name", "namespace", "kind")
    return [
        {"type": kind.upper(), "name": name, "namespace": space, "updatedAt": at, "nodeId": f"{kind}:{space}:{name}"}
        for kind, space, name, at in rows[: query["limit"]]
    ]
