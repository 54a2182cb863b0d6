"""Runs dbt, takes snapshots before and after the build, and spools them with dbt's artifacts."""

import argparse
import json
import logging
import os
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tieout_client.dbt import artifacts, scope
from tieout_client.dbt.artifacts import COMMANDS, FROZEN, MANIFEST, RESULTS, Node
from tieout_client.dbt.warehouse import SUPPORTED, Warehouse
from tieout_client.emit import code, machine
from tieout_client.emit.outbox import Destination
from tieout_client.emit.snapshots import FrozenSnapshot
from tieout_client.emit.spool import EntryKind
from tieout_client.files import BadFile

ABOUT = "Run dbt, snapshot the models in scope and their sources, and send it all. It exits as dbt does."
PERIOD = "reporting_date"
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
    parser.add_argument("command", choices=COMMANDS, help="the dbt command to run")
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
        with _logging_errors("The sources have no snapshots"):
            options = _shared(asked.options)
            if asked.command == "retry":
                options = _as_retried(options, asked.options)
            parsing = ["parse", "--quiet", "--write-json", *map("=".join, options.items())]
            if asked.command != "test" and dbtRunner().invoke(parsing).success:  # tests alone change no table
                recording.before(asked.also)
        outcome = dbtRunner().invoke([asked.command, *asked.options, "--write-json"])
        if outcome.result is not None:
            with _logging_errors("The models have no snapshots"):
                recording.after(is_retry=asked.command == "retry")
            with _logging_errors("dbt's artifacts are not sent"):
                recording.send()
    if outcome.exception is not None:
        print(outcome.exception, file=sys.stderr)
    return 0 if outcome.success else 1 if outcome.exception is None else 2


def _shared(options: list[str], wanted: Iterable[tuple[str, ...]] = _SHARED_OPTIONS) -> dict[str, str]:
    parser = argparse.ArgumentParser("dbt", add_help=False, allow_abbrev=False)
    for names in wanted:
        parser.add_argument(*names, dest=names[0])
    return {name: value for name, value in vars(parser.parse_known_args(options)[0]).items() if value}


def _as_retried(shared: dict[str, str], options: list[str]) -> dict[str, str]:
    """Adds what dbt takes from the command that it retries: the profile, the target and the variables."""
    given = shared | _shared(options, [("--state",)])
    project, target, state = (
        given.get(f"--{name}") or os.environ.get(f"DBT_{name.upper().replace('-', '_')}")
        for name in ("project-dir", "target-path", "state")
    )
    earlier = artifacts.read_artifact(Path(project or ".", state or target or "target", RESULTS), "args")["args"]
    kept = {f"--{name}": earlier[name] for name in ("profile", "target") if earlier.get(name)}
    return {"--vars": json.dumps(earlier.get("vars") or {})} | shared | kept


@contextmanager
def _logging_errors(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        logger.error("%s: %s", consequence, error)


class _Recording:
    def __init__(self, destination: Destination, folder: Path, stated: dict[str, Any]) -> None:
        self.destination, self.folder, self.stated = destination, folder, stated
        self.scope = scope.Scope({}, {})
        self._in_doubt: list[FrozenSnapshot] = []

    def before(self, also: list[str]) -> None:
        """Takes snapshots of the sources, and of each incremental model as it was before the build."""
        warehouse = Warehouse()
        if warehouse.kind not in SUPPORTED:
            raise ValueError(f"snapshots are taken on DuckDB and PostgreSQL, and this is {warehouse.kind}.")
        manifest = artifacts.read_manifest(warehouse.target / MANIFEST)
        self.stated["parameters"] = warehouse.parameters(artifacts.tables_of(manifest).values())
        self.stated["engine"] = machine.duckdb_facet() if warehouse.kind == "duckdb" else None
        self.scope = scope.tables_in_scope(manifest, warehouse.namespace, also, self.destination)
        self.stated["before"] = self._freeze(warehouse, lambda node: _is_source(node) or _is_incremental(node))

    def after(self, *, is_retry: bool) -> None:
        # Without the earlier states, an incremental model would look as if it had been built afresh.
        if "before" in self.stated:
            warehouse = Warehouse()
            self.stated["after"] = self._freeze(warehouse, lambda node: not _is_source(node))
            results = artifacts.read_results(warehouse.target / RESULTS)
            results["results"] = [each for each in results["results"] if each["unique_id"] in self.scope.needed]
            tables = artifacts.tables_of(artifacts.read_manifest(warehouse.target / MANIFEST))
            if not is_retry and (views := artifacts.views_left_out(tables, results)):
                logger.warning(_VIEWS_LEFT_OUT, ", ".join(views))

    def send(self) -> None:
        warehouse, bundle = Warehouse(), self.folder / "target.zip"
        version = code.project_version(warehouse.project_folder)
        self.stated |= {"namespace": warehouse.namespace, "version": version}
        manifest = artifacts.read_manifest(warehouse.target / MANIFEST)
        self.stated["variables"] = warehouse.project_variables(artifacts.variables_around_models(manifest))
        with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(MANIFEST, json.dumps(manifest))
            archive.writestr(RESULTS, json.dumps(artifacts.read_results(warehouse.target / RESULTS)))
            archive.writestr(FROZEN, json.dumps(self.stated))
        self.destination.outbox.add(EntryKind.DBT, bundle)
        self._spool(self._in_doubt)  # last, so that they take no room from those that are needed
        self._print_summary(warehouse)

    def _print_summary(self, warehouse: Warehouse) -> None:
        """Prints what was recorded. It comes last, where dbt's own output does not bury it."""
        if "after" not in self.stated:
            return  # the reason has been given
        if not (self.scope.needed or self.scope.in_doubt):
            logger.warning("No model is in scope, so none has a snapshot. Define a report on one, or use --also.")
            return
        count = len(self.stated["before"] | self.stated["after"])
        print(f"tieout-client: Took snapshots of {count:,} of the project's tables.", file=sys.stderr)
        variables = artifacts.read_artifact(warehouse.target / RESULTS, "args")["args"].get("vars") or {}
        if PERIOD not in variables and PERIOD not in self.stated["parameters"]:
            logger.warning("Without --vars '{%s: YYYY-MM-DD}', a filing has to name these runs by their ids.", PERIOD)

    def _freeze(self, warehouse: Warehouse, is_due: Callable[[Node], bool]) -> dict[str, Any]:
        needed, in_doubt = ({key: node for key, node in some.items() if is_due(node)} for some in self.scope)
        frozen = warehouse.freeze(needed, self.folder)
        self._spool(frozen.values())
        try:
            others = warehouse.freeze(in_doubt, self.folder) if in_doubt else {}
        except Exception as error:
            logger.error("Only the tables that were known to be in scope have snapshots: %s", error)
            self.scope, others = self.scope._replace(in_doubt={}), {}
        self._in_doubt += others.values()
        every = (frozen | others).items()
        return {key: {"snapshot": f"sha256:{each.sha256}", "columns": each.columns} for key, each in every}

    def _spool(self, frozen: Iterable[FrozenSnapshot]) -> None:
        for each in frozen:
            each.spool(self.destination.outbox)


def _is_source(node: Node) -> bool:
    return bool(node["resource_type"] == "source")


def _is_incremental(node: Node) -> bool:
    return bool(node["config"].get("materialized") == "incremental")
