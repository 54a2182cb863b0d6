"""One hop on its own, apart from any cell."""

from lineage_app.common.digests import file_sha256
from lineage_app.graph.traces import Table, Trace
from lineage_app.rows.contents import DERIVED, open_content
from lineage_app.rows.hops import open_hop
from lineage_app.rows.replay import Replay
from lineage_app.rows.verdicts import HopProof, Status, Unproven, Verdict
from lineage_app.rows.workspace import on_failure, workspace
from lineage_app.snapshots import store


def check_hop(trace: Trace, key: str) -> HopProof:
    """Whether the hop that wrote a table gives that table. The trace needs only the table and its inputs."""
    hop = None
    try:
        with workspace() as space, on_failure("The hop could not be tested."):
            hop = open_hop(trace, key, lambda each: open_content(trace.tables[each], space))
            hop.test(space)
    except Unproven as unproven:
        return HopProof(unproven.verdict, dict(hop.checks) if hop else {})
    return HopProof(Verdict(Status.PROVEN), dict(hop.checks), notes=hop.notes)


def run_hop(trace: Trace, key: str) -> str:
    """Runs a hop's SQL on its inputs in the trace, whatever it recorded. Raises Unproven.

    Returns a name for the result that can stand as a table's `snapshot`, in a trace of what would have been.
    """
    table: Table = trace.tables[key]
    assert table.hop
    sources = [trace.tables[read.table] for read in table.hop.reads]
    with workspace() as space, on_failure("The SQL could not be run on these inputs."):
        inputs = [open_content(source, space) for source in sources]
        replay = Replay(table, [source.name for source in sources], inputs, open_content(table, space, verify=False))
        draft = space.file(f"SELECT * FROM {replay.run(space, [])}")
        digest = file_sha256(draft)
        store.publish(draft, store.derived_path(digest))
    return DERIVED + digest
