"""What lies within a limited auditor's reach, besides their filings: what is about those, and about no other."""

from django.db.models import CharField, Exists, OuterRef, Q, Value
from django.db.models.functions import Cast, Concat
from django.db.models.lookups import StartsWith

from lineage_app.accounts.limits import visible, within_limit
from lineage_app.accounts.models import User
from lineage_app.findings.models import Finding
from lineage_app.proofs.replays.models import Replay
from reviews.filings.models import Adjustment, FilingRun
from reviews.filings.queries import visible_filings
from reviews.proposals.models import Proposal
from reviews.signoff.models import Waiver

# The checks that look at one run. The others, such as a mapping table's, tell of effects on any filing.
_ABOUT_ONE_RUN = r"^(replay|approval|gaps):"


def _of_their_runs(reader: User) -> Q:
    return Q(run__in=FilingRun.objects.filter(filing__in=visible_filings(reader)).values("run"))


within_limit(Replay)(_of_their_runs)


@within_limit(Finding)
def _findings(reader: User) -> Q:
    prefix = Concat(Value("filing:"), Cast("pk", CharField()), Value(":"))
    is_a_filings_own = Exists(visible_filings(reader).filter(StartsWith(OuterRef("origin"), prefix)))
    return Q(is_a_filings_own) | _of_their_runs(reader) & Q(origin__regex=_ABOUT_ONE_RUN)


@within_limit(Proposal)
def _proposals(reader: User) -> Q:
    adjustments = Adjustment.objects.filter(line__filing__in=visible_filings(reader))
    waivers = Waiver.objects.filter(finding__in=visible(Finding, reader))
    return Q(pk__in=adjustments.values("pk")) | Q(pk__in=waivers.values("pk"))
