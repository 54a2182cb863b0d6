"""Reads dbt's artifacts as OpenLineage events: a run for each model built and table tested, or else the columns."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import sqlglot
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import TokenType

from lineage_app.formats import dbt_catalog, dbt_hooks, dbt_tests
from lineage_app.formats import dbt_incremental as incremental
from lineage_app.formats.dbt_code import code_version, is_microbatch
from lineage_app.formats.events import SCOPE_TAG, SEED_TAG, Script, Tag
from lineage_app.formats.openlineage import FROM_ARTIFACTS, dbt_run_id
from tieout_client.dbt.artifacts import BUILD_COMMANDS, COMMANDS, ERROR_KIND, MANIFEST, RESULTS, TABLE_TYPES
from tieout_engine import memory
from tieout_engine.backends.base import LimitReached
from tieout_engine.errors import BadInput
from tieout_engine.formats.assertions import FACET
from tieout_engine.formats.nodes import Node
from tieout_engine.names import Field, Name
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.sql.parser import sqlglot_dialect
from tieout_engine.tags import STATED_RULE

REPORT_LINE = "report_line"
# Parameters for what a model does beside its SQL. As parameters, they are part of its version.
SETTINGS = (*dbt_hooks.PARAMETERS, "dbt_materialized")
_OUTCOMES = {"success": "COMPLETE", "error": "FAIL", "partial success": "FAIL"}
_TABLE_TAGS = (SCOPE_TAG, "system_of_record", "reference", "export_of")
_COLUMN_TAGS = ("row_key", "amount", "occurred_at", "pii")

_NOTHING = Node(None)

Document = dict[str, Any]


class Model(NamedTuple):
    """Describes a dbt model as a compiled manifest has it, before it has run."""

    unique_id: str
    name: str
    # Under `dbt build`, and under `dbt run`.
    job_names: tuple[str, str]
    table: str
    inputs: list[str]
    sql: str
    dialect: str
    # Its SQL when it adds to its table, if that is what it was compiled to do.
    as_incremental: str
    is_tagged: bool
    is_uncompiled: bool
    # What its artifacts alone give as its version, if it has no SQL.
    code_version: str
    # Its SETTINGS, when it runs as `sql` and as `as_incremental`.
    settings: dict[str, str]
    incremental_settings: dict[str, str]
    # Those that its hooks and its custom materialization read.
    variables: set[str]
    # It is Python, and `sql` is the rule in its `meta`.
    states_rule: bool


@dataclass
class Artifacts:
    """Turns the files of one dbt target folder into events, or into models for the gate."""

    manifest: Node
    results: Node = _NOTHING
    catalog: Node = _NOTHING
    frozen: Node = _NOTHING
    # Artifacts do not say where the warehouse is. dbt's own events do.
    namespace: str = ""
    job_namespace: str = ""
    # For a table that the catalog lacks, from its name and its model's SQL.
    known_columns: Callable[[Name, Script], Sequence[Field]] = lambda name, script: ()

    def events(self) -> Iterator[Document]:
        if not self.manifest["nodes"]:
            raise BadInput(f"It has no `nodes`, so it is not dbt's {MANIFEST}.")
        command = self.results["args"]["which"].text()
        if command in COMMANDS:
            tested = dbt_tests.results_by_table(self.results, self._node, self._inputs)
            built = {each["unique_id"].text() for each in self.results["results"] if each["status"].text() == "success"}
            for unique_id, results in sorted(tested.items()):
                yield from self._test_run(self._node(unique_id), results, command, is_built=unique_id in built)
        if command not in BUILD_COMMANDS:
            yield from self._descriptions()
            return
        for result in self.results["results"]:
            node = self._node(unique_id := result["unique_id"].text())
            if unique_id.startswith(("model.", "snapshot.")) and result["status"].text() in _OUTCOMES:
                if not node:
                    raise BadInput(
                        f"The {MANIFEST} has no {unique_id}, so it is from another build than the {RESULTS}."
                    )
                yield from self._run(node, result, command)

    def models(self) -> Iterator[Model]:
        dialect = self.manifest["metadata"]["adapter_type"].text()
        for node in self._tables():
            if node["resource_type"].text() in ("model", "snapshot"):
                is_sql = node["language"].text() != "python" and not is_microbatch(node)
                sql = node["compiled_code"].text() if is_sql else _rule(node)
                reads_itself = _reads_itself(node, sql, dialect)
                adds = reads_itself or not is_sql or "is_incremental" not in node["raw_code"].text()
                yield Model(
                    unique_id=node["unique_id"].text(),
                    name=node["name"].text(),
                    job_names=(_job_name(node, "build"), _job_name(node, "run")),
                    table=_table_name(node),
                    inputs=list(map(_table_name, self._inputs(node) + [node] * reads_itself)),
                    sql=sql,
                    dialect=dialect,
                    as_incremental=incremental.as_script(node, sql, dialect)
                    if incremental.is_incremental(node) and sql and adds
                    else "",
                    is_tagged=_is_tagged(node),
                    is_uncompiled=is_sql and not sql,
                    code_version="" if is_sql else code_version(node, self.manifest),
                    settings=self._settings(node, as_script=False),
                    incremental_settings=self._settings(node, as_script=True),
                    variables=self._hooks.variables(node, self._inputs(node)),
                    states_rule=bool(_rule(node)),
                )

    def table_names(self) -> list[str]:
        return [_table_name(node) for node in self._tables()]

    def _tables(self) -> Iterator[Node]:
        for _, node in (*self.manifest["nodes"].members(), *self.manifest["sources"].members()):
            if node["resource_type"].text() in TABLE_TYPES and not _is_ephemeral(node):
                yield node

    def _node(self, unique_id: str) -> Node:
        return self.manifest["nodes"][unique_id] or self.manifest["sources"][unique_id]

    def _descriptions(self) -> Iterator[Document]:
        time = (self.catalog or self.manifest)["metadata"]["generated_at"].text()
        return ({"eventTime": time, "dataset": self._dataset(node)} for node in self._tables())

    def _run(self, node: Node, result: Node, command: str) -> Iterator[Document]:
        invocation = self.results["metadata"]["invocation_id"].required_text()
        rule = _rule(node)
        sql = rule if node["language"].text() == "python" else (result["compiled_code"] or node["compiled_code"]).text()
        dialect, unknown = self.manifest["metadata"]["adapter_type"].text(), list(_unknown(node, sql))
        before, after = (self.frozen[moment][node["unique_id"].text()] for moment in ("before", "after"))
        inputs = [self._dataset(each, self._as_read(each)) for each in self._inputs(node)]
        adds = incremental.is_incremental(node) and bool(before) and not self._is_refreshed(node)
        if adds or _reads_itself(node, sql, dialect):
            inputs.append(self._dataset(node, before))
        if adds and sql:
            sql = incremental.as_script(node, sql, dialect)
        # Its SQL is not all that made the table, so replaying it would accuse the run unfairly.
        if not _is_all_in_its_sql(node) or (adds and before["columns"].value != after["columns"].value):
            after = _NOTHING
        parameters = self._parameters()
        for name in sorted(self._hooks.variables(node, self._inputs(node)) - parameters.keys()):
            if value := self.frozen["variables"][name].text():
                parameters[dbt_hooks.VARIABLE + name] = value
        parameters |= self._settings(node, as_script=adds)
        variables = [{"key": name, "value": value} for name, value in parameters.items()]
        run_facets: Document = {"dbt_run": {"invocation_id": invocation}, FROM_ARTIFACTS: {"command": command}}
        run_facets |= {"executionParameters": {"parameters": variables}} if variables else {}
        run_facets |= {"processing_engine": self.frozen["engine"].value} if self.frozen["engine"] else {}
        if unknown:
            run_facets["extractionError"] = {"errors": [{"errorMessage": reason} for reason in unknown]}
        tags = {key: value for key, value in _stated(node).items() if key != STATED_RULE}
        tags |= ({SCOPE_TAG: "true"} if _is_tagged(node) else {}) | ({STATED_RULE: "true"} if rule else {})
        job_facets = {
            "dbt_node": {"unique_id": node["unique_id"].text()},
            "jobType": {"integration": "DBT", "jobType": node["resource_type"].text().upper()},
            "tags": {"tags": [{"key": key, "value": value} for key, value in tags.items()]},
        }
        # With a rule, the model's own code is what is approved, and not each commit of the project.
        version = "" if rule else self.frozen["version"].text()
        if version := version or (code_version(node, self.manifest) if rule or not sql else ""):
            job_facets["sourceCodeLocation"] = {"version": version}
        if sql:
            job_facets["sql"] = {"query": sql, "dialect": dialect}
        job_facets |= dbt_catalog.job_facets(node, self.manifest)
        common: Document = {
            "run": {"runId": dbt_run_id(invocation, node["unique_id"].text()), "facets": run_facets},
            "job": {"namespace": self.job_namespace, "name": _job_name(node, command), "facets": job_facets},
            "inputs": inputs,
            "outputs": [self._dataset(node, after if result["status"].text() == "success" else _NOTHING)],
        }
        timing = next((each for each in result["timing"] if each["name"].text() == "execute"), Node({}))
        started, ended = (
            (timing[name] or self.results["metadata"]["generated_at"]).text() for name in ("started_at", "completed_at")
        )
        yield {"eventType": "START", "eventTime": started, **common}
        if (outcome := _OUTCOMES[result["status"].text()]) == "FAIL":
            common["run"] = common["run"] | {"facets": run_facets | {"errorMessage": {"message": _failure(result)}}}
        yield {"eventType": outcome, "eventTime": ended, **common}

    def _test_run(
        self, node: Node, results: list[dbt_tests.Tested], command: str, *, is_built: bool
    ) -> Iterator[Document]:
        """Yields a run that reads one table, with the results of its tests."""
        invocation, unique_id = self.results["metadata"]["invocation_id"].required_text(), node["unique_id"].text()
        # Another export of a table that this command did not build need not have the bytes that its readers named.
        frozen = self._as_read(node) if is_built or node["resource_type"].text() == "source" else _NOTHING
        tested: Document = {"namespace": self.namespace, "name": _table_name(node)}
        tested["facets"] = {"version": {"datasetVersion": frozen["snapshot"].text()}} if frozen else {}
        stated = [
            {"key": name, "value": value} for name, value in self._parameters().items() if name in (PERIOD, ENTITY)
        ]
        facets = {"dbt_run": {"invocation_id": invocation}, "executionParameters": {"parameters": stated}}
        job = _job_name(node, "test") + (".build.test" if command == "build" else ".test")
        started = min(filter(None, (each.started_at for each in results)), default="")
        common = {
            "eventTime": started or self.results["metadata"]["generated_at"].text(),
            "run": {"runId": dbt_run_id(invocation, f"tests.{unique_id}"), "facets": facets},
            "job": {"namespace": self.job_namespace, "name": job, "facets": {"jobType": {"jobType": "TEST"}}},
        }
        yield {"eventType": "START", **common, "inputs": [tested]}
        assertions = {FACET: {"assertions": [each.assertion for each in results]}}
        yield {"eventType": "COMPLETE", **common, "inputs": [tested | {"inputFacets": assertions}]}

    def _parameters(self) -> dict[str, str]:
        stated = dict(self.frozen["parameters"].members())
        if isinstance((given := self.results["args"]["vars"]).value, dict):
            stated.update(given.members())
        return {name: value.any_as_text() for name, value in stated.items()}

    @cached_property
    def _hooks(self) -> dbt_hooks.Hooks:
        return dbt_hooks.Hooks(self.manifest)

    def _settings(self, node: Node, *, as_script: bool) -> dict[str, str]:
        kind = _materialization(node, as_script=as_script)
        return self._hooks.parameters(node, self._inputs(node)) | ({"dbt_materialized": kind} if kind else {})

    def _as_read(self, node: Node) -> Node:
        """Returns the snapshot that a model read: a source's from before the build, and any other's from after it."""
        return self.frozen["before" if node["resource_type"].text() == "source" else "after"][node["unique_id"].text()]

    def _is_refreshed(self, node: Node) -> bool:
        own = node["config"]["full_refresh"]
        return (own or self.results["args"]["full_refresh"]).value is True

    def _inputs(self, node: Node) -> list[Node]:
        """Returns the tables that a model reads, looking through ephemeral models, whose SQL is part of its own."""
        found: dict[str, Node] = {}
        waiting = [node]
        while waiting:
            for parent in waiting.pop()["depends_on"]["nodes"]:
                if (unique_id := parent.text()) not in found and (other := self._node(unique_id)):
                    found[unique_id] = other
                    waiting += [other] if _is_ephemeral(other) else []
        return [other for _, other in sorted(found.items()) if not _is_ephemeral(other)]

    def _dataset(self, node: Node, frozen: Node = _NOTHING) -> Document:
        """Returns a node as an OpenLineage dataset. Its schema is never the manifest's, which is only documentation."""
        name, unique_id = Name(self.namespace, _table_name(node)), node["unique_id"].text()
        listed = (self.catalog["nodes"][unique_id] or self.catalog["sources"][unique_id])["columns"]
        columns = sorted((each for _, each in listed.members()), key=lambda each: each["index"].text().zfill(9))
        fields = [Field(each["name"].text(), each["type"].text()) for each in columns]
        sql = Script(node["compiled_code"].text(), self.manifest["metadata"]["adapter_type"].text())
        fields = [Field(column, kind.text()) for column, kind in frozen["columns"].members()] or fields
        fields = fields or list(self.known_columns(name, sql))
        facets: Document = {"schema": {"fields": [field._asdict() for field in fields]}} if fields else {}
        if frozen:
            facets["version"] = {"datasetVersion": frozen["snapshot"].text()}
        if tags := list(_tags(node)):
            facets["tags"] = {"tags": tags}
        return {**name._asdict(), "facets": facets | dbt_catalog.dataset_facets(node, self.manifest)}


