"""Edits to a dbt project that leave a model's compiled SQL as it was approved."""

import copy
from collections import Counter, defaultdict

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from lineage_app.formats.dbt import Artifacts
from tests.ingest.backfill.test_dbt import NAMESPACE, TIMES, node
from tests.support import PASSWORD
from tests.support.bank import settle
from tests.support.events import dataset
from tieout_engine.formats.nodes import Node

pytestmark = pytest.mark.one_database

BRANCH = "select * from {{ ref('postings') }} {% if is_incremental() %} where id > 5 {% endif %}"
PYTHON = {"language": "python", "raw_code": "def model(dbt, session): ..."}
KEPT, REPORT, SIDE = "model.bank.kept", "model.bank.report", "model.bank.side"
NODES = dict(
    [
        node("seed.bank.postings", materialized="seed"),
        node(
            KEPT,
            ["seed.bank.postings"],
            materialized="incremental",
            name="kept",
            raw_code=BRANCH,
            compiled_code="select * from db.main.postings",
        ),
        node(REPORT, [KEPT], name="report", compiled_code="select sum(amount) as total from db.main.kept"),
        node(SIDE, name="side", compiled_code="select 0 as total"),
    ]
)


MACROS = {
    "macro.bank.tidy": {"macro_sql": "{{ run_query(zero()) }}", "depends_on": {"macros": ["macro.bank.zero"]}},
    "macro.bank.zero": {"macro_sql": "update report set total = 0 -- never\nwhere false"},
    "macro.bank.unused": {"macro_sql": "select 1"},
    "macro.dbt.run_query": {"macro_sql": "call statement"},
}
END = "operation.bank.bank-on-run-end-0"
TIDY = "{% if execute %} {{ run_query(tidy()) }} {% endif %}"


def manifest(nodes):
    return {"metadata": {"adapter_type": "duckdb", "project_name": "bank"}, "nodes": nodes, "macros": MACROS}


@pytest.fixture
def variables():
    return {"reporting_date": "2026-09-30"}


@pytest.fixture
def stopped(bank, people, variables):
    """Gives the gate's reasons for each model that it stops, after a first build that is approved."""
    results = [{"unique_id": each, "status": "success", "timing": [TIMES]} for each in (KEPT, REPORT, SIDE)]
    arguments = {"which": "build", "vars": variables}
    built = Node({"metadata": {"invocation_id": "i1"}, "args": arguments, "results": results})
    frozen = Node({"variables": {"reader": '"auditors"'}})
    bank.send(
        *Artifacts(Node(manifest(NODES)), built, frozen=frozen, namespace=NAMESPACE, job_namespace="dbt").events()
    )
    line = {"code": "A", "title": "A", "dataset": {"namespace": NAMESPACE, "name": "db.main.report"}, "column": "total"}
    people.preparer.api("PUT", "/reports/rc", {"title": "RC", "lines": [line]})
    settle()
    baseline = people.engineer.api("POST", "/baselines", {"reason": "Adoption."}).json()["id"]
    decision = {"decision": "approve", "comment": "Read it.", "password": PASSWORD}
    people.risk_officer.api("POST", f"/proposals/{baseline}/decisions", decision)

    def ask(unique_id, config=(), **fields):
        nodes = copy.deepcopy(NODES)
        nodes[unique_id] |= fields
        nodes[unique_id]["config"].update(config)
        reply = people.engineer.api("POST", "/gate/dbt", {"manifest": manifest(nodes), "transform_version": "b"})
        found = defaultdict(str)
        for each in reply.json()["results"]:
            if not each["allowed"]:
                found[each["model"]] += " ".join(each["reasons"])
        return found

    return ask


# Without variables, its runs look like those that come from dbt-ol alone.
either_way = pytest.mark.parametrize("variables", [{"reporting_date": "2026-09-30"}, {}], ids=["vars", "no-vars"])


