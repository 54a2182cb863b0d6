"""Builds OpenLineage events as plain data."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Any

PRODUCER = "urn:tieout:client"
_SPEC = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs"
SCOPE_TAG = "regulatory_scope"
RULE_TAG = "stated_rule"

Document = dict[str, Any]


def facets(**stated: Mapping[str, Any] | None) -> Document:
    return {
        name: {"_producer": PRODUCER, "_schemaURL": f"{_SPEC}/BaseFacet", **facet}
        for name, facet in stated.items()
        if facet
    }


def envelope(kind: str) -> Document:
    return {"eventTime": datetime.now(UTC).isoformat(), "producer": PRODUCER, "schemaURL": f"{_SPEC}/{kind}"}


def as_text(value: object) -> str:
    """Returns a parameter's or a tag's value as text."""
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else str(value)


def numbered(event: Document, sender: str, number: int) -> Document:
    """Returns a copy of an event with its number among its sender's events."""
    part = next((name for name in ("run", "job", "dataset") if isinstance(event.get(name), dict)), None)
    if part is None:
        return event
    stated = (event[part].get("facets") or {}) | facets(tieout_sequence={"sender": sender, "number": number})
    return event | {part: event[part] | {"facets": stated}}


def job_event(job: Document) -> Document:
    """Returns a job event that says nothing but the name."""
    return envelope("JobEvent") | {
        "job": {"namespace": job.get("namespace", "tieout"), "name": job.get("name", "spool")}
    }
