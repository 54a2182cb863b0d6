"""The event history of a Marquez server, oldest first, so that a position in it stays put."""

import json
import urllib.request
from collections.abc import Iterator
from http.client import HTTPException
from urllib.parse import urlencode

from lineage_app.backfill.reading import Item
from tieout_client.api import NoRedirects
from tieout_engine.errors import BadInput
from tieout_engine.formats import json_text
from tieout_engine.formats.event_files import Found
from tieout_engine.formats.nodes import Node

PAGE_EVENTS, MAX_PAGE_MB, TIMEOUT_SECONDS = 100, 128, 60


def items_from(address: str, start: int) -> Iterator[Item]:
    first = _page(address, 0)
    while True:
        page = _page(address, start) if start else first
        if not isinstance(events := page["events"].value, list):
            raise BadInput("The answer has no list of events, so it is not from Marquez.")
        if start and events and _opening(page) == _opening(first):
            raise BadInput("The server ignores `offset`, so only its first page of events can be read.")
        total = count if isinstance(count := page["totalCount"].value, int) else 0
        for event in events:
            start += 1
            yield Item(address, Found(start, json.dumps(event).encode()), start / max(total, start))
        if len(events) < PAGE_EVENTS or 0 < total <= start:
            return


def _opening(page: Node) -> object:
    """A server that ignores `limit` too gives a longer page as its history grows."""
    return events[:PAGE_EVENTS] if isinstance(events := page["events"].value, list) else None


def _page(address: str, offset: int) -> Node:
    query = urlencode({"sortDirection": "asc", "limit": PAGE_EVENTS, "offset": offset})
    opener, limit = urllib.request.build_opener(NoRedirects), MAX_PAGE_MB * 1024 * 1024
    try:
        with opener.open(f"{address}/api/v1/events/lineage?{query}", timeout=TIMEOUT_SECONDS) as response:
            content = response.read(limit + 1)
    except (OSError, HTTPException, ValueError) as error:
        raise BadInput(f"The server did not answer: {error}") from error
    if len(content) > limit:
        raise BadInput(f"A page of its events is over {MAX_PAGE_MB} MB.")
    return Node(json_text.read_object(content))
