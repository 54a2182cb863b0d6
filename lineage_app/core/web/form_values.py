"""Puts what was typed back into a page. It works on the HTML, so that it serves forms however they were written."""

import re
from urllib.parse import unquote, urljoin, urlsplit

from bs4 import BeautifulSoup, Tag
from django.template.loader import render_to_string

from lineage_app.core.web import stale
from lineage_app.core.web.models import Kept

_CONTROLS = "textarea[name], select[name], input[name]:not([type=hidden], [type=password], [type=file])"
_NOT_TYPED = re.compile(r"\s*|[0-9a-f]{64}")  # nothing, or the digest of what the page showed


def refill(html: str, kept: Kept, *, page: str) -> str:
    """Returns the page with its form filled in again. Text whose field is gone is shown in a notice, to be copied."""
    document = BeautifulSoup(html, "html.parser")
    if not (main := document.select_one("#main")):
        return html
    candidates = [each for each in document.select("form[method=post]") if _action(each, page) == kept.action]
    form = max(candidates, key=lambda each: len(_names(each) & kept.values.keys()), default=None)
    if form:
        _fill(form, kept)
    placed = _names(form) if form else set()
    typed = {name: " ".join(values) for name, values in kept.values.items() if not name.startswith(stale.PREFIX)}
    left_over = {name: text for name, text in typed.items() if name not in placed and not _NOT_TYPED.fullmatch(text)}
    at_fault = next((each for each in form.select(_CONTROLS) if each["name"] == kept.field), None) if form else None
    if at_fault:
        at_fault.attrs |= {"aria-invalid": "true", "aria-describedby": "kept-error"}
        at_fault.insert_after(_fragment("web/kept_error.html", kept=kept))
    notice = _fragment("web/kept.html", kept=kept, left_over=left_over, is_at_a_field=bool(at_fault))
    (form if form and form.select_one(f"{_CONTROLS}, [type=password], [type=file]") else main).insert(0, notice)
    return str(document)


def _action(form: Tag, page: str) -> str:
    return unquote(urlsplit(urljoin(page, str(form["action"]))).path) if form.get("action") else page


def _names(form: Tag) -> set[str]:
    return {str(control["name"]) for control in form.select("[name]")}


def _fill(form: Tag, kept: Kept) -> None:
    for control in form.select(_CONTROLS):
        name = str(control["name"])
        if name not in kept.untouched and not control.has_attr("disabled") and not control.find_parent("template"):
            _set(control, kept.values.get(name, []))
    if not kept.changes:  # the sender has not been told of any yet, so the form is as old as it was
        for copy in form.select(f"input[name^={stale.PREFIX}]"):
            copy["value"] = kept.values.get(str(copy["name"]), [str(copy["value"])])[0]
    for folded in form.find_parents("details"):
        folded["open"] = ""


def _set(control: Tag, values: list[str]) -> None:
    if control.get("type") in ("checkbox", "radio"):
        _mark(control, "checked", control.get("value", "on") in values)
    elif not values:
        return
    elif control.name == "select":
        for option in control.select("option"):
            _mark(option, "selected", option.get("value", option.text) in values)
    elif control.name == "textarea":
        control.string = f"\n{values[0]}"  # a browser drops the first line break
    else:
        control["value"] = values[0]


def _mark(tag: Tag, attribute: str, is_set: bool) -> None:
    if is_set:
        tag[attribute] = ""
    else:
        del tag[attribute]


def _fragment(template: str, **context: object) -> BeautifulSoup:
    return BeautifulSoup(render_to_string(template, context), "html.parser")
