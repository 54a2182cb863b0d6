"""Notices that what a form edits has changed since the form was shown.

A field whose value comes from its form's `initial` carries a hidden copy of that value. `refusals_shown_on` compares
the copy with today's `initial` before the view acts. A form whose `initial` only suggests sets `edits = False`.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from django.core.signing import BadSignature, Signer
from django.forms import BaseForm, BoundField, CheckboxInput, Field, Widget
from django.forms.widgets import ChoiceWidget
from django.utils.html import format_html
from django.utils.safestring import SafeString

from lineage_app.core.errors import WrongState

PREFIX = "shown-"


class Change(NamedTuple):
    label: str
    removed: list[str]
    added: list[str]


class Conflict(WrongState):
    """Raised for a stale form. `untouched` names the fields that its sender left alone, which take new values."""

    def __init__(self, changes: list[Change], untouched: list[str]) -> None:
        super().__init__("This was changed after you opened the page, so nothing was saved.")
        self.changes, self.untouched = changes, untouched


class _NoInput(Widget):
    def render(self, *args: Any, **kwargs: Any) -> SafeString:
        return SafeString()


class WatchedField(Field):
    """A field with no input, whose initial text describes what the page edits outside this form."""

    widget = _NoInput

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)


def hidden_copy(field: BoundField) -> str:
    """Returns a hidden input with the field's signed initial value. A bound form keeps the copy that it came with."""
    if not _is_edited(field):
        return ""
    name = PREFIX + field.html_name
    copy = field.form.data.get(name) or Signer(salt=__name__).sign_object(_current(field), compress=True)
    return format_html('<input type="hidden" name="{}" value="{}">', name, copy)


def shown_text(copy: str) -> str | None:
    with suppress(BadSignature):
        return str(Signer(salt=__name__).unsign_object(copy))
    return None


def require_fresh(form: BaseForm) -> None:
    """Raises Conflict if saving the form would undo a change that its sender has not seen."""
    changes, untouched = [], []
    for field in filter(_is_edited, form):
        if (shown := shown_text(form.data.get(PREFIX + field.html_name, ""))) is None:
            continue
        current = _current(field)
        typed = None if isinstance(field.field, WatchedField) else _as_text(field, field.data)
        if current not in (shown, typed):
            changes.append(_change(str(field.label), shown.splitlines(), current.splitlines()))
        if typed == shown:
            untouched.append(field.html_name)
    if changes:
        raise Conflict(changes, untouched)


def _is_edited(field: BoundField) -> bool:
    is_typed_in = not (field.field.disabled or field.is_hidden)
    return is_typed_in and field.name in field.form.initial and getattr(field.form, "edits", True)


def _current(field: BoundField) -> str:
    return _as_text(field, field.field.prepare_value(field.initial))


def _as_text(field: BoundField, value: Any) -> str:
    """Returns the value as the page shows it, whether it comes from the database or from the browser."""
    widget = field.field.widget
    if isinstance(widget, CheckboxInput):
        return "Yes" if value else "No"
    if isinstance(widget, ChoiceWidget):
        chosen = widget.format_value(value) or [""]
        return ", ".join(str(option["label"]) for option in widget.options("", chosen) if option["selected"])
    return (widget.format_value(value) or "").replace("\r\n", "\n").strip()


def _change(label: str, before: list[str], after: list[str]) -> Change:
    common = set(before) & set(after)
    removed, added = ([line for line in lines if line not in common] for lines in (before, after))
    return Change(label, removed, added) if removed or added else Change(label, before, after)
