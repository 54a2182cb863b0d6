import argparse
import json
import logging
import os
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tieout_client.dbt import artifacts, scope
from tieout_client.dbt.artifacts import MANIFEST, RESULTS, Node
from tieout_client.dbt.warehouse import SUPPORTED, Warehouse
from tieout_client.emit import machine
from tieout_client.emit.outbox import Destination
from tieout_client.emit.spool import Kind
from tieout_client.files import BadFile

ABOUT = "Run dbt, snapshot the models in scope and their sources, and send it all. It exits as dbt does."
FROZEN = "tieout.json"
PERIOD = "reporting_date"
_BUILDING = ("build", "run")
# What `dbt parse` needs, to see the project as the build will.
_SHARED_OPTIONS = (
    ("--project-dir",),
    ("--profiles-dir",),
    ("--profile",),
    ("--target", "-t"),
    ("--vars",),
    ("--target-path",),
)
_VIEWS_LEFT_OUT = "These views were not built, so a line is broken if their rows have changed. Select them too: %s."

logger = logging.getLogger("tieout_client")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _add_own_options(parser)
    parser.add_argument("command", choices=_BUILDING, help="the dbt command to run")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="passed on to dbt, such as --vars or --select")


def _add_own_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--also",
        action="append",
        default=[],
        metavar="MODEL",
        help="also snapshot this model and what it is made from; repeat for more",
    )
    parser.add_argument(
        "--job-namespace",
        default=os.environ.get("OPENLINEAGE_NAMESPACE", "dbt"),
        metavar="NS",
        help="the namespace of the models' jobs (default: OPENLINEAGE_NAMESPACE, or else 'dbt')",
    )


def run(asked: argparse.Namespace) -> int:
    if not (find_spec("dbt") and find_spec("dbt.cli")):
        raise BadFile("dbt is not installed here. Install tieout-client in the environment that has dbt.")
    from dbt.cli.main import dbtRunner

    # Ours can follow the command too, where dbt would refuse them.
    _add_own_options(own := argparse.ArgumentParser("tieout-client dbt", add_help=False, allow_abbrev=False))
    asked.options = own.parse_known_args(asked.options, asked)[1]
    destination = Destination()
    with destination.outbox.scratch() as folder:
        recording = _Recording(destination, folder, {"job_namespace": asked.job_namespace})
        if dbtRunner().invoke(["parse", "--quiet", "--write-json", *_shared(asked.options)]).success:
            with _never_failing("The sources have no snapshots"):
                recording.before(asked.also)
        outcome = dbtRunner().invoke([asked.command, *asked.options, "--write-json"])
        if outcome.result is not None:
            with _never_failing("The models have no snapshots"):
                recording.after()
            with _never_failing("dbt's artifacts are not sent"):
                recording.send()
    if outcome.exception is not None:
        print(outcome.exception, file=sys.stderr)
    return 0 if outcome.success else 1 if outcome.exception is None else 2


def _shared(options: list[str]) -> list[str]:
    parser = argparse.ArgumentParser("dbt", add_help=False, allow_abbrev=False)
    for names in _SHARED_OPTIONS:
        parser.add_argument(*names, dest=names[0])
    return [f"{name}={value}" for name, value in vars(parser.parse_known_args(options)[0]).items() if value]


@contextmanager
def _never_failing(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        logger.error("%s: %s", consequence, error)


class _Recording:
    def __init__(self, destination: Destination, folder: Path, stated: dict[str, Any]) -> None:
        self.destination, self.folder, self.stated = destination, folder, stated
        self.tables: dict[str, Node] = {}

    def before(self, also: list[str]) -> None:
        """The sources, and each incremental model as it was."""
        warehouse = Warehouse()
        if warehouse.kind not in SUPPORTED:
            raise ValueError(f"snapshots are taken on DuckDB and PostgreSQL, and this is {warehouse.kind}.")
        manifest = artifacts.read_manifest(warehouse.target / MANIFEST)
        self.stated["parameters"] = warehouse.parameters(manifest["nodes"].values())
        self.tables = scope.tables_in_scope(manifest, warehouse.namespace, also, self.destination)
        early = {key: node for key, node in self.tables.items() if _is_source(node) or _is_incremental(node)}
        self.stated["before"] = self._freeze(warehouse, early)

    def after(self) -> None:
        # Without the earlier states, an incremental model would look as if it had been built afresh.
        if "before" in self.stated:
            built = {key: node for key, node in self.tables.items() if not _is_source(node)}
            warehouse = Warehouse()
            self.stated["after"] = self._freeze(warehouse, built)
            results = artifacts.read_artifact(warehouse.target / RESULTS, "args")
            results["results"] = [each for each in results["results"] if each["unique_id"] in built]
            tables = artifacts.tables_of(artifacts.read_manifest(warehouse.target / MANIFEST))
            if views := artifacts.views_left_out(tables, results):
                logger.warning(_VIEWS_LEFT_OUT, ", ".join(views))

    def send(self) -> None:
        warehouse, bundle = Warehouse(), self.folder / "target.zip"
        self.stated |= {"namespace": warehouse.namespace, "version": machine.git_version(warehouse.project_folder)}
        with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(MANIFEST, json.dumps(artifacts.read_manifest(warehouse.target / MANIFEST)))
            archive.write(warehouse.target / RESULTS, RESULTS)
            archive.writestr(FROZEN, json.dumps(self.stated))
        self.destination.outbox.add(Kind.DBT, bundle)
        self._sum_up(warehouse)

    def _sum_up(self, warehouse: Warehouse) -> None:
        """Last, where dbt's own output does not bury it."""
        if "after" not in self.stated:
            return  # the reason has been given
        if not self.tables:
            logger.warning("No model is in scope, so none has a snapshot. Define a report on one, or use --also.")
            return
        count = len(self.stated["before"] | self.stated["after"])
        print(f"tieout-client: Took snapshots of {count:,} of the project's tables.", file=sys.stderr)
        variables = artifacts.read_artifact(warehouse.target / RESULTS, "args")["args"].get("vars") or {}
        if PERIOD not in variables and PERIOD not in self.stated["parameters"]:
            logger.warning("Without --vars '{%s: YYYY-MM-DD}', a filing has to name these runs by their ids.", PERIOD)

    def _freeze(self, warehouse: Warehouse, nodes: dict[str, Node]) -> dict[str, Any]:
        frozen = warehouse.freeze(nodes, self.folder)
        for each in frozen.values():
            self.destination.outbox.add(Kind.SNAPSHOT, each.path, each.sha256)
        return {key: {"snapshot": f"sha256:{each.sha256}", "columns": each.columns} for key, each in frozen.items()}


def _is_source(node: Node) -> bool:
    return bool(node["resource_type"] == "source")


def _is_incremental(node: Node) -> bool:
    return bool(node["config"].get("materialized") == "incremental")
