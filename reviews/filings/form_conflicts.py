"""Brings back the lines that were typed in a report's form, on top of what others have saved since."""

from lineage_app.core.web import stale
from lineage_app.core.web.models import Kept
from lineage_app.core.web.secrets import masker
from reviews.filings.forms import LineForm, line_forms

Row = dict[str, str]


def restored_rows(kept: Kept, current: list[Row]) -> list[Row]:
    """Takes the rows out of `kept`. A row that its sender left alone follows the report as it is now."""
    sent = {name: kept.values.pop(name)[0] for name in list(kept.values) if name.startswith("form-")}
    forms = line_forms(sent, before={})
    shown = set((stale.shown_text(kept.values.get(f"{stale.PREFIX}lines", [""])[0]) or "").splitlines())
    typed = [({name: form[name].data or "" for name in LineForm.base_fields}, form["DELETE"].data) for form in forms]
    by_code, rows = {row["code"]: row for row in current}, []
    for row, is_removed in typed:
        now = by_code.pop(row["code"], None)
        merged = now if row_as_text(row) in shown else row
        if merged and any(merged.values()) and not is_removed:
            rows.append(merged)
    # A row that was shown, and is not among the typed ones, had its code changed by the sender.
    return rows + [row for row in by_code.values() if row_as_text(row) not in shown]


def row_as_text(row: Row) -> str:
    """Returns a row as the page shows it. It is masked here, since the form carries a readable copy."""
    cells = (masker().text("".join(row[name].splitlines())) for name in LineForm.base_fields)
    return " | ".join(" ".join(cell.split()) for cell in cells if cell.strip())