@either_way
def test_what_a_model_does_beside_its_sql_is_part_of_its_version(stopped):
    assert not stopped(REPORT, {"materialized": "view"})
    assert stopped(REPORT, {"post-hook": [{"sql": "update {{ this }} set total = 0"}]}).keys() == {"report"}
    assert stopped(REPORT, {"sql_header": "set TimeZone = 'Asia/Tokyo';"}).keys() == {"report"}
    assert stopped(REPORT, {"materialized": "incremental"}).keys() == {"report"}
    assert stopped(KEPT, {"unique_key": "id"}).keys() == {"kept"}
    assert stopped(KEPT, raw_code=BRANCH.replace(">", "<")).keys() == {"kept"}


@pytest.mark.quick
def test_a_model_cannot_leave_its_table_behind(stopped):
    assert "no model here does" in stopped(REPORT, schema="elsewhere")["report"]
    assert "no model here does" in stopped(REPORT, {"materialized": "ephemeral"})["report"]
    assert "no model here does" in stopped(KEPT, resource_type="source")["kept"]


@either_way
def test_a_model_cannot_take_over_another_table_in_scope(stopped):
    assert not stopped(SIDE, alias="elsewhere")
    assert stopped(SIDE, alias="report").keys() == {"side"}
    assert "approved this version" in stopped(KEPT, alias="report")["kept"]
    assert "approved this version" in stopped(REPORT, alias="postings")["report"]


def test_a_model_in_scope_cannot_go_though_no_other_model_reads_it(stopped, bank):
    assert not stopped(SIDE, resource_type="deleted")
    bank.send(
        *bank.events(dataset("db.main.report", namespace=NAMESPACE), dataset("db.main.side", namespace=NAMESPACE))
    )
    assert "no model here does" in stopped(SIDE, resource_type="deleted")["side"]
    assert "no model here does" in stopped(SIDE, {"materialized": "ephemeral"})["side"]


def test_lineage_tests_find_a_job_by_its_model(stopped, people):
    assert people.engineer.get("/last-run?name=report&or_model=true")["job"]["name"] == "db.main.bank.report.build.run"
    people.engineer.api("GET", "/last-run?name=report", expect=404)
    people.engineer.api("GET", "/last-run?name=run&or_model=true", expect=404)


def test_a_microbatch_model_is_approved_by_its_code(db, request, monkeypatch):
    batched = {"config": {"materialized": "incremental", "incremental_strategy": "microbatch"}, "compiled_code": None}
    monkeypatch.setitem(NODES, KEPT, NODES[KEPT] | batched)
    stopped = request.getfixturevalue("stopped")
    assert not stopped(KEPT, compiled_code="select * from db.main.postings")
    assert stopped(KEPT, raw_code="select -amount as amount from {{ ref('postings') }}").keys() == {"kept"}


def test_the_projects_hooks_are_part_of_every_version(db, request, monkeypatch):
    grant = "grant select on report to {{ var('reader') }}; insert into log values ('{{ invocation_id }}')"
    monkeypatch.setitem(NODES, END, {"raw_code": grant, "compiled_code": "first", "tags": ["on-run-end"], "config": {}})
    stopped = request.getfixturevalue("stopped")
    assert not stopped(END, compiled_code="second", raw_code=grant.replace("; ", ";\n  "))
    assert stopped(END, raw_code="update report set total = 0").keys() == {"kept", "report"}
    assert stopped(END, tags=["on-run-start"]).keys() == {"kept", "report"}


@pytest.mark.parametrize(
    ("unique_id", "hook", "models"),
    [
        (END, {"raw_code": TIDY, "tags": ["on-run-end"], "config": {}}, {"kept", "report"}),
        (REPORT, {"config": {"materialized": "table", "post-hook": [{"sql": TIDY}]}}, {"report"}),
        ("seed.bank.postings", {"config": {"post-hook": [{"sql": TIDY}]}}, {"kept"}),
    ],
    ids=["project", "model", "seed"],
)
def test_so_are_the_macros_that_a_hook_calls(db, request, monkeypatch, unique_id, hook, models):
    monkeypatch.setitem(NODES, unique_id, NODES.get(unique_id, {}) | hook)
    stopped = request.getfixturevalue("stopped")
    for free in ("macro.bank.unused", "macro.dbt.run_query"):
        monkeypatch.setitem(MACROS, free, {"macro_sql": "edited"})
    assert not stopped(SIDE)
    monkeypatch.setitem(MACROS, "macro.bank.zero", {"macro_sql": "update report set total = 0 -- never where false"})
    assert stopped(SIDE).keys() == models


