"""Guards the keys, filter and values by which an incident names rows. They are shown and masked as rows are."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from lineage_app.accounts.limits import require_unlimited
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import NotAllowed
from lineage_app.graph.name_lookup import as_shown
from lineage_app.journal import actions as journal
from lineage_app.proofs.rows.pii_in_graph import personal_columns
from reviews.incidents.faults import BadRows, Fault
from reviews.incidents.models import Incident
from reviews.incidents.reach.conditions import columns_in
from reviews.incidents.reach.sources import BadSource

MASK = "Masked"


class Key(NamedTuple):
    # In the list that was given, from 1.
    number: int
    values: list[str]
    # None until the filings have been searched.
    is_matched: bool | None


class NamedRows(NamedTuple):
    key_columns: list[str]
    keys: list[Key]
    where: str
    values: dict[str, str | None]
    # The personal columns whose values are left out.
    masked: list[str]


def without_rows(fault: Fault) -> dict[str, Any]:
    """Returns what every role, and so the journal, may know of a fault."""
    plain: dict[str, Any] = msgspec.to_builtins(fault)
    if isinstance(fault, BadRows):
        plain |= {"dataset": as_shown(fault.dataset), "keys": len(fault.keys), "where": bool(fault.where)}
        plain["values"] = sorted(fault.values)
    return plain


def require_may_name(fault: BadRows, person: User) -> None:
    """Raises NotAllowed unless they may read the columns that it goes by. Its figures would tell them of those rows."""
    if fault.keys or fault.where or fault.values:
        person.require(Ability.READ_ROWS)
    if fault.keys and (why_not := person.why_not(Ability.UNMASK)):
        source = BadSource(fault)
        if personal_columns(source.dataset.pk, source.key):
            raise NotAllowed(f"This dataset's key holds personal data. {why_not}", field="keys")


def open_named_rows(incident: Incident, *, reader: User, unmask: bool = False) -> NamedRows:
    """Returns how the incident names its rows. A column tagged `pii`, then or since, is shown only to unmask it."""
    reader.require(Ability.UNMASK if unmask else Ability.READ_ROWS)
    require_unlimited(reader)  # the rows may be any entity's
    if not isinstance(fault := incident.fault, BadRows):
        return NamedRows([], [], "", {}, [])
    keyed, filtered = incident.key_columns, columns_in(fault.where)
    masked = personal_columns(BadSource(fault).dataset.pk, {*keyed, *filtered, *fault.values})
    if unmask and masked:
        facts = {"incident": incident.pk, "subject": incident.subject, "columns": sorted(masked)}
        journal.record("incident_unmasked", facts, actor=reader, about=[incident])
        masked = set()
    unmatched, is_searched = set(map(tuple, incident.unmatched_keys)), incident.searched_at
    keys = [
        Key(n, _masked(zip(keyed, key, strict=True), masked), tuple(key) not in unmatched if is_searched else None)
        for n, key in enumerate(fault.keys, start=1)
    ]
    values = dict(zip(fault.values, _masked(fault.values.items(), masked), strict=True))
    return NamedRows(keyed, keys, MASK if masked & filtered else fault.where, values, sorted(masked))


def _masked(pairs: Iterable[tuple[str, Any]], masked: set[str]) -> list[Any]:
    return [MASK if column in masked else value for column, value in pairs]
