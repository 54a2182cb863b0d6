"""Runs each hop's SQL again and reads each line's cell for `verify --replay`, without following any rows."""

from functools import cache

from tieout_client.packs import require
from tieout_client.packs.consistency import Pack
from tieout_client.packs.workspaces import MergedTrace, cell_of, workspace_for
from tieout_engine.bridges import unexplained
from tieout_engine.hops.single_hop import check_hop, read_cells
from tieout_engine.verdicts import Status


def replay(pack: Pack) -> list[str]:
    """Returns what was found, in sentences. Raises BadPack if a hop or a cell contradicts the pack."""
    merged, replayed, reached = MergedTrace(pack), set(), 0

    @cache
    def holds(key: str) -> bool:
        verdict, name, hop = check_hop(merged.trace, key, space).verdict, merged.trace.tables[key].name, hops[key]
        what = "The code" if hop.rule else "Run again, the workbook" if hop.workbook else "Run again, the SQL"
        require(verdict.status != Status.BROKEN, f"{what} that wrote {name} fails. {verdict.reason}")
        return verdict.status == Status.PROVEN

    lines = [merged.add(line) for line in pack.lines() if line.is_traced]
    stored = [line for line in lines if line.computed is not None and line.trace.tables[line.root].is_stored]
    hops = {key: table.hop for key, table in merged.trace.tables.items() if table.hop}
    with_sql = {key for key, hop in hops.items() if hop.sql or hop.workbook}
    by_rule = {key for key, hop in hops.items() if hop.rule}
    with workspace_for(pack) as space:
        for line in lines:
            replayed |= set(filter(holds, with_sql & line.replayed_hops))
        cells = read_cells(merged.trace, [cell_of(line, pack) for line in stored], space)
    for line, found in zip(stored, cells, strict=True):
        require(found.computed == line.computed, f"The cell of line {line.code} holds {found.computed}.")
        is_replayed = (with_sql & line.trace.tables.keys()) | {line.root} <= replayed
        reached += is_replayed and not unexplained(line.bridge)
    return [
        f"Run again, {len(replayed - by_rule):,} hops give their recorded output.",
        *([f"Hops of code whose output agrees with its stated rule: {len(replayed & by_rule):,}."] if by_rule else []),
        f"{reached:,} of {len(lines):,} lines reach their filed value through all their SQL.",
    ]
