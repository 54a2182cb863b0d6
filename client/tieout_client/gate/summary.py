"""Formats the gate's answers in Markdown, for a pull request."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from tieout_client.gate.answers import Answer

MAX_LINES_SHOWN = 50


def summary(answers: Sequence[Answer], url: str) -> str:
    stopped = [each for each in answers if not each.allowed]
    approved = sum(each.allowed and each.in_scope for each in answers)
    outside = len(answers) - len(stopped) - approved
    lines = [
        f"## Tieout gate: {'stopped' if stopped else 'passed'}",
        "",
        f"{len(stopped)} stopped, {approved} approved, {outside} outside regulatory scope.",
    ]
    for answer in stopped:
        lines += ["", f"### {_text(answer.name)}", "", *(f"- {_text(reason)}" for reason in answer.reasons)]
        lines += _change(answer.change, url) if answer.change else ()
    if unknown := [_text(each.name) for each in answers if each.is_new]:
        lines += ["", f"Tieout has seen no run of these, and so does not control them: {', '.join(unknown)}."]
    return "\n".join(lines)


def _change(change: dict[str, Any], url: str) -> Iterator[str]:
    state = "awaits a risk officer" if change["state"] == "validated" else f"is {change['state']}"
    yield f"- [Change {change['id']}]({url}/changes/{change['id']}) {state}."
    for check in change["checks"]:
        if check["result"] != "passed":
            yield from (f"- {check['name'].capitalize()}: {_text(note)}" for note in check["notes"])
    moved = [line for line in change["impact"] if Decimal(line["before"]) != Decimal(line["after"])]
    if moved:
        yield from ("", "| Report | Entity | Period | Line | Before | After | Change |")
        yield "|---|---|---|---|--:|--:|--:|"
        for line in moved[:MAX_LINES_SHOWN]:
            before, after = Decimal(line["before"]), Decimal(line["after"])
            place = " | ".join(_text(line[name]) for name in ("report", "entity", "period", "code"))
            yield f"| {place} | {before:,f} | {after:,f} | {after - before:+,f} |"
    if len(moved) > MAX_LINES_SHOWN:
        yield from ("", f"{len(moved) - MAX_LINES_SHOWN} more lines move.")
    if unmeasured := change["unmeasured"]:
        yield from ("", f"**Not measured** on {len(unmeasured)} of the filed lines. {_text(unmeasured[0]['remark'])}")
    elif not moved and change["state"] != "validating":
        yield ""
        yield "No filed line moves." if change["impact"] else "No filing rests on it, so it has no measured effect."


def _text(text: str) -> str:
    """Escapes a name or a message for Markdown, so that it has no markup, link, mention or line of its own."""
    escaped = re.sub(r"[\\`*\[\]<>|~&#$]|(?<!\w)_|_(?!\w)|:(?=//)", r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("@", "@\N{ZERO WIDTH SPACE}")
