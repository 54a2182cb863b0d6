"""Finds the tables at which a parent's line divides into its subsidiaries' parts and its own."""

from lineage_app.accounts.models import User
from reviews.examination.evidence import root_of
from reviews.examination.lookups import has_rows
from reviews.filings.models import FiledLine
from tieout_engine.sql.fingerprint import ENTITY


def labels_of(line: FiledLine) -> dict[str, str]:
    """Returns the tables that between them have all of the line's rows, each with the name of the part that it is in.

    It goes back from the line until it meets another entity's run, or a table of the parent's that draws on no entity
    but those which are read beside it. Eliminations are such a table, even if they are worked out from those entities.
    """
    trace, own = line.proof.trace, _entities_of(line)
    inputs = {
        key: [read.table for read in table.hop.reads if has_rows(line.proof.cell, read.table)] if table.hop else []
        for key, table in trace.tables.items()
    }
    # The other entities that each table draws on first.
    behind: dict[str, set[str]] = {}
    for key in trace.tables:
        behind[key] = {own[key]} if key in own else set().union(*(behind[each] for each in inputs[key]))
    labels, opened = {}, {root_of(trace)}
    for key in (key for key in reversed(trace.tables) if key in opened):
        beside = {own[each] for each in inputs[key] if each in own}
        for each in inputs[key]:
            if each in own:
                labels[each] = own[each]
            elif behind[each] <= beside:
                labels[each] = f"{line.filing.entity}: {trace.tables[each].name}"
            else:
                opened.add(each)
    return labels


def other_entities(line: FiledLine) -> set[str]:
    """Returns the codes of the other entities whose runs give the line an amount."""
    return {entity for key, entity in _entities_of(line).items() if has_rows(line.proof.cell, key)}


def is_within_limit(line: FiledLine, reader: User) -> bool:
    return not reader.entities or other_entities(line) <= set(reader.entities)


def _entities_of(line: FiledLine) -> dict[str, str]:
    """Returns the entity of each table that a run for another entity wrote."""
    stated = ((key, table.hop.parameters.get(ENTITY)) for key, table in line.proof.trace.tables.items() if table.hop)
    return {key: entity for key, entity in stated if entity and entity != line.filing.entity}
