"""Reaches the warehouse through dbt's own adapter, so that the profile means what it means to dbt."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tieout_client.dbt.artifacts import Node, name_parts, table_name
from tieout_client.emit import machine
from tieout_client.emit.databases import Query
from tieout_client.emit.snapshots import FrozenSnapshot, Snapshot, freeze

SUPPORTED = ("duckdb", "postgres")

logger = logging.getLogger("tieout_client")


class Warehouse:
    """Wraps the warehouse of dbt's last command in this process."""

    def __init__(self) -> None:
        from dbt.adapters.factory import FACTORY

        [self.adapter] = FACTORY.adapters.values()
        self.kind: str = self.adapter.type()
        self.project_folder = Path(self.adapter.config.project_root).resolve()
        self.target = Path(self.adapter.config.project_target_path)

    @property
    def namespace(self) -> str:
        """Returns the datasets' namespace as dbt-ol names it. An empty one leaves it to the server."""
        profile = self.adapter.config.credentials
        if self.kind == "duckdb":
            return f"duckdb://{profile.path}"
        return f"postgres://{profile.host}:{profile.port}" if self.kind == "postgres" else ""

    def parameters(self, nodes: Iterable[Node]) -> dict[str, str]:
        """Returns the parameters that dbt's results leave out: the project's period and entity, and the time zone."""
        config = self.adapter.config
        stated = config.vars.to_dict()
        stated |= stated.get(config.project_name) or {}
        found = {
            name: str(stated[name]) for name in ("reporting_date", "entity") if "{{" not in str(stated.get(name, "{{"))
        }
        with self.adapter.connection_named("tieout"):
            zone = machine.zone_named(self.adapter.execute("SELECT current_setting('TimeZone')", fetch=True)[1][0][0])
        if zone == "UTC" and self._may_change_session(nodes):
            return found
        return found | machine.zone_parameter(zone)

    def project_variables(self, names: Iterable[str]) -> dict[str, str]:
        """Returns what the `dbt_project.yml` files set these variables to, with each value if scopes differ."""
        projects = self.adapter.config.load_dependencies()
        files = [projects[name].vars.to_dict() for name in sorted(projects)]
        scopes = files + [stated[name] for stated in files for name in sorted(projects) if stated.get(name)]
        values = {name: [scope[name] for scope in scopes if name in scope] for name in names}
        return {
            name: ", ".join(json.dumps(each, default=str, ensure_ascii=False) for each in found)
            for name, found in values.items()
            if found
        }

    def _may_change_session(self, nodes: Iterable[Node]) -> bool:
        """Returns whether SQL runs ahead of a model's own, where it could set another time zone."""
        projects = self.adapter.config.load_dependencies().values()
        return any(project.on_run_start for project in projects) or any(
            node["config"].get("pre-hook") or node["config"].get("sql_header") for node in nodes
        )

    def freeze(self, nodes: dict[str, Node], folder: Path) -> dict[str, FrozenSnapshot]:
        """Takes snapshots of those of the tables that exist, from one consistent read."""
        relations = {key: self._relation(node) for key, node in nodes.items()}
        with self._connection() as connection:
            snapshots = {
                key: Snapshot(self.namespace, table_name(nodes[key]), Query(connection, f"SELECT * FROM {relation}"))
                for key, relation in relations.items()
                if relation is not None
            }
            return dict(zip(snapshots, freeze(list(snapshots.values()), folder), strict=True))

    def _relation(self, node: Node) -> str | None:
        """Returns a table's SQL name, or None if it is missing. dbt's look-up misses a source in another case."""
        with self.adapter.connection_named("tieout"):
            if node["resource_type"] != "source":
                relation = self.adapter.get_relation(*name_parts(node))
                return None if relation is None else str(relation)
            try:
                self.adapter.execute(f"SELECT * FROM {node['relation_name']} LIMIT 0")
            except Exception as error:
                logger.error("The source %s has no snapshot: %s", table_name(node), " ".join(str(error).split()))
                return None
            return str(node["relation_name"])

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        with self.adapter.connection_named("tieout"):
            handle = self.adapter.connections.get_thread_connection().handle
            yield handle.cursor() if self.kind == "duckdb" else handle
