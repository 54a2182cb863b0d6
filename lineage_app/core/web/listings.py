"""The tables on the pages. They sort, filter, page and export, with their state in the address."""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, reduce
from operator import or_
from typing import Any, Literal, NamedTuple

from django.core.paginator import Page, Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.utils.safestring import SafeString

from lineage_app.core.web.addresses import address_with
from lineage_app.core.web.exports import csv_response, in_batches, xlsx_response
from lineage_app.core.web.templatetags.display import STYLES
from lineage_app.formats import amounts
from tieout_client.workbooks import as_text
from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.text import shortened

COUNTED_AHEAD = 200
MAX_PAGE = 1_000_000
# A figure is text that is aligned like a number.
Style = Literal["text", "code", "amount", "number", "count", "figure", "day", "time", "status", "hash"]


class HistoryPaginator(Paginator[Any]):
    """Counts only a little past the page that is asked for, since the rows run to millions."""

    object_list: QuerySet[Any]
    _limit = 0

    def get_page(self, number: Any) -> Page[Any]:
        asked = int(number) if number.isdecimal() and len(number) < 10 else 1
        page = min(max(asked, 1), MAX_PAGE)
        self._limit = page * self.per_page + COUNTED_AHEAD
        return super().get_page(page)

    @cached_property
    def count(self) -> int:
        return self.object_list.order_by().values("pk")[: self._limit].count()

    @property
    def may_have_more(self) -> bool:
        return self.count == self._limit


@dataclass(frozen=True)
class Column:
    title: str
    # An attribute's dotted path, which also sorts a queryset, or a function of the row.
    value: str | Callable[[Any], object]
    style: Style = "text"
    # The dotted path of something that has a page ("" for the row itself), or a function that gives an address.
    link: str | Callable[[Any], str | None] | None = None
    sort: str | None = None
    # Otherwise it is in the export alone.
    is_shown: bool = True
    # Gives what the page shows of a row, where that is not the exact value that sorts and is exported.
    on_page: Callable[[Any], object] | None = None

    @property
    def sort_key(self) -> str | None:
        return self.sort or (self.value.replace(".", "__") if isinstance(self.value, str) else None)

    @property
    def is_numeric(self) -> bool:
        return self.style in ("amount", "number", "count", "figure")

    def value_of(self, row: Any) -> Any:
        return _follow(row, self.value) if isinstance(self.value, str) else self.value(row)

    def link_of(self, row: Any) -> str | None:
        if self.link is None or callable(self.link):
            return self.link(row) if self.link else None
        target = _follow(row, self.link)
        return target.get_absolute_url() if target is not None else None


class Heading(NamedTuple):
    column: Column
    # "ascending" or "descending", for the one that the table is sorted by.
    sorted: str
    address: str | None


