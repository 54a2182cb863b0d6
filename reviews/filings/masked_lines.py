"""Keeps a report's lines on their datasets when a form, an export or the API brings the names back masked."""

from collections.abc import Sequence

from msgspec.structs import replace

from lineage_app.graph.name_lookup import as_shown
from tieout_engine.report_lines import Line


def with_stored_names(lines: Sequence[Line], before: Sequence[Line]) -> list[Line]:
    """Returns the lines, with each name that only shows an earlier line's dataset replaced by that dataset's."""
    stored = {as_shown(name): name for name in dict.fromkeys(line.dataset for line in before) if name}
    # Two names can differ only in their credentials, so a line's own comes first.
    own = {(line.code, as_shown(line.dataset)): line.dataset for line in before if line.dataset}
    names = (
        line.dataset and (own.get((line.code, line.dataset)) or stored.get(line.dataset, line.dataset))
        for line in lines
    )
    return [
        line if name == line.dataset else replace(line, dataset=name) for line, name in zip(lines, names, strict=True)
    ]
