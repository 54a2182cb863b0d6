"""Works out what was edited in a change since a risk officer last read it."""

from typing import Any, NamedTuple

import msgspec

from lineage_app.journal.models import Entry, Subject
from reviews.changes.differences import Row, side_by_side
from reviews.changes.logic import Logic
from reviews.changes.models import Change
from reviews.changes.validation.provenance import label
from reviews.proposals.models import Decision


class Edits(NamedTuple):
    since: Decision
    # By the label of each part that differs. Empty if the change was submitted again as it was.
    parts: dict[str, list[Row]]


def edits_of(change: Change) -> Edits | None:
    """Compares the change with the revision that had the last decision before its last edit, if there was one."""
    proposal = change.proposal
    if proposal.revision == 1:
        return None
    revisions = Entry.objects.filter(
        subjects__record=Subject.name_of(proposal), kind__in=["change_proposed", "change_edited"]
    ).select_related("payload")
    latest = revisions.latest("pk")
    if (decision := proposal.decisions.filter(entry__lt=latest.pk).select_related("made_by").last()) is None:
        return None
    old, new = map(_texts, (revisions.filter(pk__lt=decision.entry_id).latest("pk"), latest))
    return Edits(decision, {part: side_by_side(old[part], new[part]) for part in new if old[part] != new[part]})


def _texts(revision: Entry) -> dict[str, str]:
    facts: dict[str, Any] = msgspec.json.decode(revision.payload.content)
    content = facts["content"]
    logic = msgspec.convert(content["logic"], Logic).masked
    return {
        "Version": logic.label,
        "SQL": logic.sql,
        "Stated rule": "The SQL states the rule of code." if logic.states_rule else "",
        "Workbook": logic.workbook.snapshot if logic.workbook else "",
        "Dialect": logic.dialect,
        "Inputs": "\n".join(map(label, logic.inputs)),
        "Outputs": "\n".join(map(label, logic.outputs)),
        "Parameters": "\n".join(map(" = ".join, sorted(logic.parameters.items()))),
        "Moves with the period": "\n".join(logic.relative_dates),
        "Reason": facts["reason"],
        "Ticket": content["ticket"],
        "Fall-back plan": content["fallback_plan"],
        "Attached": "\n".join(each["name"] for each in facts["attachments"]),
    }
