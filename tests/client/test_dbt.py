import json
from contextlib import nullcontext
from types import SimpleNamespace

import duckdb
import pytest

from tieout_client.api import ServerRefused
from tieout_client.dbt import artifacts
from tieout_client.dbt.scope import tables_in_scope
from tieout_client.dbt.warehouse import Warehouse
from tieout_client.emit.outbox import Destination
from tieout_client.files import BadFile
from tieout_client.gate.answers import GateClient


class EmptyServer:
    def send(self, method, path, body=None):
        if method == "GET":
            raise ServerRefused("No run.", 404)
        reply = {"allowed": True, "in_scope": False, "reasons": [], "needs_approval": False, "is_new": True}
        return reply | {"proposal": None, "results": []}


def gate(given):
    return list(GateClient(EmptyServer(), "v1", "", {}).about(str(given)))


def test_the_gate_refuses_what_it_would_pass_without_checking(tmp_path):
    (file := tmp_path / "total.sql").write_text("SELECT 1")
    assert gate(file)[0].allowed
    with pytest.raises(BadFile, match="named after a job"):
        gate(tmp_path)
    with pytest.raises(BadFile, match="Check its spelling"):
        gate(f"totl={file}")
    file.write_text("SELECT * FROM {{ ref('entries') }}")
    with pytest.raises(BadFile, match="is a dbt model"):
        gate(file)


def test_the_gate_refuses_a_manifest_from_before_an_edit(tmp_path):
    model = {"resource_type": "model", "package_name": "bank", "original_file_path": "a.sql", "raw_code": "SELECT\n1"}
    (target := tmp_path / "target").mkdir()
    manifest = {"metadata": {"project_name": "bank"}, "nodes": {"model.bank.a": model}}
    (target / "manifest.json").write_text(json.dumps(manifest))
    (tmp_path / "a.sql").write_bytes(b"SELECT\r\n1\r\n")
    gate(target)
    (tmp_path / "a.sql").write_text("SELECT 2")
    with pytest.raises(BadFile, match="has changed since"):
        gate(target)


def test_sources_are_read_as_models_read_them_and_a_missing_one_costs_no_other(tmp_path, caplog):
    database = duckdb.connect()
    database.sql("CREATE TABLE postings AS SELECT 1 AS id")
    warehouse = Warehouse.__new__(Warehouse)
    warehouse.kind, warehouse.adapter = (
        "duckdb",
        SimpleNamespace(
            connection_named=lambda name: nullcontext(),
            execute=database.execute,
            connections=SimpleNamespace(get_thread_connection=lambda: SimpleNamespace(handle=database)),
            config=SimpleNamespace(credentials=SimpleNamespace(path="bank.duckdb")),
        ),
    )
    source = {"resource_type": "source", "database": "memory", "schema": "main"}
    sources = {name: source | {"name": name, "relation_name": f'"{name}"'} for name in ("lost", "POSTINGS")}
    assert warehouse.freeze(sources, tmp_path).keys() == {"POSTINGS"}
    assert "memory.main.lost has no snapshot" in caplog.text


def test_views_that_a_selection_leaves_out_are_named():
    kinds = {"view": "view", "inline": "ephemeral", "table": "table", "later": "view"}
    tables = {
        name: {"name": name, "config": {"materialized": kind}, "depends_on": {"nodes": list(kinds)[:number][-1:]}}
        for number, (name, kind) in enumerate(kinds.items())
    }
    assert artifacts.views_left_out(tables, {"results": [{"unique_id": "table", "status": "success"}]}) == ["view"]


@pytest.mark.parametrize(
    ("zone", "config", "on_run_start", "stated"),
    [
        ("Etc/UTC", {}, [], {"session_time_zone": "UTC"}),
        ("Asia/Tokyo", {}, [], {"time_zone": "Asia/Tokyo"}),
        ("UTC", {"pre-hook": [{"sql": "SET TimeZone = 'Asia/Tokyo'"}]}, [], {}),
        ("UTC", {}, ["{{ set_zone() }}"], {}),
    ],
)
def test_utc_is_stated_only_where_no_hook_could_have_set_another_zone(zone, config, on_run_start, stated):
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("SET TimeZone = ?", [zone])
    project = SimpleNamespace(project_name="bank", vars=SimpleNamespace(to_dict=dict), on_run_start=on_run_start)
    project.load_dependencies = lambda: {"bank": project}
    warehouse = Warehouse.__new__(Warehouse)
    warehouse.adapter = SimpleNamespace(
        config=project,
        connection_named=lambda name: nullcontext(),
        execute=lambda sql, fetch: (None, database.execute(sql).fetchall()),
    )
    assert warehouse.parameters([{"config": config}]) == stated


def test_without_an_answer_on_scope_every_model_and_what_it_reads_is_kept(faulty_server):
    def table(kind, name, *parents):
        named = {"resource_type": kind, "name": name, "database": "db", "schema": "main"}
        return named | {"config": {}, "depends_on": {"nodes": list(parents)}}

    nodes = {"total": table("model", "total", "read"), "funnel": table("model", "funnel")}
    sources = {name: table("source", name) for name in ("read", "unread")}
    manifest = {"metadata": {"project_name": "bank"}, "nodes": nodes, "sources": sources}
    replies = iter([(200, b'{"in_scope": ["db.main.funnel"]}'), (503, b"")])
    destination = Destination(faulty_server(lambda path, body: next(replies)), "token")
    assert list(map(set, tables_in_scope(manifest, "n", [], destination))) == [{"funnel"}, set()]
    assert list(map(set, tables_in_scope(manifest, "n", [], destination))) == [{"funnel"}, {"total", "read"}]


def test_hooks_are_sent_as_written_with_the_macros_that_they_call(tmp_path):
    hook = {"raw_code": "{{ adapter.dispatch('log')() }}", "tags": ["on-run-end"]}
    model = {"config": {"post-hook": [{"sql": "{% if execute %}{{ bank.tidy () }}{% endif %}"}]}}
    nodes = {"operation.bank.bank-on-run-end-0": hook | {"compiled_code": "a row"}, "model.bank.a": model}
    macros = {f"macro.bank.{name}": {} for name in ("default__log", "inner", "unused")}
    macros["macro.bank.tidy"] = {"depends_on": {"macros": ["macro.bank.inner"]}}
    (path := tmp_path / "manifest.json").write_text(json.dumps({"nodes": nodes, "macros": macros}))
    manifest = artifacts.read_manifest(path)
    assert manifest["nodes"]["operation.bank.bank-on-run-end-0"] == hook
    assert macros.keys() - manifest["macros"].keys() == {"macro.bank.unused"}
    assert list(artifacts.tables_of(manifest)) == ["model.bank.a"]