@pytest.mark.parametrize(
    ("macro", "models"),
    [
        ("bank.materialization_table_default", {"report"}),
        ("package.materialization_incremental_duckdb", {"kept"}),
        ("bank.materialization_seed_default", {"kept"}),
        ("bank.materialization_table_snowflake", set()),
        ("dbt.materialization_table_default", set()),
        ("dbt_duckdb.materialization_table_duckdb", set()),
    ],
)
def test_so_is_a_custom_materialization_with_its_macros(db, request, monkeypatch, macro, models):
    body = {"macro_sql": "{{ tidy() }}", "depends_on": {"macros": ["macro.bank.tidy", "macro.dbt.run_query"]}}
    monkeypatch.setitem(MACROS, f"macro.{macro}", body)
    stopped = request.getfixturevalue("stopped")
    monkeypatch.setitem(MACROS, "macro.dbt.run_query", {"macro_sql": "upgraded"})
    assert not stopped(SIDE)
    for edited in (f"macro.{macro}", "macro.bank.zero"):
        with monkeypatch.context() as patch:
            patch.setitem(MACROS, edited, MACROS[edited] | {"macro_sql": "edited"})
            assert stopped(SIDE).keys() == models


def test_a_larger_project_takes_no_more_queries(bank, desk, people):
    def queries(size):
        """Asks about `size` models of each kind: approved, edited, new, deleted, outside scope and without SQL."""
        in_scope = {"tags": ["regulatory_scope"]}
        kinds = {"same": in_scope, "edited": in_scope, "new": in_scope, "deleted": in_scope, "outside": {}}
        nodes = dict(
            node(f"model.bank.{name}", name=name, compiled_code="select 1 as x", **tags)
            for kind, tags in kinds.items()
            for name in (f"{kind}{number}" for number in range(size))
        )
        nodes |= dict(node(f"model.bank.code{number}", name=f"code{number}", **PYTHON) for number in range(size))
        results = [{"unique_id": each, "status": "success", "timing": [TIMES]} for each in nodes if "new" not in each]
        built = Node({"metadata": {"invocation_id": f"i{size}"}, "args": {"which": "build"}, "results": results})
        bank.send(*Artifacts(Node(manifest(nodes)), built, namespace=NAMESPACE, job_namespace="dbt").events())
        desk.baseline()
        for number in range(size):
            nodes[f"model.bank.edited{number}"]["compiled_code"] = "select 2 as x"
            nodes[f"model.bank.code{number}"]["raw_code"] = "edited"
            del nodes[f"model.bank.deleted{number}"]
        with CaptureQueriesContext(connection) as captured:
            reply = people.engineer.api("POST", "/gate/dbt", {"manifest": manifest(nodes), "transform_version": "b"})
        refused = Counter(each["model"][:-1] for each in reply.json()["results"] if not each["allowed"])
        assert refused == {"edited": size, "new": size, "deleted": size}
        return len(captured)

    assert queries(1) == queries(4)


def test_a_python_models_rule_and_its_code_are_each_part_of_its_version(bank, desk, people):
    def project(rule="select * from postings", code=PYTHON["raw_code"]):
        python = PYTHON | {"raw_code": code, "config": {"meta": {"stated_rule": rule}}, "tags": ["regulatory_scope"]}
        return manifest(NODES | dict([node(KEPT, ["seed.bank.postings"], name="kept", **python)]))

    def is_allowed(**edits):
        body = {"manifest": project(**edits), "transform_version": "another commit"}
        answers = people.engineer.api("POST", "/gate/dbt", body).json()["results"]
        return next(each["allowed"] for each in answers if each["model"] == "kept")

    results = [{"unique_id": KEPT, "status": "success", "timing": [TIMES]}]
    built = Node({"metadata": {"invocation_id": "i1"}, "args": {"which": "build"}, "results": results})
    frozen = Node({"version": "a commit"})
    bank.send(*Artifacts(Node(project()), built, frozen=frozen, namespace=NAMESPACE, job_namespace="dbt").events())
    desk.baseline()
    assert is_allowed()
    assert not is_allowed(rule="select * from postings where id > 5")
    assert not is_allowed(code="def model(dbt, session): pass")