def _failure(result: Node) -> str:
    """Returns a failed run's message, with only its kind. The warehouse's may quote a row, and every role reads it."""
    if result["status"].text() == "partial success":
        return "Some of its batches failed. The others were written."
    kind = ERROR_KIND.match(result["message"].text())
    return f"{kind[0] if kind else 'Error'} in dbt. Its message may quote the data, and is left out: see dbt's log."


def _is_ephemeral(node: Node) -> bool:
    return node["config"]["materialized"].text() == "ephemeral"


def _reads_itself(node: Node, sql: str, dialect: str) -> bool:
    """Returns whether the SQL names the model's own table, as an incremental model's does.

    It compares tokens, so that it needs no parser for the rest of the SQL.
    """
    if not (relation := node["relation_name"].text()) or relation not in sql:
        return False
    try:
        with memory.limited():
            name, words = _words(relation, dialect), _words(sql, dialect)
    except (SqlglotError, LimitReached):
        return bool(re.search(rf"(?<![\w.]){re.escape(relation)}(?![\w$])", sql))
    return any(words[at : at + len(name)] == name and words[at - 1] != "." for at in range(1, len(words)))


def _words(sql: str, dialect: str) -> list[str]:
    tokens = sqlglot.tokenize(sql, sqlglot_dialect(dialect))
    return [token.text for token in tokens if token.token_type is not TokenType.STRING]


