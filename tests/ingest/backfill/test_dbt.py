import json

import pytest
from django.core.management import CommandError, call_command

from lineage_app.formats.dbt import Artifacts
from lineage_app.graph.models import Dataset, Run
from lineage_app.graph.quality.models import QualityResult
from lineage_app.graph.tags import metadata_of
from tests.support.bank import settle
from tests.support.events import dataset, event
from tieout_engine.formats.nodes import Node

NAMESPACE = "duckdb://books.duckdb"
BALANCES = """with __dbt__cte__posted as (select * from "db"."main"."postings" where state = 'posted')
select id, amount from __dbt__cte__posted where id > (select max(id) from "db"."main"."balances")"""
TIMES = {"name": "execute", "started_at": "2026-10-01T04:00:00Z", "completed_at": "2026-10-01T04:00:09Z"}


def node(unique_id, parents=(), *, materialized="table", **more):
    kind, _, name = unique_id.split(".")
    named = {"unique_id": unique_id, "resource_type": kind, "database": "db", "schema": "main", "alias": name}
    named |= {"relation_name": f'"db"."main"."{name}"', "depends_on": {"nodes": list(parents)}}
    return unique_id, named | more | {"config": {"materialized": materialized, **more.get("config", {})}}


NODES = dict(
    [
        node("seed.bank.postings", tags=["system_of_record"], columns={"amount": {"meta": {"amount": True}}}),
        node("model.bank.posted", ["seed.bank.postings"], materialized="ephemeral"),
        node(
            "model.bank.balances",
            ["model.bank.posted"],
            materialized="incremental",
            compiled_code=BALANCES,
            config={"unique_key": "id", "meta": {"report": "Schedule X"}},
            columns={"amount": {"description": "Balances", "config": {"meta": {"line": "X-1"}}}},
        ),
        node("model.bank.scores", ["model.bank.balances"], language="python", compiled_code="def model(): ..."),
    ]
)


@pytest.fixture
def target(db, tmp_path):
    results = [
        {"unique_id": f"model.bank.{name}", "status": "success", "timing": [TIMES]} for name in ("balances", "scores")
    ]
    columns = {name: {"name": name, "type": "TEXT", "index": n} for n, name in enumerate(("id", "state", "amount"))}
    files = {
        "manifest.json": {"metadata": {"adapter_type": "duckdb", "project_name": "bank"}, "nodes": NODES},
        "run_results.json": {
            "metadata": {"invocation_id": "i1"},
            "args": {"which": "run", "vars": {"reporting_date": "2026-09-30"}},
            "results": results,
        },
        "catalog.json": {
            "metadata": {"generated_at": "2026-10-01T05:00:00Z"},
            "nodes": {"seed.bank.postings": {"columns": columns}},
        },
        "graph_summary.json": {"not": "an event"},
    }
    (folder := tmp_path / "target").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def from_dbt_ol(run_id):
    """It names the ephemeral model as the input, and has no SQL in structured-logs mode."""
    tables = {"inputs": ["db.main.posted"], "outputs": ["db.main.balances"]}
    tables = {side: [dataset(name, namespace=NAMESPACE) for name in names] for side, names in tables.items()}
    events = [event(kind, "balances", run_id, TIMES["started_at"], **tables) for kind in ("START", "COMPLETE")]
    for each in events:
        each["run"]["facets"] = {"dbt_run": {"invocation_id": "i1"}}
        each["job"]["facets"] |= {"jobType": {"jobType": "MODEL"}, "dbt_node": {"unique_id": "model.bank.balances"}}
    return events


def imported(target, *options):
    call_command("import", target, *options)
    settle()


def upstream(people, namespace):
    columns = people.auditor.get(f"/trace?namespace={namespace}&name=db.main.balances&field=amount")["columns"]
    return {f"{table.removeprefix('db.main.')}.{column}" for _, table, column in columns[1:]}


def test_artifacts_alone_give_runs_lineage_tags_and_offered_lines(target, people):
    imported(target)
    assert upstream(people, "duckdb://bank") == {"postings.amount", "postings.state", "postings.id", "balances.id"}
    balances, scores = Run.objects.order_by("run_id")
    parameters = {"reporting_date": "2026-09-30", "dbt_materialized": 'incremental {"unique_key": "id"}'}
    assert (balances.job.name, balances.parameters) == ("db.main.bank.balances", parameters)
    assert "the model is Python" in people.auditor.page(scores.get_absolute_url())
    tags = {(tag.key, tag.field) for each in Dataset.objects.all() for tag in metadata_of(each.pk).tags}
    assert tags >= {("system_of_record", ""), ("amount", "amount"), ("row_key", "id"), ("regulatory_scope", "")}
    assert 'value="X-1"' in people.preparer.page("/new-report", offered="Schedule X")


@pytest.mark.parametrize("artifacts_come_first", [True, False])
def test_artifacts_and_events_sent_twice_are_one_run(target, bank, people, artifacts_come_first):
    if artifacts_come_first:
        imported(target)
    bank.send(*from_dbt_ol("first"), *from_dbt_ol("resent"))
    if not artifacts_come_first:
        imported(target)
    run = people.auditor.get("/runs/first")
    assert (run == people.auditor.get("/runs/resent"), Run.objects.count(), run["job"]["name"]) == (True, 2, "balances")
    assert {each["name"] for each in run["inputs"]} == {"db.main.postings", "db.main.balances"}
    assert "postings.state" in upstream(people, NAMESPACE)


def test_the_results_of_generating_docs_are_not_runs(target):
    (target / "run_results.json").write_text((target / "run_results.json").read_text().replace('"run"', '"generate"'))
    imported(target, "--namespace", NAMESPACE)
    assert (Run.objects.count(), Dataset.objects.filter(namespace=NAMESPACE).count()) == (0, 3)


