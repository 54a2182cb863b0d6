"""OpenLineage events, written briefly."""

from urllib.parse import urlencode


def dataset(name, *, namespace="warehouse", snapshot=None, fields=None, tags=None, lineage=None, also=()):
    """`tags` maps a key to True, a column or a list of columns; `lineage` maps a column to "table.column"."""
    facets = {}
    if snapshot:
        facets["version"] = {"datasetVersion": snapshot}
    if fields:
        types = fields if isinstance(fields, dict) else dict.fromkeys(fields, "")
        facets["schema"] = {"fields": [{"name": column, "type": kind} for column, kind in types.items()]}
    if tags:
        facets["tags"] = {"tags": [tag for key, subject in tags.items() for tag in _tags(key, subject)]}
    if lineage:
        facets["columnLineage"] = {"fields": {column: _origin(origin) for column, origin in lineage.items()}}
    if also:
        facets["symlinks"] = {
            "identifiers": [{"namespace": "warehouse", "name": each, "type": "TABLE"} for each in also]
        }
    return {"namespace": namespace, "name": name, "facets": facets}


def described(holder, *owners, definition=None, **columns):
    """A dataset or a job, with these owners, this definition, and a schema that defines these columns."""
    facets = {"ownership": {"owners": [{"name": name} for name in owners]}} if owners else {}
    facets |= {"documentation": {"description": definition}} if definition else {}
    if columns:
        facets["schema"] = {"fields": [{"name": name, "description": text} for name, text in columns.items()]}
    return holder | {"facets": holder.get("facets", {}) | facets}


def declaration(job, time, *outputs):
    """A job event."""
    return {"eventTime": str(time), "job": {"namespace": "jobs", "name": job}, "outputs": list(outputs)}


def event(kind, job, run_id, time, *, inputs=(), outputs=(), sql=None, dialect="duckdb", parameters=None, version="v1"):
    job_facets = {"sourceCodeLocation": {"version": version}}
    if sql:
        job_facets["sql"] = {"query": sql, "dialect": dialect}
    stated = [{"key": key, "value": value} for key, value in (parameters or {}).items()]
    return {
        "eventType": kind,
        "eventTime": str(time),
        "run": {"runId": run_id, "facets": {"executionParameters": {"parameters": stated}}},
        "job": {"namespace": "jobs", "name": job, "facets": job_facets},
        "inputs": list(inputs),
        "outputs": list(outputs),
    }


def _tags(key, subject):
    if isinstance(subject, bool) or key == "export_of":
        return [{"key": key, "value": str(subject).lower()}]
    return [
        {"key": key, "value": "true", "field": each} for each in ([subject] if isinstance(subject, str) else subject)
    ]


def _origin(origin):
    """A column followed by " transformed" is not a copy."""
    origin, _, transformed = origin.partition(" ")
    table, _, column = origin.rpartition(".")
    how = [{"type": "DIRECT", "subtype": "TRANSFORMATION" if transformed else "IDENTITY"}]
    return {"inputFields": [{"namespace": "warehouse", "name": table, "field": column, "transformations": how}]}


def upstream(people, name, field, namespace="warehouse", **more):
    query = urlencode({"namespace": namespace, "name": name, "field": field, **more})
    return {(table, column) for _, table, column in people.auditor.get(f"/trace?{query}")["columns"]}