def _is_all_in_its_sql(node: Node) -> bool:
    is_plain = node["config"]["materialized"].text() in ("table", "view")
    is_known = is_plain or (incremental.is_incremental(node) and incremental.has_known_strategy(node))
    return is_known and (node["language"].text() != "python" or bool(_rule(node)))


def _rule(node: Node) -> str:
    """Returns the SQL that a Python model's `meta` states as its rule, if any."""
    stated = (holder["meta"][STATED_RULE].value for holder in (node["config"], node))
    rule = next((each.strip() for each in stated if isinstance(each, str)), "")
    return rule if node["language"].text() == "python" else ""


def _materialization(node: Node, *, as_script: bool) -> str:
    """Returns how the table is made, where the SQL does not show it."""
    kind = node["config"]["materialized"].text()
    if kind in ("table", "view") or (as_script and incremental.has_known_strategy(node)):
        return ""
    if incremental.is_incremental(node):
        kind += f" {incremental.options(node)} {'' if as_script else incremental.branch(node)}"
    return " ".join(kind.split())


def _is_tagged(node: Node) -> bool:
    return any(Tag(tag["key"], "", tag["value"]).puts_in_scope for tag in _tags(node))


def _table_name(node: Node) -> str:
    parts = node["database"], node["schema"], node["alias"] or node["identifier"] or node["name"]
    return ".".join(part.text() for part in parts if part)


