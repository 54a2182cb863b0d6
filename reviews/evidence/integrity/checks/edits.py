"""Checks explanations, and the results of edits that were signed, against the journal."""

from lineage_app.journal.sealing.verification import Altered
from reviews.evidence.integrity.checks.entry_pairs import MADE, compare, with_entries
from reviews.evidence.integrity.checks.facts import consistent_read, of_kinds, read
from reviews.filings.edits.models import Explanation, SignedTest


@consistent_read()
def check_edits() -> int:
    explanations = with_entries(Explanation.objects.all(), ["edit_explained"], **MADE)
    count = compare(explanations, "edit text digest", lambda explanation: {"filing": explanation.filing_id})
    stored = {test.pk: test.digest for test in SignedTest.objects.iterator(10)}
    unsigned = set(stored)
    for stated in read(of_kinds(["filing_signed"])):
        if digest := stated.facts.get("edits"):
            unsigned.discard(filing := stated.facts["filing"])
            if stored.get(filing) != digest:
                raise Altered(f"The edits of filing {filing} are not as signed in journal entry {stated.entry_id}.")
    if unsigned:
        raise Altered(f"The edits of filing {min(unsigned)} are shown as signed, and nobody has signed them.")
    return count + len(stored)
