"""Works out a run's fingerprint, and its column edges from the event's facets and from its SQL or workbook."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

from lineage_app.formats.events import DatasetMention, Edge
from lineage_app.graph.builder.folded_runs import RunFacts
from lineage_app.graph.models import ColumnEdge
from lineage_app.graph.workbooks import logic_digest
from tieout_engine.digests import digest_of
from tieout_engine.names import Name
from tieout_engine.sql import fingerprint
from tieout_engine.sql.lineage import SqlLineage
from tieout_engine.sql.parser import Relation, dialect_of, folded
from tieout_engine.sql.script_lineage import script_lineage

logger = logging.getLogger(__name__)


@dataclass
class DerivedMap:
    edges: set[tuple[ColumnEdge.Origin, Edge]] = field(default_factory=set)
    unknown: list[str] = field(default_factory=list)


def fingerprint_of(run: RunFacts) -> str:
    code = {"declared_version": run.declared_version, "stated_lineage": stated_lineage_digest(run)}
    code["workbook"] = logic_digest(run.workbooks)
    return fingerprint.fingerprint(
        run.script, run.inputs, run.outputs, run.parameters, states_rule=run.states_rule, **code
    )


def stated_lineage_digest(run: RunFacts) -> str:
    """Returns a digest of the column lineage that a run states. It is empty if the run has SQL, or states none."""
    stated = [] if run.script else list(run.stated_lineage.values())
    return digest_of(stated) if any(stated) else ""


def column_map_keys(run: RunFacts, transform_key: str) -> dict[Name, str]:
    """Returns a digest of all that `derive_maps` reads for each output, so that a repeat run parses no SQL."""
    schemas = [_columns(mention) for mention in run.mentions]
    names = [mention.other_names for mention in run.mentions]
    flows = [run.workbooks[name].flows_digest for name in sorted(run.workbooks)]
    return {
        name: digest_of(transform_key, name, schemas, names, stated, run.unknown, *flows)
        for name, stated in run.stated_lineage.items()
    }


def derive_maps(run: RunFacts) -> dict[Name, DerivedMap]:
    maps = {name: DerivedMap(unknown=list(run.unknown)) for name in run.outputs}
    for name, output in run.outputs.items():
        maps[name].edges.update((ColumnEdge.Origin.EVENT, edge) for edge in _stated_edges(output))
    for name, reading in run.workbooks.items():
        maps[name].unknown += [reading.problem] if reading.problem else []
        maps[name].edges.update((ColumnEdge.Origin.WORKBOOK, edge) for edge in _workbook_edges(run, name))
    if run.script and run.outputs:
        inputs, outputs = list(run.inputs), list(run.outputs)
        period = run.parameters.get(fingerprint.PERIOD)
        dialect = dialect_of(run.script.dialect, inputs, outputs)
        try:
            lineage = script_lineage(
                run.script.sql, dialect, _relations(run.inputs), _relations(run.outputs), period=period
            )
        except Exception:  # a parser's fault on odd SQL must not cost the run its place in the graph
            logger.exception("The SQL of run %s could not be analysed.", run.run_id)
            lineage = SqlLineage(unknown=["The SQL could not be analysed."])
        for index, name in enumerate(outputs):
            maps[name].unknown += lineage.unknown
            for target, origins in lineage.columns.get(index, {}).items():
                for source, column, role, expression in origins:
                    subtype = role or ("transformation" if expression else "identity")
                    edge = Edge(inputs[source], column, target, role is None, subtype, expression)
                    maps[name].edges.add((ColumnEdge.Origin.SQL, edge))
    return maps


def _stated_edges(output: DatasetMention) -> Iterator[Edge]:
    edges = output.edges or ()
    every_column = {edge.target for edge in edges if edge.target is not None} | set(_columns(output))
    for edge in edges:
        yield from [edge] if edge.target is not None else (edge._replace(target=each) for each in every_column)


def _workbook_edges(run: RunFacts, output: Name) -> Iterator[Edge]:
    """Yields a workbook's edges. A header or a defined name is spelled as in its dataset's schema, if it is there."""
    inputs = {name.name: name for name in run.inputs}
    sources = {(name.name, folded(each)): each for name, mention in run.inputs.items() for each in _columns(mention)}
    targets = {folded(each): each for each in _columns(run.outputs[output])}
    for flow in run.workbooks[output].flows:
        source, target = sources.get((flow.input, folded(flow.header)), flow.header), targets.get(folded(flow.output))
        subtype = "transformation" if flow.is_direct else "conditional"
        yield Edge(inputs[flow.input], source, target or flow.output, flow.is_direct, subtype, "")


def _columns(mention: DatasetMention) -> list[str]:
    return [each.name for each in mention.fields or ()]


def _relations(mentions: dict[Name, DatasetMention]) -> list[Relation]:
    return [
        Relation(name.name, _columns(mention) or None, other_names=[each.name for each in mention.other_names])
        for name, mention in mentions.items()
    ]