def _job_name(node: Node, command: str) -> str:
    """Returns the name that dbt-ol gives a model's job, so that it keeps its approvals whichever way its runs come."""
    kind, _, name = node["unique_id"].text().partition(".")
    if command == "build":
        name += ".build.run" if kind == "model" else f".build.{kind}"
    elif kind == "snapshot" and command != "test":
        name += ".snapshot"
    return ".".join(filter(None, (node["database"].text(), node["schema"].text(), name)))


def _unknown(node: Node, sql: str) -> Iterator[str]:
    if not sql:
        yield "the model is Python, or has no compiled SQL, so its column lineage is not known."
    if any(node["config"][hook].value for hook in ("pre-hook", "post-hook")):
        yield "the model has hooks, and what their SQL reads or changes is not known."
    if "run_query" in node["raw_code"].text() or "call statement" in node["raw_code"].text():
        yield "the model's SQL is made from the result of a query, and what that read is not known."


def _stated(node: Node) -> dict[str, str]:
    """Returns a node's tags, and the plain values in its `meta`."""
    tags = {tag.text(): "true" for holder in (node["config"], node) for tag in holder["tags"]}
    meta = (each for holder in (node["config"], node) for each in holder["meta"].members())
    return tags | {key: value.any_as_text() for key, value in meta if not isinstance(value.value, dict | list)}