@dataclass
class Listing:
    """A table. `rows` is a list, a queryset, or anything that counts, slices and has `containing` and `order_by`."""

    request: HttpRequest
    name: str
    caption: str
    rows: Any
    columns: Sequence[Column]
    # A queryset's fields that the filter looks in.
    search: Sequence[str] = ()
    page_size: int = 50
    empty: str = "Nothing yet."
    # Given the selected rows before they are exported.
    on_export: Callable[[Any], None] | None = None
    # For a queryset that grows for ever, and is not counted to its end.
    is_history: bool = False
    # Without them, every row shows whole and in its order. For a summary, or a page that answers a POST.
    has_controls: bool = True
    # For the fields in `search` whose columns mask secrets, the function that does it.
    masks: Mapping[str, Callable[[str], str]] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return self._asked("filter").strip()

    @property
    def is_in_use(self) -> bool:
        return any(self._asked(what) for what in ("filter", "sort", "page"))

    @property
    def other_parameters(self) -> list[tuple[str, str]]:
        """Returns the query parameters that the filter's form has to carry along."""
        own = (f"{self.name}-filter", f"{self.name}-page")
        return [(name, value) for name, value in self.request.GET.dict().items() if name not in own]

    @cached_property
    def selected(self) -> Any:
        rows, (column, descending) = self._filtered(), self._sorting
        if column is None:
            return rows
        if isinstance(rows, list):
            return sorted(rows, key=lambda row: _sortable(column.value_of(row)), reverse=descending)
        return rows.order_by(f"{'-' if descending else ''}{column.sort_key}", "pk")

    @cached_property
    def page(self) -> Page[Any]:
        paginator = HistoryPaginator if self.is_history else Paginator
        size = self.page_size if self.has_controls else sys.maxsize
        return paginator(self.selected, size).get_page(self._asked("page"))

    @property
    def headings(self) -> Iterator[Heading]:
        sorted_by, descending = self._sorting
        for number, column in enumerate(self._shown, start=1):
            way = ("descending" if descending else "ascending") if column is sorted_by else ""
            address = self._address(sort=-number if way == "ascending" else number, page=None)
            yield Heading(column, way, address if self._can_sort(column) else None)

    @property
    def body(self) -> Iterator[list[tuple[Column, str, str | None]]]:
        for row in self.page:
            yield [(each, self._cell(each, row), each.link_of(row)) for each in self._shown]

    @property
    def addresses(self) -> dict[str, str]:
        pages = {"first": 1, "previous": self.page.number - 1, "next": self.page.number + 1}
        pages["last"] = self.page.paginator.num_pages
        exports = {kind: self._address(export=kind) for kind in ("csv", "xlsx")}
        return {name: self._address(page=n) for name, n in pages.items()} | exports

    def export(self, prefix: str = "") -> HttpResponseBase | None:
        if not self._asked("export"):
            return None
        name = f"{prefix} {self.caption}"
        response: HttpResponseBase
        if self._asked("export") == "xlsx":
            header, rows = _table(self.selected, self.columns)
            if redaction := self.request.get_redaction():  # type: ignore[attr-defined]
                rows = ([_redacted(value, redaction) for value in row] for row in rows)
            response = xlsx_response(name, header, rows, count=Paginator(self.selected, 1).count)
        else:
            response = csv_export(name, self.selected, self.columns)
        # After a refusal would have come, and before the first row leaves.
        if self.on_export:
            self.on_export(self.selected)
        return response

    @property
    def _shown(self) -> list[Column]:
        return [column for column in self.columns if column.is_shown]

    def _cell(self, column: Column, row: Any) -> str:
        value = (column.on_page or column.value_of)(row)
        if column.style in STYLES:
            return STYLES[column.style](value)
        text = "" if value is None else str(value)
        is_whole = isinstance(text, SafeString) or not self.has_controls
        return text if is_whole else shortened(text, 300)  # the export has it whole

    def _filtered(self) -> Any:
        if not self.text:
            return self.rows
        if isinstance(self.rows, QuerySet):
            return self.rows.filter(reduce(or_, map(self._containing, self.search)))
        if isinstance(self.rows, list):
            wanted = {self.text.casefold(), _as_plain_amount(self.text)}
            redaction = self.request.get_redaction()  # type: ignore[attr-defined]
            return [row for row in self.rows if any(each in self._as_text(row, redaction) for each in wanted)]
        return self.rows.containing(_as_plain_amount(self.text))

    def _containing(self, name: str) -> Q:
        """Returns the filter for one field. It also searches the labels of choices, since the page shows those."""
        choices = next((each.flatchoices for each in self.rows.model._meta.fields if each.name == name), ())
        labelled = [value for value, label in choices if self.text.casefold() in label.casefold()]
        found = Q(**{f"{name}__icontains": self.text})
        if hidden := self._matching_only_a_secret(name):
            found &= ~Q(pk__among=hidden)
        return found | Q(**{f"{name}__in": labelled})

    def _matching_only_a_secret(self, name: str) -> list[Any]:
        """Returns the ids of the rows whose field has the text only where the page masks it, as a quoted name's."""
        redaction = self.request.get_redaction()  # type: ignore[attr-defined]
        if not (redaction or name in self.masks):
            return []
        mask, wanted = self.masks.get(name, str), self.text.casefold()
        matches = self.rows.filter(**{f"{name}__icontains": self.text}).prefetch_related(None).order_by()
        shown = (
            (pk, str(value), redaction(mask(str(value)))) for pk, value in matches.values_list("pk", name).iterator()
        )
        return [pk for pk, stored, masked in shown if masked != stored and wanted not in masked.casefold()]

    def _as_text(self, row: Any, redaction: Callable[[str], str]) -> str:
        values = (column.value_of(row) for column in self.columns)
        text = " ".join(money.plain(each) if isinstance(each, Decimal) else str(each or "") for each in values)
        return redaction(text).casefold()

    @cached_property
    def _sorting(self) -> tuple[Column | None, bool]:
        asked = self._asked("sort")
        sortable = {str(n): column for n, column in enumerate(self._shown, start=1) if self._can_sort(column)}
        return sortable.get(asked.removeprefix("-")), asked.startswith("-")

    def _can_sort(self, column: Column) -> bool:
        return self.has_controls and (isinstance(self.rows, list) or column.sort_key is not None)

    def _asked(self, what: str) -> str:
        return self.request.GET.get(f"{self.name}-{what}", "") if self.has_controls else ""

    def _address(self, **changes: object) -> str:
        return address_with(self.request, **{f"{self.name}-{what}": value for what, value in changes.items()})


