"""Applies `lifecycleStateChange`: a run names a table as its output also when it only drops, alters or renames it."""

import re
from dataclasses import replace

from lineage_app.formats.events import SNAPSHOT_NAME, DatasetMention, Edge, Script
from tieout_engine.formats.pointers import is_pointer
from tieout_engine.names import Name

Mentions = dict[Name, DatasetMention]

# The changes that need not touch a table's rows.
OF_DEFINITION = ("ALTER", "CREATE", "DROP")
_MAKES_ROWS = re.compile(r"\b(select|values|insert|copy|load|clone)\b", re.IGNORECASE)


def reads_and_writes(inputs: Mentions, outputs: Mentions, script: Script | None) -> tuple[Mentions, Mentions]:
    """Returns what a run read, and the outputs whose rows it made. A renamed table is a copy of its former self."""
    reads, writes = dict(inputs), {}
    for name, output in outputs.items():
        if output.lifecycle and (previous := output.lifecycle.previous_name):
            if previous != name:
                writes[name] = _as_copy(output, previous, reads.setdefault(previous, DatasetMention(previous)))
        elif _makes_rows(output, reads_others=bool(inputs.keys() - {name}), script=script):
            writes[name] = output
    return dict(sorted(reads.items())), writes


def _as_copy(output: DatasetMention, previous: Name, original: DatasetMention) -> DatasetMention:
    columns = [field.name for field in output.fields or original.fields or ()]
    edges = tuple(Edge(previous, column, column, True, "identity", "") for column in columns)
    return replace(output, edges=output.edges or edges)


def _makes_rows(output: DatasetMention, *, reads_others: bool, script: Script | None) -> bool:
    if not output.lifecycle or output.lifecycle.change not in OF_DEFINITION:
        return True
    if output.lifecycle.change == "DROP":
        return False
    if reads_others or output.edges or output.lifecycle.has_rows:
        return True
    version = output.version or ""
    has_content = SNAPSHOT_NAME.fullmatch(version) or is_pointer(version) or (script and _MAKES_ROWS.search(script.sql))
    return output.lifecycle.change == "CREATE" and bool(has_content)
