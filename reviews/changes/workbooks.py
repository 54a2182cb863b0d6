"""Compares the formulas and typed values of two versions of a workbook, for a reader who may not see them all."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.secrets import masker
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset
from lineage_app.proofs.rows.pii_in_graph import has_personal_data
from lineage_app.snapshots.workbooks import kept_logic
from reviews.changes.logic import Logic
from tieout_engine.text import MASK, counted, quoted

MAX_NAMED = 10
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")


class Difference(NamedTuple):
    """A cell, a column of a data sheet or a defined name, with what it holds in each version. Empty for nothing."""

    place: str
    old: str
    new: str

    @property
    def is_formula(self) -> bool:
        return self.old.startswith("=") or self.new.startswith("=")


def differences(new: Logic, old: Logic | None) -> list[Difference] | None:
    """Returns what differs, which is everything unless `old` is a workbook too. None if either is not kept."""
    after = kept_logic(new.workbook_digest)
    before = kept_logic(old.workbook_digest) if old and old.workbook else None
    if after is None or (old and old.workbook and before is None):
        return None
    was, now = before.entries if before else {}, after.entries
    every = (Difference(place, was.get(place, ""), now.get(place, "")) for place in now | was)
    return [each for each in every if each.old != each.new]


def in_words(new: Logic, old: Logic) -> list[str]:
    """Says where two workbooks differ. Every role reads it, so it has no values."""
    if new.workbook_digest == old.workbook_digest:
        return []
    if not (found := differences(new, old)):
        return ["Its workbook is another, and their cells cannot be compared."]
    sentences = []
    for noun, is_formula in (("formula", True), ("typed value", False)):
        if places := [quoted(each.place) for each in found if each.is_formula == is_formula]:
            more = f" and {len(places) - MAX_NAMED:,} more" if places[MAX_NAMED:] else ""
            sentences.append(f"It differs in {counted(len(places), noun)}: {', '.join(places[:MAX_NAMED])}{more}.")
    return sentences


def as_shown(found: Iterable[Difference], versions: Iterable[Logic], reader: User) -> list[Difference]:
    """Masks typed values for a reader who may not see rows, since any sheet can hold pasted ones.

    Where an input has personal data, typed text is also masked for one who is not cleared for that.
    """
    sees_numbers = reader.can(Ability.READ_ROWS) and not reader.is_limited
    inputs = Dataset.objects.filter(key__among={name_key(name) for each in versions for name in each.inputs})
    is_cleared = reader.can(Ability.UNMASK)
    sees_text = sees_numbers and (is_cleared or not any(map(has_personal_data, inputs.values_list("pk", flat=True))))

    def shown(content: str) -> str:
        is_seen = not content or content.startswith("=") or (sees_numbers if _NUMBER.fullmatch(content) else sees_text)
        return masker().text(content) if is_seen else f"{MASK} ({why})"

    why = "it may be personal data" if sees_numbers else "for those who may see rows"
    return [Difference(each.place, shown(each.old), shown(each.new)) for each in found]
