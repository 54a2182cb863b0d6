"""Rows are followed through code by its item records, and only where the snapshots bear them out."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from lineage_app.core.work.models import Work
from lineage_app.core.work.tasks import do_due_work
from tests.support.bank import ENTRIES as COLUMNS
from tests.support.bank import settle
from tieout_client.items import Options

pytestmark = pytest.mark.one_database

KEPT = {("entries", "e1"): Decimal(100), ("entries", "e2"): Decimal("30.25"), ("entries", "e3"): Decimal("7.5")}


def without_voids(job, *options):
    return job.entries(*options).filter("posted", lambda row: row["kind"] != "void")


def reason(line):
    return line.bank.people.auditor.page(line.path)


@pytest.mark.quick
def test_a_filter_leaves_the_line_recorded_until_its_records_explain_it(bank, job):
    without_voids(job).sink("load", job.rows.append)
    job.run(COLUMNS, send=False)
    line = bank.file("137.75")
    assert line["status"] == "recorded"
    job.send()
    assert (line["status"], line.rows, bank.findings()) == ("proven", KEPT, [])


def test_the_rows_that_code_left_out_are_listed_with_the_node_that_did_it(bank, job):
    without_voids(job).sink("load", job.rows.append)
    job.run(COLUMNS)
    line, auditor = bank.file("137.75"), bank.people.auditor
    lists = [f"{line.path}/lists/{each['name']}" for each in auditor.get(f"{line.path}/lists")["results"]]
    path = next(each for each in lists if "left-out" in each)
    auditor.api("GET", path, expect=202)
    settle()
    assert [(row["key"], row["condition"]) for row in auditor.get(path)["results"]] == [
        ("e4", "Filtered out at “posted”")
    ]
    [row] = auditor.get(path)["results"]
    assert "Condition not met" not in auditor.page(path)
    assert "Left out. Filtered out at “posted”." in auditor.page(f"{path}/{row['table']}/{row['number']}")


def test_a_join_and_an_aggregate_are_crossed_although_both_inputs_use_the_same_ids(bank, job):
    accounts = [{"id": "e1", "account": "a", "branch": "north"}, {"id": "e2", "account": "b", "branch": "north"}]
    entries = without_voids(job)
    branches = job.flow.source("accounts", accounts, key=lambda row: row["id"])
    (
        entries.join("join", branches, on=lambda row: row["account"], combine=lambda left, right: right | left)
        .aggregate(
            "total",
            by=lambda row: row["branch"],
            initial=Decimal,
            add=lambda total, row: total + row["amount"],
            finish=lambda branch, total: {"branch": branch, "amount": total},
        )
        .sink("load", job.rows.append)
    )
    rows = [tuple(each.values()) for each in accounts]
    source = bank.source("accounts", "id VARCHAR, account VARCHAR, branch VARCHAR", rows, amount=None)
    job.run("branch VARCHAR, amount DECIMAL(18,2)", bank.source(), source)
    line = bank.file("137.75")
    assert (line["status"], line.rows) == ("proven", KEPT)


def doubled(rows):
    return [row | {"amount": row["amount"] * 2} for row in rows]


@pytest.mark.parametrize(
    ("changes", "filed", "status", "words"),
    [
        ({"tamper": lambda rows: rows[1:]}, "37.75", "broken", "wrote 1 that it does not have"),
        ({"tamper": lambda rows: [*rows, rows[0] | {"id": "e4"}]}, "237.75", "broken", "leave out 1 row"),
        ({"tamper": doubled}, "275.50", "recorded", "in code, and the line depends on it"),
        (
            {"tamper": doubled, "lineage": {"id": "entries.id", "amount": "entries.amount"}},
            "275.50",
            "broken",
            "differs in 3",
        ),
    ],
)
def test_records_do_not_prove_an_output_that_contradicts_them(bank, job, changes, filed, status, words):
    without_voids(job).sink("load", job.rows.append)
    job.run(COLUMNS, **changes)
    line = bank.file(filed)
    assert (line["status"], line.rows, words in reason(line)) == (status, {}, True)


def without(text):
    return lambda content: b"".join(line for line in content.splitlines(keepends=True) if text not in line)


@pytest.mark.parametrize(
    ("options", "edit", "words"),
    [
        (replace(Options.complete(), sample_every=2), without(b"nothing"), "a sample of one item in 2"),
        (replace(Options.complete(), max_hop_records_per_item=1), without(b"nothing"), "guessed or cut short"),
        (Options.complete(), without(b'"e4"'), "have arrived"),
        (Options.complete(), lambda content: content.replace(b'"outcome":2', b'"outcome":7'), "went into another"),
        (Options.complete(), lambda content: content.replace(b'"outcome":2', b'"outcome":5'), "got dropped"),
    ],
)
def test_records_that_are_not_complete_explain_nothing(bank, job, options, edit, words):
    without_voids(job, options).sink("load", job.rows.append)
    job.run(COLUMNS, send=False)
    job.send(edit)
    line = bank.file("137.75")
    status = "broken" if options.sample_every == 1 else "recorded"  # a sample makes no claim about every row
    assert (line["status"], words in reason(line)) == (status, True)


def test_a_sample_does_not_weaken_a_hop_that_matches_by_key(bank, job):
    job.entries(Options.fast()).sink("load", job.rows.append)
    job.run(COLUMNS)
    assert bank.file("1136.75")["status"] == "proven"


def test_a_filing_waits_for_records_that_have_arrived_to_be_summarised(bank, desk, job):
    without_voids(job).sink("load", job.rows.append)
    job.run(COLUMNS, send=False)
    earlier = bank.file("137.75")
    job.send(wait=False)
    assert "Still being tested" in desk.blockers(earlier)

    Work.objects.update(due_at=timezone.now() + timedelta(hours=1))
    line = bank.file("137.75", wait=False)
    do_due_work()
    assert line["status"] == "pending"
    Work.objects.update(due_at=timezone.now())
    settle()
    assert line["status"] == "proven"