def _tags(node: Node) -> Iterator[Document]:
    stated = _stated(node)
    yield from ({"key": name, "value": stated[name]} for name in _TABLE_TAGS if name in stated)
    keys = incremental.unique_key(node) if node["resource_type"].text() == "model" else []
    yield from ({"key": "row_key", "value": "true", "field": each} for each in keys)
    if node["resource_type"].text() == "seed":
        yield {"key": SEED_TAG, "value": node["checksum"]["checksum"].text() or "true"}
    yield from _line(stated, "", stated, node)
    for name, column in node["columns"].members():
        of_column = _stated(column)
        yield from ({"key": tag, "value": of_column[tag], "field": name} for tag in _COLUMN_TAGS if tag in of_column)
        yield from _line(of_column, name, stated, column)


def _line(stated: dict[str, str], column: str, of_table: dict[str, str], node: Node) -> Iterator[Document]:
    """Yields the tags that offer a report's line to a preparer, who alone defines reports, and put it in scope."""
    if "line" in stated and (report := stated.get("report") or of_table.get("report")):
        offered = {"report": report, "code": stated["line"], "title": node["description"].text()}
        yield {"key": REPORT_LINE, "value": json.dumps(offered), "field": column}
        yield {"key": SCOPE_TAG, "value": "true"}
