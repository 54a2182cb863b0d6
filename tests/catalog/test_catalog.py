from itertools import permutations

import pytest
from django.db import transaction
from django.test import Client

from lineage_app.accounts.actions.tokens import add_token
from lineage_app.catalog.models import Statement
from lineage_app.catalog.queries import entry_of
from lineage_app.formats.catalog import Topic
from lineage_app.formats.dbt import Artifacts
from lineage_app.graph.models import Column, Dataset, Job
from lineage_app.ingest.actions import queue_everything_again
from lineage_app.ingest.models import Intake
from lineage_app.ingest.tasks.graph_builds import build_graph
from tests.ingest.backfill.test_dbt import node
from tests.support.bank import settle
from tests.support.events import dataset, described, event
from tieout_engine.formats.nodes import Node

LOANS = {"namespace": "warehouse", "name": "loans"}


def said(minute, *owners, of=None, **definitions):
    return {"eventTime": f"2026-10-01T12:{minute:02}:00Z", "dataset": described(of or LOANS, *owners, **definitions)}


def held(name="loans", column="", model=Dataset):
    entry = entry_of(model.objects.get(name=name))
    return entry.owners(column).names, entry.definition(column).text


def set_by_hand(person, expect=200, **notes):
    return person.api("POST", "/catalog/dataset", LOANS | notes, expect=expect).json()


def test_the_latest_word_on_each_point_holds_in_any_order_and_after_a_rebuild(people):
    events = [
        said(1, "team:old", definition="Loans", principal="Owed", rate="A year's"),
        said(2, "team:credit", principal="Still owed"),
        said(2, "team:audit", principal="Also owed"),
        said(3, principal="", rate=None),
    ]
    found, engineer = set(), people.engineer
    for order in list(permutations(events))[::5]:
        with transaction.atomic():
            for each in order:
                engineer.api("POST", "/lineage", each)
                build_graph()
            for _ in range(2):
                found.add(str([held(column=column) for column in ("", "principal", "rate")]))
                queue_everything_again()
                build_graph()
            owners, (_, principal) = held()[0], held(column="principal")
            assert (held()[1], held(column="RATE")) == ("Loans", (owners, "A year's"))
            assert (owners, principal[-4:]) in ((["team:credit"], "owed"), (["team:audit"], "owed"))
            transaction.set_rollback(True)
    assert len(found) == 1


def test_events_that_were_stored_before_the_catalog_fill_it_when_read_again(bank):
    bank.send(said(1, "team:credit"))
    Statement.objects.all().delete()
    queue_everything_again()
    settle()
    assert held() == (["team:credit"], "")


@pytest.mark.slow
def test_a_repeat_run_adds_no_row_and_a_deleted_facet_takes_its_word_back(bank):
    bank.send(*(said(minute, "team:credit", definition=f"As of {minute}") for minute in (1, 2)))
    bank.send(said(3, "team:credit", definition="As of 3"))
    assert (Statement.objects.count(), held()) == (2, (["team:credit"], "As of 3"))
    bank.send(said(4, of=LOANS | {"facets": {"ownership": {"owners": []}, "documentation": {"_deleted": True}}}))
    assert held() == ([], "")


@pytest.mark.slow
def test_a_job_has_its_own_and_airflows_default_is_nobody(bank):
    for job, owner in (("named", "user:engineer"), ("unnamed", "airflow")):
        sent = event("COMPLETE", job, job, "2026-10-01T12:00:00Z")
        bank.send(sent | {"job": described(sent["job"], owner, definition="Nightly")})
    assert (held("named", model=Job), held("unnamed", model=Job)) == ((["user:engineer"], "Nightly"), ([], "Nightly"))


@pytest.mark.slow
def test_a_malformed_facet_is_named_and_costs_nothing_else(bank):
    nested = {"name": "party", "fields": [{"name": "city", "description": "Where\x00"}]}
    facets = {"ownership": {"owners": "finance"}, "schema": {"fields": [nested]}}
    bank.send(said(1, of=LOANS | {"facets": facets}, definition="Loans"))
    assert (held(), held(column="party.city")) == (([], "Loans"), ([], "Where\\u0000"))
    assert "ownership.owners" in Intake.objects.get().reason


