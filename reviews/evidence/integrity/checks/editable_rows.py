"""Checks the rows that stay editable against the last that the journal says of them."""

from django.db.models import F

from lineage_app.accounts.models import AccessRequest
from lineage_app.findings.models import Finding, FindingCheck
from lineage_app.journal.sealing.verification import Altered
from reviews.evidence.integrity.checks.entry_pairs import label, with_histories
from reviews.evidence.integrity.checks.facts import consistent_read, of_kinds, read, require_agreement, values_of
from reviews.filings.models import Report
from reviews.proposals.models import Policy
from tieout_engine.money import DOLLAR

_FINDING_EVENTS = [f"finding_{event}" for event in ("opened", "updated", "closed", "waived", "reopened", "assigned")]
_FINDING_EVENTS += ["finding_routed"]
_FINDING = "state kind origin subject message amount currency run_id snapshot blocks_while_open"
_POLICY = "threshold currency requires_line_review days_to_decide days_to_ratify days_to_file"
_POLICY += " material_amount material_percent material_line"


@consistent_read()
def check_editable_rows() -> int:
    for finding, history in with_histories(Finding.objects.prefetch_related("owner"), _FINDING_EVENTS):
        stated = {name: value for each in history for name, value in each.facts.items()}
        stated.setdefault("currency", DOLLAR)  # 1.0.0 had no other
        shown = values_of(finding, _FINDING) | {"owner": finding.owner and finding.owner.username}
        shown |= {"due_on": finding.due_on} if "due_on" in stated else {}  # only an assignment journals it
        require_agreement(label(finding), shown, stated, history[-1].entry_id)
        # These decide who sees a finding and what it blocks. The journal has them only within the origin.
        check, subject, *_ = finding.origin.split(":")
        implied = {"raised_by": check, "checked_id": None if check == FindingCheck.SENDER else int(subject)}
        require_agreement(label(finding), values_of(finding, "raised_by checked_id"), implied, history[0].entry_id)
    for report, [*_, last] in with_histories(Report.objects.all(), ["report_defined"], key="slug"):
        require_agreement(label(report), values_of(report, "title definition footing"), last.facts, last.entry_id)
    _check_policy()
    return Finding.objects.count() + Report.objects.count() + 1


@consistent_read()
def check_access_requests() -> int:
    requests = AccessRequest.objects.annotate(request=F("pk")).prefetch_related("user")
    kinds = [f"access_{state}" for state in AccessRequest.State.values]
    for asked, history in with_histories(requests, kinds, key="request"):
        first, last = history[0], history[-1]
        answers = [each.actor_id for each in history if each.kind in ("access_confirmed", "access_refused")]
        # Its asker's withdrawal counts as an answer, unless it came of another change to the account.
        if last.kind == "access_withdrawn" and last.actor_id == first.actor_id == asked.answered_by_id:
            answers.append(last.actor_id)
        stated = last.facts | {"state": last.kind.removeprefix("access_"), "asked_by_id": first.actor_id}
        stated["answered_by_id"] = answers[-1] if answers else None
        shown = values_of(asked, "state changes asked_by_id answered_by_id") | {"user": asked.user.username}
        require_agreement(label(asked), shown, stated, last.entry_id)
    return requests.count()


def _check_policy() -> None:
    shown, stated, entry_id = values_of(Policy.current(), _POLICY), values_of(Policy(), _POLICY), None
    for each in read(of_kinds(["policy_set"])):
        stated, entry_id = stated | each.facts, each.entry_id
    if entry_id:
        require_agreement("The policy", shown, stated, entry_id)
    elif shown != stated:
        raise Altered("The policy is not the default, and no journal entry sets it.")
