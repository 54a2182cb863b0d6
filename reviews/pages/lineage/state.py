"""What the reader has asked of the graph. All of it is in the address, in parameters that start with `graph-`."""

import re
from datetime import UTC, datetime, time
from typing import Any

from django import forms
from django.http import HttpRequest

from lineage_app.core.web.addresses import address_with
from reviews.pages.lineage.network import Node

PART = "graph"
DEFAULT_HOPS, MAX_HOPS = 1, 9
_OPENED = re.compile(r"(\w{1,50}-[a-z]+)-(\d{1,4})", re.ASCII)


class NodeField(forms.RegexField):
    def __init__(self) -> None:
        message = "The address names no dataset or job."
        super().__init__(r"^[dj][0-9]{1,18}\Z", required=False, error_messages={"invalid": message})

    def clean(self, value: Any) -> Node | None:
        text = super().clean(value)
        return Node(text[0] == "j", int(text[1:])) if text else None


class GraphForm(forms.Form):
    prefix = PART

    find = forms.CharField(required=False, max_length=200)
    as_of = forms.DateField(required=False, error_messages={"invalid": "Write the date as 2026-09-30."})
    hops = forms.IntegerField(required=False, min_value=1, max_value=MAX_HOPS)
    at = NodeField()
    chosen = NodeField()
    column = forms.IntegerField(required=False, min_value=0, max_value=2**62)
    open = forms.CharField(required=False)


class State:
    """The graph's parameters in one request. One that is not valid has its default, and the page shows why."""

    def __init__(self, request: HttpRequest) -> None:
        self.request, self.form = request, GraphForm(request.GET)
        self.form.is_valid()
        asked = self.form.cleaned_data
        self.find: str = asked.get("find", "")
        self.as_of = datetime.combine(asked["as_of"], time.max, UTC) if asked.get("as_of") else None
        self.hops: int = asked.get("hops") or DEFAULT_HOPS
        self.at: Node | None = asked.get("at")
        self.chosen: Node | None = asked.get("chosen")
        self.column: int | None = asked.get("column")
        # How much of each list is shown, where a click has changed that: d12-down-8 is eight of a dataset's readers.
        self.opened = {name: int(count) for name, count in _OPENED.findall(asked.get("open", ""))}

    @property
    def kept_by_the_form(self) -> list[tuple[str, str]]:
        own = [self.form.add_prefix(name) for name in ("find", "as_of", "hops")]
        return [(name, value) for name, value in self.request.GET.dict().items() if name not in own]

    def address(self, **changes: object) -> str:
        return address_with(self.request, **{f"{PART}-{name}": value for name, value in changes.items()})

    def opening(self, name: str, count: int) -> str:
        """Returns the address at which a list shows `count` of its entries."""
        return self.address(open=".".join(f"{each}-{n}" for each, n in (self.opened | {name: count}).items()))

    def centred_on(self, node: Node | None) -> str:
        return self.address(at=node, chosen=None, column=None, open=None, find=None)
