"""No page or API route makes more queries when it has more to show. The routes are those of the URL map."""

import re
from collections import Counter
from operator import attrgetter, itemgetter
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import resolve, reverse
from django.utils import timezone

from lineage_app.accounts.actions.users import add_user
from lineage_app.core.web.listings import Listing
from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Column, Dataset, Job, Run
from lineage_app.ingest.backfill.models import Backfill, Source
from lineage_app.ingest.queries import pending_count
from lineage_app.journal.models import Entry
from lineage_app.snapshots.models import Capture, Miss, Root
from reviews.entities.models import Entity
from reviews.evidence.integrity.models import Verification
from reviews.examination.comments import count_uncommented
from reviews.filings.models import Filing, LineProof
from tests.config.test_access import ALLOWED, FOR_AN_AMENDMENT, address_of  # noqa: F401
from tests.support import PASSWORD
from tests.support.assertions import checking, result
from tests.support.bank import ENTRIES, Line, settle
from tests.support.desk import named
from tests.support.events import dataset
from tieout_engine.tags import TagKey

FEW, MANY = 2, 3
# These read each of a few records in turn, up to a limit. The test lowers it, so that both sizes are beyond it.
LIMITS = [
    "reviews.pages.readiness.FILINGS_SHOWN",
    "reviews.pages.lineage.filed.MAX_FILINGS",
    "reviews.examination.transactions.LINES_AT_ONCE",
]
# They read a node for each level of the journal's tree.
LOGARITHMIC = {"api-journal-inclusion", "api-journal-consistency"}
# They keep their address, since the records that the test adds have no such file, change or version.
FIXED = {
    "breakdown",
    "api-breakdown",
    "correct-incident",
    "filed-file",
    "api-filed-file",
    "api-filed-bytes",
    "moved-rows",
    "api-moved-rows",
    "restated-rows",
    "api-restated-rows",
    "baseline-restated-rows",
    "api-marquez-version",
    "workbook-upload",
}
# The lists that `grow` leaves as they are. Every other list has to get longer, so a new one cannot go untested.
SAME_LENGTH = {
    *("source-row fields", "listed-row fields", "retention counts", "dry-run counts", "movement bars", "gaps days"),
    *(
        "run events",
        "line reached",
        "person history",
        "limit-access history",
        "backfill quarantined",
    ),
    *("moved-rows changed", "moved-rows new", "reference-content impact", "pipeline counts", "api-item results"),
    *("workbooks workbooks", "workbook-upload outputs"),
    *(
        "background-work work",
        "retention expiries",
        "dry-run filings",
        "assignments people",
        "api-assignments results",
        "api-schedules results",
    ),
    *("restated-rows changed", "restated-rows new", "in-doubt filings", "in-doubt lines"),
    "restatement filings",
    *("baseline-restatement filings", "baseline-restatement lines"),
    *("baseline-restated-rows changed", "baseline-restated-rows new"),
    *("line-accounts accounts", "api-line-accounts results"),
    *("revisions revisions", "api-revisions results"),
    *("filing-movements movements", "api-filing-movements results", "api-movement-comments results"),
    *("thresholds thresholds", "breakdown parts", "breakdown steps", "api-breakdown results"),
}


class Visit(NamedTuple):
    # How often each statement ran, and the number of rows in each of the response's lists.
    queries: Counter
    rows: dict


def add_report(desk, size):
    """Adds a report with `size` lines, sources, runs and filings. Returns the arguments of the routes that show it."""
    bank, people, numbers, name = desk.bank, desk.people, range(size), f"size{size}"
    sources = [bank.source(f"{name}_entries{n}", ENTRIES, [(name, "a", "credit", 1)]) for n in numbers]
    staged = [bank.sql(f"{name}_staged{n}", f"SELECT * FROM {each.name}", each) for n, each in enumerate(sources)]
    sums = ", ".join(f"sum(amount) AS {name}_{n}" for n in numbers)
    every_row = " UNION ALL ".join(f"SELECT amount FROM {each.name}" for each in staged)
    for _ in numbers:
        made = bank.sql(name, sql := f"SELECT {sums} FROM ({every_row})", *staged)
    for table in (made, *sources):
        bank.send(*checking(bank, dataset(table.name), *(result(f"test{n}", True) for n in numbers)))
    lines = [{"code": f"L{n}", "title": name, "dataset": named(name)[0], "column": f"{name}_{n}"} for n in numbers]
    edits = [{"id": f"Q{n}", "kind": "quality", "formula": f"cc:L0 <> cc:L{n}[-P{n + 1}Q]"} for n in numbers]
    people.preparer.api("PUT", f"/reports/{name}", {"title": name, "edits": edits, "lines": lines})
    for period in ("2026-03-31", "2026-06-30", "2026-09-30")[-size:]:
        body = {"entity": "bank", "period": period, "rounding": "1", "values": {f"L{n}": str(size) for n in numbers}}
        filing = people.preparer.api("POST", f"/reports/{name}/filings", body).json()["id"]
    settle()
    output = Dataset.objects.get(name=name)
    return {
        **dict.fromkeys(["slug", "key", "dataset"], name),
        **dict.fromkeys(["dataset_id", "record_id"], output.pk),
        "filing_id": filing,
        "code": "L0",
        "source": next(iter(LineProof.objects.get(line__filing=filing, line__code="L0").trace.tables)),
        "column_id": Column.objects.get(dataset=output, name=f"{name}_0").pk,
        "job": f"make_{name}",
        "job_id": Job.objects.get(name=f"make_{name}").pk,
        "run_id": Run.objects.get(run_id=bank.last_run).pk,
        "change_id": [desk.propose(name, f"{sql} WHERE amount > {n + 1}") for n in numbers][-1],
    }


