"""Limits an auditor to the findings, replays and proposals that are about their filings, and about no other."""

from django.db.models import Q

from lineage_app.accounts.limits import visible, within_limit
from lineage_app.accounts.models import User
from lineage_app.findings.models import Finding, FindingCheck
from lineage_app.proofs.replays.models import Replay
from reviews.filings.ledger.models import TrialBalance
from reviews.filings.models import Adjustment, FilingRun
from reviews.filings.queries import visible_filings
from reviews.proposals.models import Proposal
from reviews.signoff.models import Waiver

# The checks that look at one run. The others, such as a mapping table's, tell of effects on any filing.
_ABOUT_ONE_RUN = (FindingCheck.REPLAY, FindingCheck.APPROVAL, FindingCheck.GAPS)


def _of_their_runs(reader: User) -> Q:
    return Q(run__in=FilingRun.objects.filter(filing__in=visible_filings(reader)).values("run"))


within_limit(Replay)(_of_their_runs)


@within_limit(Finding)
def _findings(reader: User) -> Q:
    of_their_filings = Q(raised_by=FindingCheck.FILING, checked_id__in=visible_filings(reader).values("pk"))
    return of_their_filings | _of_their_runs(reader) & Q(raised_by__in=_ABOUT_ONE_RUN)


@within_limit(Proposal)
def _proposals(reader: User) -> Q:
    adjustments = Adjustment.objects.filter(line__filing__in=visible_filings(reader))
    waivers = Waiver.objects.filter(finding__in=visible(Finding, reader))
    ledger = Q(tie__line__filing__in=visible_filings(reader)) | Q(trial_balance__in=visible(TrialBalance, reader))
    return ledger | Q(pk__in=adjustments.values("proposal")) | Q(pk__in=waivers.values("pk"))
