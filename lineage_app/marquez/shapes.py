"""The small parts that Marquez's replies share."""

from collections.abc import Iterable
from typing import Any

from lineage_app.graph.models import Named
from tieout_engine.errors import BadInput

Shape = dict[str, Any]
MAX_NODES = 10_000


def name_of(named: Named) -> Shape:
    return {"namespace": named.namespace, "name": named.name}


def edges(pairs: Iterable[tuple[str, str]]) -> list[Shape]:
    return [{"origin": origin, "destination": destination} for origin, destination in sorted(pairs)]


def require_few_nodes(count: int) -> None:
    """Raises BadInput for too large a graph, since Marquez's has no way to say that it was cut short."""
    if count > MAX_NODES:
        raise BadInput(f"The graph has more than {MAX_NODES:,} nodes. Ask for less depth.", field="depth")
