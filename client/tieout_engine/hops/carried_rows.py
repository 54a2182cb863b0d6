"""Works out what a stream would have held on other data, taking each of its steps to carry rows over by their key."""

from functools import cache

from tieout_engine.backends import values
from tieout_engine.hops.keys import KeyedHop
from tieout_engine.hops.links import LinkHop
from tieout_engine.hops.matches import MatchedHop
from tieout_engine.hops.testers import open_hop
from tieout_engine.tables.contents import DERIVED, Content, open_content
from tieout_engine.text import quoted
from tieout_engine.traces import Trace
from tieout_engine.verdicts import Unproven
from tieout_engine.workspace import Workspace, on_failure


def carry_rows(recorded: Trace, changed: Trace, key: str, space: Workspace, *, has_older: bool = True) -> str:
    """Returns a name for what a link or a folded hop would give on its inputs in `changed`. Raises Unproven.

    A row that had not come through in the recorded trace does not come through. A column made in code is left empty.
    Rows of expired batches stay as they were read, if it `has_older`.
    """
    name = quoted(recorded.tables[key].name)
    with on_failure(f"The rows of {name} could not be carried over."):
        hop = open_hop(recorded, key, cache(lambda each: open_content(recorded.tables[each], space)), space)
        assert isinstance(hop, MatchedHop)
        if isinstance(hop, LinkHop):
            hop.in_use = ()  # the filing's proof has shown that nothing was lost
        is_changed = any(changed.tables[each.key].snapshot != each.table.snapshot for each in hop.inputs)
        if is_changed and hop.inputs[1:] and any(side.added for side in hop.inputs):
            raise Unproven(f"Each version of {name} has several writers' rows, so it cannot be worked out again.")
        hop.test(space)
        after, inputs = hop.output.content, [open_content(changed.tables[each.key], space) for each in hop.inputs]
        space.open_afresh(each.path for each in (after, *inputs, *(side.content for side in hop.inputs)))
        old = " UNION ALL ".join(
            _carried(pair, s.content, s.rows, name) for pair, s in zip(hop.pairs, hop.inputs, strict=True)
        )
        new = " UNION ".join(_carried(pair, c, c.relation, name) for pair, c in zip(hop.pairs, inputs, strict=True))
        new = new if is_changed else old
        keys = ", ".join(f"c{n}" for n in hop.pairs[0].key)
        if has_older and hop.found.if_older_rows_matter:
            older = f" UNION ALL SELECT * EXCLUDE (_row) FROM {after.relation} ANTI JOIN ({old}) USING ({keys})"
            old, new = old + older, new + older
        rows = space.table(f"SELECT DISTINCT * FROM ({new})")
        left = space.table(f"SELECT {keys} FROM ({old}) EXCEPT SELECT {keys} FROM {after.relation}")
        if space.count(f"SELECT 1 FROM {rows} GROUP BY {keys} HAVING count(*) > 1"):
            raise Unproven(f"A key would be in more than one row of {name}, which only grows.")
        if space.count(f"FROM {left}") and space.count(f"SELECT {keys} FROM {rows} EXCEPT SELECT {keys} FROM ({old})"):
            raise Unproven(f"{name} would have new rows, and there is no telling whether they would have been read.")
        named = ", ".join(f"c{n} AS {values.name(column)}" for n, column in enumerate(after.names))
        return DERIVED + space.keep(
            space.file(f"SELECT {named} FROM {rows} ANTI JOIN {left} USING ({keys}) ORDER BY {keys}")
        )


def _carried(pair: KeyedHop, source: Content, rows: str, name: str) -> str:
    """Returns a query of an input's rows, in the columns of the output."""
    origins = {column: source.position(pair.before.names[origin]) for column, origin in pair.carried.items()}
    for column in (column for column, origin in origins.items() if origin is None):
        raise Unproven(f"{quoted(pair.after.names[column])} would no longer reach {name}.")
    columns = (
        f"CAST({f'c{origins[n]}' if n in origins else 'NULL'} AS {kind}) AS c{n}"
        for n, kind in enumerate(pair.after.types)
    )
    return f"SELECT {', '.join(columns)} FROM {rows}"
