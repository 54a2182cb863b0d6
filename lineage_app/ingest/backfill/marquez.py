"""Reads the event history of a Marquez server."""

import json
import urllib.request
from collections.abc import Iterator
from datetime import UTC, datetime
from http.client import HTTPException
from urllib.parse import urlencode

from lineage_app.ingest.backfill.readers import Item
from tieout_client.api import NoRedirects
from tieout_engine.digests import sha256
from tieout_engine.errors import BadInput
from tieout_engine.formats import json_text
from tieout_engine.formats.event_files import Found
from tieout_engine.formats.nodes import Node
from tieout_engine.formats.times import read_time

PAGE_EVENTS, MAX_PAGE_MB, TIMEOUT_SECONDS = 100, 128, 60
# By default, Marquez lists nothing from 2030 on.
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


def items_from(address: str) -> Iterator[Item]:
    """Yields the server's events, oldest first. It pages by time, since offsets would skip events that share one.

    Each page starts at the time at which the last one ended. A page that is all of one time is asked for again, larger.
    """
    after, limit, count, total = _EARLIEST, PAGE_EVENTS, 0, 0
    seen: set[str] = set()
    while True:
        page = _page(address, after, limit)
        if not isinstance(page["events"].value, list):
            raise BadInput("The answer has no list of events, so it is not from Marquez.")
        if (events := list(page["events"])) and _time_of(events[0]) < after:
            raise BadInput("The server ignores `after`, so only its first page of events can be read.")
        left = stated if isinstance(stated := page["totalCount"].value, int) else 0
        total = total or left
        for content in (json.dumps(event.value).encode() for event in events):
            if sha256(content) not in seen:
                count += 1
                yield Item(address, Found(count, content), count / max(total, count))
        if len(events) < limit:
            if limit > PAGE_EVENTS and len(events) == limit // 2 < left:
                raise BadInput(f"More events have the time {after.isoformat()} than the server gives in one page.")
            return
        last = _time_of(events[-1])
        seen = (seen if last == after else set()) | {sha256(json.dumps(event.value).encode()) for event in events}
        after, limit = last, 2 * limit if last == after else PAGE_EVENTS


def _time_of(event: Node) -> datetime:
    """Returns an event's time cut to the millisecond, so that it is not later than what the server made of it."""
    time, _ = read_time(event["eventTime"].text(), field="eventTime")
    return time.replace(microsecond=time.microsecond // 1000 * 1000)


def _page(address: str, after: datetime, size: int) -> Node:
    period = {"after": after.isoformat(), "before": _LATEST.isoformat()}
    query = urlencode({"sortDirection": "asc", "limit": size, "offset": 0, **period})
    opener, limit = urllib.request.build_opener(NoRedirects), MAX_PAGE_MB * 1024 * 1024
    try:
        with opener.open(f"{address}/api/v1/events/lineage?{query}", timeout=TIMEOUT_SECONDS) as response:
            content = response.read(limit + 1)
    except (OSError, HTTPException, ValueError) as error:
        raise BadInput(f"The server did not answer: {error}") from error
    if len(content) > limit:
        raise BadInput(f"A page of its events is over {MAX_PAGE_MB} MB.")
    return Node(json_text.read_object(content))