def containing(request: HttpRequest, name_field: str, text: str) -> Q:
    """Returns a filter on the text in a name. Matching its masked part would let people guess it."""
    found = Q(**{f"{name_field}__icontains": text})
    if redaction := request.get_redaction():  # type: ignore[attr-defined]
        return found & ~Q(**{f"{name_field}__in": redaction.names_hidden_from(text)})
    return found


def is_asked_for(request: HttpRequest, name: str) -> bool:
    """Returns whether the address has any state of this table, for a page that only then makes it."""
    return any(parameter.startswith(f"{name}-") for parameter in request.GET)


def csv_export(name: str, rows: Any, columns: Sequence[Column]) -> StreamingHttpResponse:
    return csv_response(name, *_table(rows, columns))


def render_page(
    request: HttpRequest, template: str, context: Mapping[str, Any], *, export_prefix: str = ""
) -> HttpResponseBase:
    """Returns the page, or the export of one of its tables, in a file named by `export_prefix` and the caption."""
    for listing in context.values():
        if isinstance(listing, Listing) and (export := listing.export(export_prefix)):
            return export
    return render(request, template, context)


def _table(rows: Any, columns: Sequence[Column]) -> tuple[list[str], Iterator[list[object]]]:
    rows = in_batches(rows) if isinstance(rows, QuerySet) else rows
    return [column.title for column in columns], ([column.value_of(row) for column in columns] for row in rows)


def _redacted(value: object, redaction: Callable[[str], str]) -> object:
    masked = redaction(text := as_text(value))
    return value if masked == text else masked


def _as_plain_amount(text: str) -> str:
    """Returns an amount that is typed as it is shown, such as (1,234.50), in plain digits. Other text stays."""
    bare = "".join(each for each in text if unicodedata.category(each) != "Sc")  # without any currency's sign
    try:
        return str(amounts.read_typed(bare)) if bare != text or set(text) & set(",(") else text
    except BadInput:
        return text


def _follow(row: Any, path: str) -> Any:
    for name in path.split(".") if path else ():
        row = None if row is None else getattr(row, name)
    return row


def _sortable(value: object) -> tuple[int, Any]:
    """Returns a key that puts numbers first, then text, and then what is empty."""
    if isinstance(value, str):  # so that line 2 comes before line 10
        return 1, re.sub(r"\d+", lambda digits: digits[0].zfill(20), value.casefold())
    return (2, 0) if value is None else (0, value)
