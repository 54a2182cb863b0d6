"""Finds the windows that meet a tie, and the columns that trying a few orders of the tied rows cannot vouch for."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from tieout_engine.sql import flows
from tieout_engine.sql.blocks import ROWS, Block, Select, Windowed, tying_windows
from tieout_engine.sql.expressions import applied_to, as_sql, own_nodes, snippet_of
from tieout_engine.sql.ties import counts_among_ties, peers_in
from tieout_engine.trace.forward import Evaluation, over_frame

# In a tie of up to this many rows, each is tried in every place of a ROW_NUMBER.
MAX_ROTATED = 6


@dataclass
class Ties:
    """Maps the result's columns that a tie can affect to the SQL of the window that has the tie."""

    reached: dict[int, str] = field(default_factory=dict)
    # No order that is tried would show what the tie does to these.
    hidden: dict[int, str] = field(default_factory=dict)
    # The same, in a ROW_NUMBER with a large tie or several. It matters only if that decides which rows are kept.
    hidden_if_cut: dict[int, str] = field(default_factory=dict)
    rotations: int = 0


def find_ties(forward: Evaluation) -> Ties:
    """Returns the result's columns that tied rows in a window can affect."""
    found, plan = Ties(), forward.plan

    def reached_from(seeds: set[tuple[Block, int]]) -> set[int]:
        return set(flows.propagate(plan, lambda block, column: (block, column) in seeds)[plan.result])

    for block in filter(tying_windows, plan.blocks):
        for column, window, call, rows in _windows_in(block, forward):
            query = f"SELECT {as_sql(peers_in(call))} AS peers {rows[1]}"
            peers, tied = forward.space.row(
                f"{rows[0]}SELECT coalesce(max(peers), 0), count_if(peers > 1) FROM ({query})"
            )
            if peers < 2:
                continue
            reached, piece = reached_from({(block, column)}), snippet_of(window)
            found.reached = dict.fromkeys(reached, piece) | found.reached
            is_numbering, condition = isinstance(window.this, exp.RowNumber), counts_among_ties(call)
            if is_numbering:
                found.rotations = max(found.rotations, min(peers, MAX_ROTATED) - 1)
            if condition and forward.space.rows(f"{rows[0]}SELECT 1 {rows[1]} QUALIFY {as_sql(condition)} LIMIT 1"):
                found.hidden |= dict.fromkeys(reached, piece)
            elif peers > (MAX_ROTATED if is_numbering else 2) or int(tied) > peers:  # several ties are turned together
                # Another order only swaps among the tied rows the values in which they differ.
                swapped = reached_from({(block, n) for n in _differing(block, call, rows, forward)})
                both = swapped if ROWS in reached else reached if ROWS in swapped else reached & swapped
                (found.hidden_if_cut if is_numbering else found.hidden).update(dict.fromkeys(both, piece))
    return found


def _windows_in(block: Block, forward: Evaluation) -> Iterator[tuple[int, exp.Window, exp.Window, tuple[str, str]]]:
    """Yields each window that counts: its column, itself, a call of it, and the WITH and FROM of its rows."""
    for window in tying_windows(block):
        if isinstance(block, Select):
            rows = f"{forward.joined(block.sources)} WHERE {as_sql(block.where or exp.true())}"
            yield ROWS, window, window, (forward.lookups(block), rows)
        elif isinstance(block, Windowed):
            n = next(n for n, each in enumerate(block.windows) if each is window)
            call = applied_to(window, exp.var(f"m.c{n}"))
            if n in forward.needed[block] and isinstance(call, exp.Window):
                yield n, window, call, ("", f"FROM {forward.relations[block.members]} m")


def _differing(block: Block, call: exp.Window, rows: tuple[str, str], forward: Evaluation) -> set[int]:
    """Returns the block's columns in which any tied rows differ, and `ROWS` if they do in what its QUALIFY reads."""
    if isinstance(block, Select):
        listed = [(n, as_sql(block.outputs[n])) for n in forward.needed[block]]
        nodes = own_nodes(block.qualify) if block.qualify else ()
        listed += [(ROWS, as_sql(node)) for node in nodes if isinstance(node, exp.Column)]
    else:
        listed = [(n, f"m.c{n}") for n in forward.needed[block]]
    peers = peers_in(call)
    differs = (
        " <> ".join(as_sql(over_frame(peers, f"{end}(hash({value}))")) for end in ("min", "max")) for _, value in listed
    )
    columns = ", ".join(["false", *differs])
    _, *found = forward.space.row(f"{rows[0]}SELECT bool_or(COLUMNS(*)) FROM (SELECT {columns} {rows[1]})")
    return {n for (n, _), is_differing in zip(listed, found, strict=True) if is_differing}
