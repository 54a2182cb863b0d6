"""Hands a pack to the engine: its files in a store, and its lines' traces as one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import structs

from tieout_client.packs.consistency import Pack
from tieout_client.packs.lines import Line
from tieout_client.packs.parts import SNAPSHOTS
from tieout_engine import memory
from tieout_engine.backends.base import Limits
from tieout_engine.digests import digest_of
from tieout_engine.store import FolderStore
from tieout_engine.tables.cells import Cell
from tieout_engine.traces import Table, Trace
from tieout_engine.workspace import Workspace, workspace

LIMITS = Limits(memory_mb=4096)


@contextmanager
def workspace_for(pack: Pack) -> Iterator[Workspace]:
    """Gives a workspace whose store has the pack's snapshots and item records, and nothing that the server derived."""
    memory.set_limit(LIMITS.memory_mb)
    with tempfile.TemporaryDirectory(prefix="tieout-") as folder:
        store = FolderStore(Path(folder))
        named = {listed["member"] for listed in pack.filing["snapshots"].values()}
        for member in pack.members.listed:
            if member in named or member.startswith(SNAPSHOTS):  # the parts of a list are named only there
                store.add(pack.members.extract(member, store.folder / "extracted"))
        with workspace(store, LIMITS) as space:
            yield space


def cell_of(line: Line, pack: Pack) -> Cell:
    defined, filed = line.definition, pack.filed
    return Cell(line.root, defined.column, defined.where, filed.period, filed.entity, total=defined.total)


class MergedTrace:
    """Merges the traces of many lines into one, so that the engine tests a hop once for all of them.

    A key does not show that the tables which two traces have under it are the same. So a table's key here is the digest
    of its record and, through its reads, of everything behind it.
    """

    def __init__(self, pack: Pack) -> None:
        self.trace = Trace()
        self._included = {name for name, listed in pack.filing["snapshots"].items() if listed["member"]}
        # By the hash of each trace that has been added: its tables' new keys, and the trace under those.
        self._added: dict[str, tuple[dict[str, str], Trace]] = {}

    def add(self, line: Line) -> Line:
        """Adds a line's tables, and returns the line with their new keys."""
        if line.trace_sha256 not in self._added:
            self._added[line.trace_sha256] = self._add_trace(line.trace)
        keys, trace = self._added[line.trace_sha256]
        cell = structs.replace(
            line.cell,
            hops={keys[key]: proof for key, proof in line.cell.hops.items()},
            sources={keys[key]: proof for key, proof in line.cell.sources.items()},
        )
        return structs.replace(line, trace=trace, cell=cell)

    def _add_trace(self, trace: Trace) -> tuple[dict[str, str], Trace]:
        keys: dict[str, str] = {}
        for key, table in trace.tables.items():
            table = self._rekeyed(table, keys)
            keys[key] = digest_of(key, table)
            self.trace.tables.setdefault(keys[key], table)
        return keys, Trace({key: self.trace.tables[key] for key in keys.values()})

    def _rekeyed(self, table: Table, keys: dict[str, str]) -> Table:
        if hop := table.hop:
            hop = structs.replace(hop, reads=[structs.replace(read, table=keys[read.table]) for read in hop.reads])
        return structs.replace(table, hop=hop, is_stored=table.snapshot in self._included)
