"""Checks entities against the journal. `check_proposals` does so for their parents, which are proposals."""

from lineage_app.journal.sealing.verification import Altered
from reviews.entities.groups import Groups
from reviews.entities.models import SAVED, Entity
from reviews.evidence.integrity.checks.entry_pairs import label
from reviews.evidence.integrity.checks.facts import consistent_read, of_kinds, read, require_agreement, values_of
from reviews.filings.models import Filing


@consistent_read()
def check_entities() -> int:
    entities, groups = Entity.objects.in_bulk(field_name="code"), Groups.approved()
    saved = {each.facts["code"]: each for each in read(of_kinds([SAVED]))}
    filed = set(Filing.objects.order_by().values_list("entity", flat=True).distinct())
    if saved.keys() - entities.keys() or filed - entities.keys():
        raise Altered("An entity has been deleted, or has been given another code.")
    for code, entity in entities.items():
        if stated := saved.get(code):
            require_agreement(label(entity), values_of(entity, "name regulator_id"), stated.facts, stated.entry_id)
        elif entity.name or entity.regulator_id or code not in filed:  # a filing adds a record with only its code
            raise Altered(f"{label(entity)} has no journal entry of its own.")
    if loop := groups.first_loop():
        raise Altered(f"The approved changes of parent make a loop on {loop.day}.")
    return len(entities) + len(groups.changes)