@pytest.mark.slow
def test_dbt_gives_descriptions_meta_owners_and_groups(bank):
    columns = {"amount": {"description": "Net", "config": {"meta": {"owner": ["@preparer"]}}}}
    nodes = [
        node("model.bank.grouped", group="finance", description="By branch", columns=columns),
        node("model.bank.owned", group="finance", meta={"owner": "user:engineer"}),
        node("model.bank.odd", meta={"owner": 7}),
    ]
    groups = {"group.bank.finance": {"name": "finance", "owner": {"name": "Finance", "email": "f@example.com"}}}
    manifest = {"metadata": {"generated_at": "2026-10-01T12:00:00Z"}, "nodes": dict(nodes), "groups": groups}
    bank.send(*Artifacts(Node(manifest), namespace="warehouse").events())
    grouped, odd, owned = Dataset.objects.order_by("name").values_list("name", flat=True)
    assert held(grouped) == (["team:finance", "f@example.com"], "By branch")
    assert held(grouped, "amount") == (["@preparer"], "Net")
    assert (held(owned), held(odd)) == ((["user:engineer"], ""), ([], ""))


@pytest.mark.slow
def test_what_a_person_set_holds_under_every_name_until_it_is_taken_back(bank, people):
    bank.send(said(1, "team:credit", of=dataset("loans", also=["s3_loans"]), definition="Loans", principal="Owed"))
    reply = set_by_hand(people.preparer, owners=["user:preparer"])
    assert (reply["owners"]["by"], reply["owners"]["is_manual"], reply["definition"]["text"]) == (
        "preparer",
        True,
        "Loans",
    )
    bank.send(said(2, "team:risk"))
    assert held("s3_loans", "principal") == (["user:preparer"], "Owed")
    set_by_hand(people.engineer, name="s3_loans", owners=[])
    assert held() == (["team:risk"], "Loans")
    history = people.auditor.page(f"/history/dataset/{Dataset.objects.get(name='loans').pk}")
    assert "Owners set" in history
    assert "Owners taken back" in history


@pytest.mark.slow
def test_the_page_sets_a_columns_own_and_search_finds_only_what_holds(bank, people):
    bank.send(said(1, "team:credit", principal='The "gross" sum', rate="Yearly"))
    column = Column.objects.get(name="principal").get_absolute_url()
    assert column in people.auditor.page("/search", q='"GROSS"')
    typed = {"owners": "team:treasury\r\nDoe, J", "definition": "Net of <b>repayments</b>"}
    assert people.preparer.browser.post(f"{column}/describe", typed).url == column
    assert "team:treasury, Doe, J" in people.auditor.page(column)
    assert "Net of &lt;b&gt;" in people.auditor.page(Dataset.objects.get().get_absolute_url())
    found = {text: column in people.auditor.page("/search", q=text) for text in ("gross", "repayments", "treasury")}
    assert found == {"gross": False, "repayments": True, "treasury": True}
    assert entry_of(Dataset.objects.get()).value(Topic.OWNERS).names == ["team:credit"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("notes", "status", "why"),
    [
        ({"name": "lons", "owners": ["a"]}, 404, "No event has named the dataset"),
        ({"column": "principle", "definition": "Owed"}, 400, "No event has named a column"),
        ({"owners": ["a" * 201]}, 400, "more than 200 characters"),
    ],
)
def test_bad_input_is_refused_with_its_cause(bank, people, notes, status, why):
    bank.send(said(1, principal="Owed"))
    assert why in set_by_hand(people.engineer, status, **notes)["detail"]


@pytest.mark.slow
def test_a_limited_token_sets_no_owner_outside_its_namespaces(bank, people):
    bank.send(said(1, "team:credit"))
    client = Client(
        headers={"Authorization": f"Bearer {add_token(people.engineer.user, namespaces=['jobs'], actor=None)}"}
    )

    def post(path, body):
        return client.post(f"/api/v1{path}", body, "application/json").status_code

    reading = event("COMPLETE", "reader", "r", "2026-10-02T00:00:00Z", inputs=[described(LOANS, "team:other")])
    assert (post("/lineage", said(2, "team:other")), post("/lineage", reading)) == (403, 201)
    settle()
    assert post("/catalog/dataset", LOANS | {"owners": ["team:other"]}) == 403
    assert post("/catalog/job", {"namespace": "jobs", "name": "reader", "owners": ["team:other"]}) == 200
    assert (held(), held("reader", model=Job)) == ((["team:credit"], ""), (["team:other"], ""))
