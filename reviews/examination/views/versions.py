"""Each run behind a filing, beside its approval."""

from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.listings import Column, Listing, render_page
from reviews.filings.models import FiledLine
from reviews.filings.queries import find_filing
from reviews.filings.steps import HopStep, Steps
from tieout_engine.traces import Ending, Trace
from tieout_engine.verdicts import CellProof, Status, Verdict


def versions(request: HttpRequest, filing_id: int) -> HttpResponseBase:
    reader = signed_in(request)
    filing = find_filing(reader, filing_id)
    lines = list(filing.lines.select_related("proof").defer("proof__cell_json"))
    runs = _runs_behind(lines)

    def page_of(name: str, pk: int | None) -> str | None:
        return reverse(name, args=[pk]) if pk and not reader.is_limited else None

    def its_proposal(run: HopStep) -> str | None:
        return page_of("proposal", run.approval.proposal_id if run.approval else None)

    columns = [
        Column("Job", "hop.job", link=lambda run: page_of("job", run.hop.job_pk)),
        Column("Version", "hop.declared_version", "code"),
        Column("Fingerprint", "hop.fingerprint", "hash"),
        Column("Run ended", "hop.ended_at", "time", link=lambda run: page_of("run", run.hop.run_pk)),
        Column("Approval", lambda run: "approved" if run.approval else "unapproved", "status"),
        Column("Approved by", "approval.approved_by", link=its_proposal),
        Column("Approved", "approval.approved_at", "time"),
        Column("Given", _when_given),
        Column("Run", "hop.run_id", is_shown=False),
        Column("Proposal", "approval.proposal_id", is_shown=False),
    ]
    if any(run.retired_at for run in runs):
        columns.insert(1, Column("Job today", "job_state", "status"))
    context = {
        "filing": filing,
        "runs": Listing(request, "runs", "Versions that ran", runs, columns, empty="No run has been traced."),
        "unapproved": sum(not run.approval for run in runs),
        "ratified": sum(run.approval.is_ratified for run in runs if run.approval),
        "cut_short": [line for line in lines if _is_cut_short(line.proof.trace)],
        "is_pending": any(line.proof.status == Status.PENDING for line in lines),
    }
    return render_page(request, "examination/versions.html", context, export_prefix=filing.export_prefix)


def _runs_behind(lines: list[FiledLine]) -> list[HopStep]:
    """Each run on their traces once, with today's approval. Those that have none come first."""
    whole = Trace({key: table for line in lines for key, table in line.proof.trace.tables.items()})
    runs = Steps(whole, CellProof(Verdict(Status.PENDING))).with_approvals().runs
    return sorted(runs, key=lambda run: run.approval is not None)


def _is_cut_short(trace: Trace) -> bool:
    endings = {table.ending for table in trace.tables.values()}
    return not endings or not endings.isdisjoint((Ending.GAP, Ending.LOOP, Ending.TOO_LONG))


def _when_given(run: HopStep) -> str:
    if run.approval is None:
        return ""
    return "After the run" if run.approval.is_ratified else "Before the run"
