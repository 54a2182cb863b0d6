"""Suggests the choices for an upload: last time's if the workbook is known, and otherwise the likely ones."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from difflib import SequenceMatcher
from pathlib import PurePath

from lineage_app.graph.models import RunOutput
from reviews.workbooks import previews, sources, uploads
from reviews.workbooks.sources import Source
from tieout_engine.errors import BadInput
from tieout_engine.workbooks.addresses import split_sheet
from tieout_engine.workbooks.shapes import SHEET_PARAMETER, Preview

MAX_NAME = 100
# Two files are taken for one workbook if their names are this alike, even if its sheets have been renamed.
ALIKE = 0.85
_PERIOD_IN_NAME = re.compile(r"(?<![^\W_])(q[1-4]|v\d+|\d{4}(q[1-4]|-?\d\d-?\d\d)?|final)(?![^\W_])", re.IGNORECASE)


@dataclass
class Suggestion:
    name: str
    # What the last upload of the same workbook wrote.
    earlier: RunOutput | None
    # By sheet: the snapshots to choose from, by dataset, and the likeliest, which may be for another period.
    offered: dict[str, dict[int, list[Source]]] = field(default_factory=dict)
    likeliest: dict[str, Source] = field(default_factory=dict)
    cells: list[str] = field(default_factory=list)


def suggest(
    preview: Preview, *, file_name: str, name: str = "", period: date, entity: str, also: Collection[int] = ()
) -> Suggestion:
    """Returns the suggestion for a file, as the workbook with this `name` if one is given.

    `also` has the ids of further datasets to offer for every sheet.
    """
    earlier = _earlier_upload(preview, file_name, name)
    found = Suggestion(earlier.run.job.name if earlier else name or _name_from(file_name), earlier)
    before = {sheet: read.dataset_id for sheet, read in uploads.pasted_into(earlier.run).items()} if earlier else {}
    like = sources.datasets_like(preview.sheets)
    wanted = {*also, *before.values(), *(each.dataset_id for some in like.values() for each in some)}
    known = sources.sources_of(wanted, period, entity)
    chosen = {sheet: pk for sheet, pk in before.items() if sheet in like and pk in known}
    if not before or chosen != before:  # or else the other sheets were no data last time either
        likely = ((each, sheet) for sheet, some in like.items() for each in some if each.is_likely)
        for each, sheet in sorted(likely, key=lambda pair: (pair[0].dataset_id in before.values(), pair), reverse=True):
            if sheet not in chosen and each.dataset_id in known and each.dataset_id not in chosen.values():
                chosen[sheet] = each.dataset_id
    for sheet, some in like.items():
        own = [each.dataset_id for each in some if each.dataset_id in known][: sources.MAX_DATASETS]
        offered = [*filter(None, [chosen.get(sheet)]), *also, *before.values(), *own]
        found.offered[sheet] = {pk: known[pk] for pk in offered if pk in known}
    found.likeliest = {sheet: known[pk][0] for sheet, pk in chosen.items()}
    for output in uploads.outputs_of(earlier) if earlier else ():
        with suppress(BadInput):  # a defined name, or a cell that has gone
            found.cells.append(previews.cell_at(preview, output))
    return found


def _earlier_upload(preview: Preview, file_name: str, name: str) -> RunOutput | None:
    """Returns the last upload of the workbook with this name, or else of the one that the file is most like."""
    sheets, names = {each.name for each in preview.sheets}, {each.name for each in preview.names}

    def likeness(write: RunOutput) -> tuple[bool, float]:
        stated = {key.removeprefix(SHEET_PARAMETER) for key in write.run.parameters if key.startswith(SHEET_PARAMETER)}
        has_outputs = all(each in names or split_sheet(each)[0] in sheets for each in uploads.outputs_of(write))
        title, earlier_title = (_name_from(each).casefold() for each in (file_name, write.run.declared_version))
        ratio = SequenceMatcher(None, title, earlier_title).ratio()
        return ratio >= ALIKE or (has_outputs and stated <= sheets), ratio

    latest = uploads.latest_uploads()
    if name:
        return next((each for each in latest if each.run.job.name == name), None)
    best = max(latest, key=likeness, default=None)
    return best if best and likeness(best)[0] else None


def _name_from(file_name: str) -> str:
    """Returns a name that will suit next quarter's file too: "RC-C 2026Q3 final.xlsx" gives RC-C."""
    stem = PurePath(file_name).stem
    return (" ".join(_PERIOD_IN_NAME.sub("", stem).split()).strip(" _-") or stem)[:MAX_NAME]
