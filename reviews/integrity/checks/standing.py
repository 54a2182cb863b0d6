"""What decides whether a filing can be signed, and stays editable, against the last that the journal says of it."""

from lineage_app.findings.models import Finding
from lineage_app.sealing.checking import Altered
from reviews.filings.models import Report
from reviews.integrity.checks.pairing import label, with_histories
from reviews.integrity.checks.reading import of_kinds, one_moment, read, require_agreement, values_of
from reviews.proposals.models import Policy

_FINDING_EVENTS = [f"finding_{event}" for event in ("opened", "updated", "closed", "waived", "reopened")]
_FINDING = "state kind origin subject message amount run_id snapshot blocks_while_open"
_POLICY = "threshold requires_line_review days_to_decide days_to_ratify days_to_file"


@one_moment()
def check_standing() -> int:
    for finding, [*_, last] in with_histories(Finding.objects.all(), _FINDING_EVENTS):
        require_agreement(label(finding), values_of(finding, _FINDING), last.facts, last.entry_id)
    for report, [*_, last] in with_histories(Report.objects.all(), ["report_defined"], key="slug"):
        require_agreement(label(report), values_of(report, "title definition footing"), last.facts, last.entry_id)
    _check_policy()
    return Finding.objects.count() + Report.objects.count() + 1


def _check_policy() -> None:
    shown, stated, entry_id = values_of(Policy.current(), _POLICY), values_of(Policy(), _POLICY), None
    for each in read(of_kinds(["policy_set"])):
        stated, entry_id = stated | each.facts, each.entry_id
    if entry_id:
        require_agreement("The policy", shown, stated, entry_id)
    elif shown != stated:
        raise Altered("The policy is not the default, and no journal entry sets it.")
