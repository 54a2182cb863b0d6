from dataclasses import dataclass
from datetime import date
from typing import Any

from django import forms
from django.http import QueryDict

from lineage_app.core.web.serializer_forms import form_field
from lineage_app.graph.models import Dataset
from lineage_app.graph.name_lookup import as_shown
from reviews.filings.filed_files.forms import FileForm
from reviews.workbooks import previews, sources
from reviews.workbooks.grids import Grid, preview_cells
from reviews.workbooks.serializers import NewWorkbookSerializer
from reviews.workbooks.sources import Source
from reviews.workbooks.suggestions import suggest
from reviews.workbooks.uploads import Paste
from tieout_engine.text import shortened
from tieout_engine.workbooks.shapes import Preview, SheetPreview

# The cells of any further sheet are picked by their addresses.
MAX_GRIDS = 30
# The name of the boxes in the grids.
PICKED = "picked"


class WorkbookFileForm(forms.Form):
    """The form that previews a workbook. The browser sends the file again with each request."""

    edits = False

    file = FileForm.base_fields["file"]
    entity = form_field(NewWorkbookSerializer, "entity")
    period = form_field(NewWorkbookSerializer, "period")


class SourceField(forms.RegexField):
    """A dataset's id and one of its snapshots. It accepts more than it offers, since the offers change meanwhile."""

    def __init__(self, offered: dict[int, list[Source]]) -> None:
        groups = [
            (_dataset_label(some[0].dataset), [(_value(each), _label(each)) for each in some])
            for some in offered.values()
        ]
        widget = forms.Select(choices=[("", "Nowhere: it has formulas or typed values"), *groups])
        super().__init__(r"^[0-9]{1,18} sha256:[0-9a-f]{64}\Z", label="Pasted from", widget=widget, required=False)


@dataclass(frozen=True)
class SheetChoice:
    sheet: SheetPreview
    # There is none for a sheet without headers, which cannot be data.
    field: forms.BoundField | None
    source: Source | None
    # The snapshot that is chosen, or else the likeliest, if it is for another period or entity.
    misfit: Source | None
    grid: Grid | None

    @property
    def is_scaled(self) -> bool:
        return not self.source and previews.is_scaled(self.sheet)


class ChoicesForm(forms.Form):
    """The choices for one file. Given those of a preview for another period or entity, it picks the snapshots again."""

    edits = False

    name = form_field(NewWorkbookSerializer, "name")
    find = forms.CharField(
        label="Find another dataset",
        max_length=200,
        required=False,
        help_text="Type part of its name, and preview again. Each sheet then offers it.",
    )
    cells = form_field(NewWorkbookSerializer, "cells")

    def __init__(
        self, preview: Preview, data: QueryDict | None, *, file_name: str, name: str, period: date, entity: str
    ) -> None:
        super().__init__(data and data.copy())
        self.preview, self.basis, self._is_for = preview, f"{period} {entity}", (period, entity)
        self._names = {each.name: f"sheet-{n}" for n, each in enumerate(preview.sheets) if each.header_row}
        typed = {sheet: _dataset_id(self.data.get(field, "")) for sheet, field in self._names.items()}
        self.found = sources.datasets_containing(self.data.get("find", "").strip().replace("\0", ""))
        also = [*self.found, *filter(None, typed.values())]
        self.suggestion = suggest(preview, file_name=file_name, name=name, period=period, entity=entity, also=also)
        self.initial["name"] = self.suggestion.name
        picked = set(data.getlist(PICKED) if data else self.suggestion.cells)
        self.sheets = []
        for number, sheet in enumerate(preview.sheets):
            source = self._add_source_field(sheet, typed[sheet.name]) if sheet.name in self._names else None
            cells = list(preview_cells(sheet, preview.names, is_data=bool(source), picked=picked))
            grid = Grid(sheet.name, cells) if cells and number < MAX_GRIDS else None
            picked -= {each.address for each in cells if grid}
            field = self[self._names[sheet.name]] if sheet.name in self._names else None
            nearest = source or self.suggestion.likeliest.get(sheet.name)
            misfit = nearest if nearest and not nearest.is_for(period, entity) else None
            self.sheets.append(SheetChoice(sheet, field, source, misfit, grid))
        self.initial["cells"] = [each for each in self.suggestion.cells if each in picked]

    def _add_source_field(self, sheet: SheetPreview, dataset_id: int | None) -> Source | None:
        """Adds a sheet's field, and returns the snapshot that is chosen in it."""
        name, offered = self._names[sheet.name], self.suggestion.offered.get(sheet.name, {})
        self.fields[name] = SourceField(offered)
        best = offered[dataset_id][0] if dataset_id in offered else self.suggestion.likeliest.get(sheet.name)
        # Never another period's: it would match a sheet that nobody had refreshed.
        self.initial[name] = _value(best) if best and best.is_for(*self._is_for) else ""
        if self.is_bound and self.data.get("basis") != self.basis:
            self.data[name] = self.initial[name]  # type: ignore[index]
        return next((each for some in offered.values() for each in some if _value(each) == self[name].value()), None)

    def arguments(self) -> dict[str, Any]:
        typed = self.cleaned_data
        chosen = {sheet: typed[field].split() for sheet, field in self._names.items() if typed[field]}
        datasets = Dataset.objects.in_bulk([int(pk) for pk, _ in chosen.values()])
        sheets = [Paste(sheet, datasets[int(pk)], read) for sheet, (pk, read) in chosen.items() if int(pk) in datasets]
        picked = self.data.getlist(PICKED)  # type: ignore[attr-defined]
        return {"name": typed["name"], "sheets": sheets, "cells": [*picked, *typed["cells"]], "preview": self.preview}


def _value(source: Source) -> str:
    return f"{source.dataset.pk} {source.snapshot}"


def _dataset_id(value: str) -> int | None:
    return int(first) if (first := value.partition(" ")[0]).isdecimal() and len(first) < 19 else None


def _dataset_label(dataset: Dataset) -> str:
    return " in ".join(shortened(each, 100) for each in reversed(as_shown(dataset.full_name)))


def _label(source: Source) -> str:
    stated = ", ".join(filter(None, [str(source.period or "any period"), shortened(source.entity, 40)]))
    recorded = f"{'written' if source.is_written else 'read'} {source.recorded_at:%Y-%m-%d %H:%M} UTC"
    name = shortened(as_shown(source.dataset.full_name).name, 100)
    return f"{name} for {stated} ({recorded}, {source.snapshot.removeprefix('sha256:')[:10]})"