def add_evidence(bank, name, report, parent):
    """Adds a run that is a child of another and reads the report, and one more of each other kind of evidence."""
    engineer = bank.people.engineer
    tagged = dataset(name, fields=["id"], tags={"regulatory_scope": True}, also=[f"{name}_alias"])
    end = bank.events(tagged)[-1] | {"inputs": [dataset(report)]}  # without its start, it is a gap
    end["run"]["facets"]["parent"] = {"run": {"runId": parent}}
    left, right = (bank.source(f"{name}_{side}", ENTRIES, [(name, side, "credit", 1)]) for side in "ab")
    bank.send(end, {"dataset": dataset(report, snapshot=left.snapshot)}, {"dataset": dataset(f"{name}_source")})
    bank.reconcile(left.snapshot, right.snapshot)
    pipeline = {"pipeline": name, "pipelineId": name, "runId": name, "nodes": [{"id": "read"}]}
    engineer.api("POST", "/pipeline-reports", pipeline)
    engineer.api("POST", "/item-records", {"correlationId": name, "nodeId": "read", "pipelineId": "p", "outcome": 0})
    attempt = {"key": name, "run_id": name, "is_output": False, "pointer": f"s3://elsewhere/{name}"}
    Miss.objects.create(**attempt)
    Capture.objects.create(**attempt, snapshot_id=left.snapshot, entry=Entry.objects.last())
    Backfill.objects.create(kind="upload", origin=f"{name}.jsonl")
    Verification.objects.create(result="passed", checks=[], occasion="request", started_at=timezone.now())


def add_acts(desk, name, line, finding):
    """Adds one more of each thing that people do."""
    engineer, preparer, auditor, admin = attrgetter("engineer", "preparer", "auditor", "admin")(desk.people)
    officer = desk.people.add(f"officer_{name}", "risk_officer")
    add_user(f"newcomer_{name}", roles=["preparer"], password=PASSWORD, actor=admin.user)
    desk.propose_waiver(finding)
    officer.api("PUT", f"/findings/{finding['id']}/assignment", {"owner": "engineer", "due_on": "2099-01-01"})
    desk.adjust(line, f"{finding['id']}.00")
    for _ in range(2):
        question = officer.api("POST", f"{line.path}/questions", {"text": "Why?"}).json()["id"]
    preparer.api("POST", f"{line.path}/questions/{question}/answers", {"text": "Because."})
    preparer.api("POST", f"{line.path}/ties", {"account": name, "balance": "1", "tolerance": "0"})
    auditor.api("POST", f"{line.path}/samples", {"method": "random", "size": 1})
    tag_dataset(Dataset.objects.get(name=name), TagKey.PII, "id", actor=engineer.user)
    engineer.api("POST", "/mends/system-of-record", {"reason": "Ours.", "dataset": named(f"{name}_source")[0]})
    admin.api("POST", "/retention/holds", {"covers": "everything", "reason": name})
    admin.api("POST", "/retention/dry-runs")
    Root.objects.create(address=f"s3://exports/{name}", added_by=admin.user)
    Source.objects.create(address=str(desk.bank.folder / name), added_by=admin.user)


def add_ledger(desk, slug, size):
    """Maps all but a report's first line, with `size` versions, trial balances and accounts. Returns the last's id."""
    preparer, numbers = desk.people.preparer, range(size)
    for version in numbers:
        lines = [{"code": f"L{n}", "accounts": [f"1{n}", f"9{version}"]} for n in numbers[1:]]
        body = {"lines": lines, "reason": "The chart."}
        desk.decide(preparer.api("PUT", f"/reports/{slug}/ledger-mapping", body, expect=202).json()["id"])
        content = "Account,Balance\n" + "".join(f"1{n},{size}\n2{n},{version + 1}\n" for n in numbers)
        path = f"/reports/{slug}/trial-balances?entity=bank&period=2026-09-30&reason=Late"
        read = preparer.api("POST", path, content.encode(), expect=202 if version else 201).json()
        if version:
            desk.decide(read["proposal"])
    return read["id"]


