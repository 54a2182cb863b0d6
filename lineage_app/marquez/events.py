"""Run events, read back from the journal."""

import json
import math
from collections.abc import Iterator
from typing import Any

import msgspec
from django.db.models import QuerySet

from lineage_app.accounts.models import User
from lineage_app.ingest.masking import masked_content
from lineage_app.ingest.models import EVENT, Intake
from lineage_app.journal.models import Payload
from lineage_app.marquez.parameters import period_of
from tieout_engine.formats.json_text import as_utf8


def run_events() -> QuerySet[Intake]:
    """Returns the events that Marquez would list, which leaves out job events, dataset events and run logs."""
    events = Intake.objects.filter(entry__kind=EVENT, run__isnull=False, entry__expired=None)
    return events.exclude(state__in=Intake.SET_ASIDE)


def listing(query: dict[str, Any], page: slice, reader: User) -> Iterator[bytes]:
    """Returns a page of events as JSON, in pieces, since one can be 32 MB. Its queries run before the first piece."""
    events = run_events().filter(**period_of(query, "event_time"))
    order = ("event_time", "pk") if query["sortDirection"] == "asc" else ("-event_time", "-pk")
    ids = list(events.order_by(*order).values_list("pk", flat=True)[page])
    payloads = Payload.objects.in_bulk(ids)
    return _pieces([payloads[pk] for pk in ids], events.count(), reader)


def strict_json(content: bytes) -> bytes:
    """Returns the same bytes, unless they need a lenient reader. Then NaN and infinity become null."""
    content = as_utf8(content)
    try:
        msgspec.json.decode(content)
    except (msgspec.MsgspecError, UnicodeError):
        return json.dumps(json.loads(content, parse_constant=_finite, parse_float=_finite)).encode()
    return content


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


def _pieces(payloads: list[Payload], total: int, reader: User) -> Iterator[bytes]:
    yield b'{"events":['
    for position, payload in enumerate(payloads):
        yield (b"," if position else b"") + strict_json(masked_content(payload.content, reader))
    yield b'],"totalCount":%d}' % total