def test_results_without_their_manifest_are_refused(target, capsys):
    with pytest.raises(CommandError):
        imported(target / "run_results.json")
    assert "needs the manifest.json" in capsys.readouterr().err


def test_a_failed_models_message_is_left_out_since_it_may_quote_a_row(bank, people):
    message = "Database Error in model balances\n  Failing row contains (7, Ada Lovelace, 078-05-1120)."
    result = {"unique_id": "model.bank.balances", "status": "error", "message": message, "timing": [TIMES]}
    results = Node({"metadata": {"invocation_id": "i1"}, "args": {"which": "run"}, "results": [result]})
    events = list(Artifacts(Node({"nodes": NODES}), results, namespace=NAMESPACE, job_namespace="dbt").events())
    assert "Lovelace" not in json.dumps(events)
    bank.send(*events)
    assert Run.objects.get().error.startswith("Database Error in dbt.")


def last_event(model, *, command="run", status="success", others=(), macros=None):
    result = {"unique_id": model[0], "status": status, "timing": [TIMES]}
    results = Node({"metadata": {"invocation_id": "i1"}, "args": {"which": command}, "results": [result]})
    manifest = {"metadata": {"adapter_type": "spark"}, "nodes": dict([model, *others]), "macros": macros}
    return list(Artifacts(Node(manifest), results, namespace=NAMESPACE, job_namespace="dbt").events())[-1]


@pytest.mark.parametrize(
    ("sql", "reads_itself"),
    [
        ("select * from main.loans_raw", False),
        ("select * from domain.loans, other.main.loans", False),
        ("select 'main.loans' as origin -- main.loans", False),
        ("select * from main.loans_raw where id > (select max(id) from main.loans)", True),
        ("select 'cut short from main.loans_raw", False),
    ],
)
def test_a_model_reads_itself_only_by_its_whole_name(sql, reads_itself):
    loans = node("model.bank.loans", relation_name="main.loans", compiled_code=sql)
    assert bool(last_event(loans)["inputs"]) == reads_itself


@pytest.mark.parametrize(
    ("unique_id", "database", "command", "job"),
    [
        ("model.bank.loans", None, "run", "main.bank.loans"),
        ("model.bank.loans", None, "build", "main.bank.loans.build.run"),
        ("snapshot.bank.loans", "db", "snapshot", "db.main.bank.loans.snapshot"),
        ("snapshot.bank.loans", "db", "build", "db.main.bank.loans.build.snapshot"),
    ],
)
def test_a_job_is_named_as_dbt_ol_names_it(unique_id, database, command, job):
    assert last_event(node(unique_id, database=database), command=command)["job"]["name"] == job


def test_a_partial_success_is_a_failed_run_that_wrote():
    ended = last_event(node("model.bank.loans"), status="partial success")
    assert (ended["eventType"], [each["name"] for each in ended["outputs"]]) == ("FAIL", ["db.main.loans"])


def test_the_version_of_a_model_without_compiled_sql_follows_all_that_it_is_made_from():
    def version(code="a", macro="b", ephemeral="c", parent="d", event_time="e", **config):
        uses = {"nodes": ["model.bank.inline"], "macros": ["outer"]}
        config |= {"incremental_strategy": "microbatch"}
        model = node("model.bank.daily", materialized="incremental", raw_code=code, config=config, depends_on=uses)
        others = [
            node("model.bank.inline", ["model.bank.days"], materialized="ephemeral", raw_code=ephemeral),
            node("model.bank.days", raw_code=parent, config={"event_time": event_time}),
        ]
        macros = {
            "outer": {"unique_id": "outer", "macro_sql": "inner()", "depends_on": {"macros": ["inner"]}},
            "inner": {"unique_id": "inner", "macro_sql": macro},
        }
        return last_event(model, others=others, macros=macros)["job"]["facets"]["sourceCodeLocation"]["version"]

    edits = ("code", "macro", "ephemeral", "event_time", "lookback")
    assert len({version(), *(version(**{each: "edited"}) for each in edits)}) == len(edits) + 1
    assert version(parent="edited", tags=["daily"]) == version()


def test_results_go_to_the_tables_that_were_tested(target):
    tests = {
        "signed": ("error", {"attached_node": "model.bank.balances", "column_name": "amount"}),
        "inline": ("fail", {"attached_node": "model.bank.posted", "column_name": "state"}),
        "agree": ("skipped", {"depends_on": {"nodes": ["model.bank.balances", "model.bank.scores"]}}),
    }
    manifest, results = (json.loads((target / name).read_text()) for name in ("manifest.json", "run_results.json"))
    results["results"].append({"unique_id": "test.bank.left_out_by_an_earlier_client", "status": "fail"})
    for name, (status, test) in tests.items():
        manifest["nodes"][f"test.bank.{name}"] = {"name": name} | test
        results["results"].append({"unique_id": f"test.bank.{name}", "status": status, "timing": [TIMES]})
    for name, content in (("manifest.json", manifest), ("run_results.json", results)):
        (target / name).write_text(json.dumps(content))
    for _ in range(2):
        call_command("import", str(target))
        settle()
    assert sorted(QualityResult.objects.values_list("dataset__name", "name", "column", "outcome", "period")) == [
        ("db.main.balances", "agree", "", "skipped", "2026-09-30"),
        ("db.main.balances", "signed", "amount", "errored", "2026-09-30"),
        ("db.main.postings", "inline", "", "failed", "2026-09-30"),
        ("db.main.scores", "agree", "", "skipped", "2026-09-30"),
    ]