def add_incidents(desk, report, size):
    """Opens `size` incidents, each with that many keys, in all of a report's filings. Returns the last's id."""
    for number in range(size):
        rows = {"dataset": named(f"{report}_entries{number}")[0], "keys": [[report], *([str(n)] for n in range(size))]}
        opened = desk.people.preparer.api("POST", "/incidents", {"reason": "Booked twice.", "rows": rows})
    settle()
    return opened.json()["id"]


def add_group(desk, size):
    """Adds an entity with `size` subsidiaries, and with that many parents in turn. Returns its routes' arguments."""
    preparer, code = desk.people.preparer, f"group{size}"
    preparer.api("PUT", f"/entities/{code}", {}, expect=201)
    for number in range(size):
        above, below = f"{code}_parent{number}", f"{code}_subsidiary{number}"
        for other, entity, parent in ((above, code, above), (below, below, code)):
            preparer.api("PUT", f"/entities/{other}", {}, expect=201)
            body = {"entity": entity, "parent": parent, "as_of": f"{2000 + number}-01-01", "reason": "Acquired."}
            desk.decide(preparer.api("POST", "/parents", body).json()["id"])
    return {"entity": code, "entity_id": Entity.objects.get(code=code).pk}


def grow(desk, size):
    """Adds `size` more of everything. Returns the arguments of the routes that show the new records."""
    arguments, bank = add_report(desk, size), desk.bank
    report, line, run = arguments["dataset"], Line(bank, arguments["filing_id"], "L0"), bank.last_run
    arguments["trialbalance_id"] = add_ledger(desk, arguments["slug"], size)
    arguments["incident_id"] = add_incidents(desk, report, size)
    arguments |= add_group(desk, size)
    findings = sorted(desk.open_findings("unapproved_version"), key=itemgetter("id"))[-size:]
    for number, finding in enumerate(findings):
        add_evidence(bank, f"extra{size}_{number}", report, run)
        add_acts(desk, f"extra{size}_{number}", line, finding)
        desk.people.auditor.api("POST", f"/findings/{findings[0]['id']}/comments", {"text": "Since when?"})
        tag_dataset(Dataset.objects.get(name=report), TagKey.PII, f"{report}_{number}", actor=desk.people.engineer.user)
        desk.people.auditor.api("POST", "/audit/packs", {"first": f"{2000 + number}-01-01", "last": "2026-12-31"})
    settle()
    return arguments | {"finding_id": findings[0]["id"]}


def visit_every_route(addresses, arguments, people):
    """Returns a visit for each GET route. The home page and the queue differ by role, so every role opens those."""
    visits = {}
    count_uncommented(list(Filing.objects.all()))  # so that no page is the first to fill the cache
    for (method, name), roles in ALLOWED.items():
        if method != "GET" or name in LOGARITHMIC | FOR_AN_AMENDMENT:
            continue
        path, query = urlsplit(addresses[name])[2:4]
        kwargs = resolve(path).kwargs
        if name not in FIXED:
            # `run_id` is a row's number on the pages, and the run's own id in the API.
            kwargs |= {key: arguments[key] for key, old in kwargs.items() if type(arguments.get(key)) is type(old)}
        if name in ("change", "api-change", "restatement", "api-restatement"):
            kwargs = dict.fromkeys(kwargs, arguments["change_id"])
        if field := {"search": "q", "marquez-search": "q", "transaction": "key"}.get(name.removeprefix("api-")):
            query = f"{field}={arguments['key']}"
        for role in sorted(roles) if name in ("home", "queue") else [max(roles)]:
            visits[name, role] = visit(getattr(people, role).browser, f"{reverse(name, kwargs=kwargs)}?{query}")
    return visits


def visit(browser, address):
    for _ in range(2):  # a first visit may start work, and show only its progress
        with CaptureQueriesContext(connection) as captured:
            response = browser.get(address)
            response.getvalue()
        if not pending_count():
            break
        settle()
    assert response.status_code == 200, address
    return Visit(Counter(re.sub(r"'[^']*'|\b\d+\b", "?", query["sql"]) for query in captured), rows_in(response))


def rows_in(response):
    if isinstance(data := getattr(response, "data", None), dict):
        return {"results": len(data["results"])} if "results" in data else {}
    shown = (response.context[key] for key in response.context.keys()) if response.context else ()  # noqa: SIM118
    return {each.name: len(each.page) for each in shown if isinstance(each, Listing)}


@pytest.mark.slow
def test_no_route_makes_more_queries_as_the_bank_grows(address_of, desk, monkeypatch):  # noqa: F811
    for limit in LIMITS:
        monkeypatch.setattr(limit, 1)
    few, many = (visit_every_route(address_of, grow(desk, size), desk.people) for size in (FEW, MANY))
    lists = {(route, name) for route in few for name in few[route].rows}
    longer = {f"{route[0]} {name}" for route, name in lists if many[route].rows[name] > few[route].rows[name]}
    assert {f"{route[0]} {name}" for route, name in lists} - longer <= SAME_LENGTH
    added = {
        route: many[route].queries - queries
        for route, (queries, _) in few.items()
        if many[route].queries.total() > queries.total()
    }
    assert added == {}
