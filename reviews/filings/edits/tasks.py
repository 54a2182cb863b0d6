"""Background work: tests a filing's edits, and keeps the findings of those that fail."""

import msgspec
from django.db.models import Q

from lineage_app.core.work.actions import NotYet, request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.findings.actions import Cause
from lineage_app.findings.models import FindingKind
from reviews.entities.groups import GROUPS
from reviews.filings.definitions import EditKind
from reviews.filings.edits.models import Dependency, LatestTest
from reviews.filings.edits.outcomes import State, Tested, changes_since, edits_of, form_digest, run_edits
from reviews.filings.edits.queries import latest_test, results_in
from reviews.filings.edits.results import Result
from reviews.filings.edits.sources import OWN, Place
from reviews.filings.findings import report_on_filing
from reviews.filings.models import Filing
from reviews.filings.queries import DEFINITION
from tieout_engine.digests import digest_of
from tieout_engine.text import shortened

TEST_EDITS = "filings.test_edits"
_REMEDIES = {
    EditKind.VALIDITY: "It is a validity edit, so the values have to be corrected.",
    EditKind.QUALITY: "Correct the values, or explain why they are right.",
}


def request_tests(filing: Filing) -> None:
    """Queues the edits of a filing whose values may have changed, and those of every filing that reads it."""
    own, foreign = (_as_dependency(Place.of(filing).key_for(entity)) for entity in (filing.entity, ""))
    readers = Dependency.objects.filter(Q(key=own, filing__entity=filing.entity) | Q(key=foreign))
    has_edits = filing.footing or filing.form.edits or LatestTest.objects.filter(filing=filing).exists()
    request_work(TEST_EDITS, [*readers.values_list("filing", flat=True), *([filing.pk] if has_edits else [])])


def request_tests_of_groups() -> None:
    """Queues the edits of every filing that asks who its entity's subsidiaries are."""
    request_work(TEST_EDITS, Dependency.objects.filter(key=GROUPS).values_list("filing", flat=True))


@handles(TEST_EDITS, blocks=Blocks.FILING)
def test_filing(work: Work, lease: HeldLease) -> None:
    filing = Filing.objects.select_related("report", "progress").defer(*DEFINITION).get(pk=work.key)
    tested = stored = latest_test(filing).tested
    if tested.form != form_digest(filing) or changes_since(filing, tested):
        tested = run_edits(filing, edits_of(filing))
        if _depend_on(filing, tested, lease):
            raise NotYet  # one of them may have changed before it was watched
    if not tested.is_complete:
        return  # the findings stay as they are, and it is queued again once those values are known
    results = results_in(filing, tested, filing.edit_explanations.order_by("pk"))
    # A footing rule's finding is raised with those of the lines.
    causes = [_cause(each) for each in results if each.state == State.FAILED and not each.is_rule]
    with lease.atomic():
        if tested is not stored:
            LatestTest(filing=filing, text=msgspec.json.encode(tested).decode()).save()
        report_on_filing(filing, "edits", () if filing.progress.expired_at else causes)


def _depend_on(filing: Filing, tested: Tested, lease: HeldLease) -> bool:
    """Records which other filings the edits read. Returns whether one is new, and has changed since it was read."""
    known = set(Dependency.objects.filter(filing=filing).values_list("key", flat=True))
    if new := set(map(_as_dependency, tested.sources)) - known - {OWN}:
        with lease.atomic():
            Dependency.objects.bulk_create(Dependency(filing=filing, key=key) for key in new)
    return bool(new and changes_since(filing, tested))


def _as_dependency(key: str) -> str:
    """Returns a source's key as it is stored. With an entity's code, it could be too long for that."""
    return digest_of(key.lower()) if "@" in key else key.lower()


def _cause(result: Result) -> Cause:
    """Returns the cause for a failed edit. It quotes no value, since a limited auditor may read it."""
    problem = shortened(result.message, 500) or f"This does not hold: {shortened(result.formula, 500)}."
    stop = "" if problem.endswith(tuple(".?!…")) else "."
    message = f"{problem}{stop} {_REMEDIES[result.kind]}"
    subject = f"{result.id} in {result.filing}"
    return Cause(FindingKind.EDIT_FAILED, subject, message, result.get_absolute_url(), result.id)
