"""Works out who owns what each finding is about."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from django.http import QueryDict
from django.urls import Resolver404, resolve

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.catalog.accounts import Accounts
from lineage_app.catalog.queries import dataset_entries, job_entries
from lineage_app.findings.models import Finding, FindingCheck
from lineage_app.formats.catalog import Topic
from lineage_app.graph.aliases import find_datasets
from lineage_app.graph.keys import version_key
from lineage_app.graph.models import Run, RunInput, RunOutput
from lineage_app.ingest.models import Intake
from lineage_app.proofs.reconciliations.models import Reconciliation
from reviews.changes.models import ReferenceContent
from reviews.filings.models import Document, FiledLine
from reviews.signoff.models import Assignment


class Route(NamedTuple):
    owner: User | None
    # The owners as the catalog has them, whether or not they name an account.
    stated: str


def routes_of(findings: Sequence[Finding]) -> dict[Finding, Route]:
    """Returns a route for each finding: by its dataset, if that has owners, or else its job, or else its line.

    Before its line comes the preparer who uploaded its workbook.
    What a finding is about is read from its run, its snapshot and the page with its evidence.
    """
    accounts, lines = Accounts(), _lines_of(findings)
    names = _owners_of_jobs(findings) | _owners_of_datasets(findings, lines)
    by_name = {each: Route(accounts.only_one_of(some), ", ".join(some)) for each, some in names.items()}
    return dict.fromkeys(findings, Route(None, "")) | _by_line(lines, accounts) | _by_uploader(findings) | by_name


def _by_uploader(findings: Sequence[Finding]) -> dict[Finding, Route]:
    events = Intake.objects.filter(run__among={each.run_id for each in findings if each.run_id})
    of_workbooks = events.exclude(run__version__workbook="").select_related("entry__actor").order_by("pk")
    senders = {each.run_id: each.entry.actor for each in of_workbooks}
    return {
        each: Route(sender, "")
        for each in findings
        if (sender := senders.get(each.run_id)) and sender.can(Ability.PREPARE_FILINGS)
    }


def _lines_of(findings: Sequence[Finding]) -> dict[Finding, FiledLine]:
    places = {each: (page["filing_id"], page["code"]) for each in findings if "code" in (page := _page_of(each))}
    wanted = FiledLine.objects.filter(
        filing__among={filing for filing, _ in places.values()}, code__in={code for _, code in places.values()}
    )
    lines = {(line.filing_id, line.code): line for line in wanted.with_statuses().select_related("filing")}
    return {each: lines[place] for each, place in places.items() if place in lines}


def _by_line(lines: dict[Finding, FiledLine], accounts: Accounts) -> dict[Finding, Route]:
    """The nearest has it: the owner of the line's own column, its schedule's preparer, and then its dataset's owner."""
    datasets = find_datasets({line.definition.dataset for line in lines.values() if line.definition.dataset})
    entries = dataset_entries(each.pk for each in datasets.values())
    assigned = Assignment.objects.in_force().filter(report__among={line.filing.report_id for line in lines.values()})
    preparers = {
        (each.report_id, each.schedule): each.preparer
        for each in assigned.select_related("preparer")
        if each.preparer and each.preparer.can(Ability.ANSWER)
    }
    routes = {}
    for finding, line in lines.items():
        cell, own, owners = line.definition, [], []
        if cell.dataset in datasets:
            entry = entries[datasets[cell.dataset].pk]
            own, owners = entry.value(Topic.OWNERS, cell.column).names, entry.owners(cell.column).names
        preparer = preparers.get((line.filing.report_id, cell.schedule))
        routes[finding] = Route(
            accounts.only_one_of(own) or preparer or accounts.only_one_of(owners), ", ".join(owners)
        )
    return routes


def _owners_of_datasets(findings: Sequence[Finding], lines: dict[Finding, FiledLine]) -> dict[Finding, list[str]]:
    contents = _checked(findings, FindingCheck.REFERENCE, ReferenceContent, "dataset")
    sides = _checked(findings, FindingCheck.RECONCILIATION, Reconciliation, "left", "right")
    snapshots = {each: sides.get(each, [each.snapshot] if each.snapshot else []) for each in findings}
    holders = defaultdict(set)
    for model in (RunInput, RunOutput):
        ports = model.objects.filter(version_key__among={version_key(n) for some in snapshots.values() for n in some})
        for snapshot, dataset in ports.filter(is_bare=False).values_list("version", "dataset").distinct():
            holders[snapshot].add(dataset)
    about = {each: {pk for name in some for pk in holders[name]} for each, some in snapshots.items()}
    return _names_on(about | _steps(lines) | {each: set(ids) for each, ids in contents.items()})


def _steps(lines: dict[Finding, FiledLine]) -> dict[Finding, set[int]]:
    """Returns the dataset of each finding that points at one step of a line's trace."""
    keys = {each: key for each in lines if (key := QueryDict(urlsplit(each.address).query).get("step"))}
    digests = {(lines[each].since_signing or lines[each].proof).trace_document_id for each in keys}
    tables = {key: t for each in Document.objects.filter(pk__in=digests) for key, t in each.trace.tables.items()}
    return {each: {tables[key].dataset_pk} for each, key in keys.items() if key in tables}


def _owners_of_jobs(findings: Sequence[Finding]) -> dict[Finding, list[str]]:
    """A run of a job that has no owner goes by what it wrote."""
    run_ids = {each.run_id for each in findings if each.run_id}
    jobs_of_runs = dict(Run.objects.filter(pk__among=run_ids).values_list("pk", "job"))
    jobs = {each: pk for each in findings if (pk := jobs_of_runs.get(each.run_id or 0, _page_of(each).get("job_id")))}
    entries, written = job_entries(jobs.values()), defaultdict(set)
    for run, dataset in RunOutput.objects.filter(run__among=run_ids).values_list("run", "dataset"):
        written[run].add(dataset)
    of_jobs = {each: owners.names for each, pk in jobs.items() if (owners := entries[pk].owners())}
    return _names_on({each: written[each.run_id or 0] for each in jobs}) | of_jobs


def _names_on(datasets: dict[Finding, set[int]]) -> dict[Finding, list[str]]:
    """Returns the owners of all of each finding's datasets, for the findings that have any."""
    entries = dataset_entries({pk for ids in datasets.values() for pk in ids})
    names = {each: {name for pk in ids for name in entries[pk].owners().names} for each, ids in datasets.items()}
    return {each: sorted(some) for each, some in names.items() if some}


def _checked(findings: Sequence[Finding], check: FindingCheck, model: Any, *fields: str) -> dict[Finding, list[Any]]:
    """Returns these fields of the record that the check looked at, for the findings that it raised."""
    ids = {each: each.checked_id for each in findings if each.raised_by == check}
    rows = {pk: values for pk, *values in model.objects.filter(pk__among=ids.values()).values_list("pk", *fields)}
    return {each: rows[pk] for each, pk in ids.items() if pk in rows}


def _page_of(finding: Finding) -> dict[str, Any]:
    return _arguments(urlsplit(finding.address).path)


@lru_cache(maxsize=1000)
def _arguments(path: str) -> dict[str, Any]:
    with suppress(Resolver404):
        return resolve(unquote(path)).kwargs
    return {}
