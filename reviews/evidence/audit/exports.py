"""Two of the pack's sheets by themselves, made at once and without a proof."""

import json
from collections.abc import Iterator
from operator import itemgetter

from lineage_app.core.web.exports import in_batches
from lineage_app.core.web.secrets import masker
from lineage_app.journal import models as journal
from tieout_client.audit.entries import Days, Entry, Topic, topic_of
from tieout_client.audit.proposals import Proposals
from tieout_client.audit.runs import Runs
from tieout_client.workbooks import Sheet

# Programs may read the columns by position, so these come first.
_FIRST_OF_CHANGES = (
    *("Proposal", "Job", "Version", "Fingerprint", "Proposed by", "Author", "Proposed", "Effect", "Approved by"),
    *("State", "Approved", "Namespace", "Reason", "Ticket", "Fall-back plan", "Emergency", "Effective from"),
    *("Effective until", "Decisions", "Currency"),
)


def changes(days: Days) -> Sheet:
    proposals = Proposals(days)
    for entry in _entries_about("proposal", Topic.PROPOSALS):
        proposals.add(entry)
    sheet = proposals.sheets()[0]
    header = list(dict.fromkeys([*_FIRST_OF_CHANGES, *sheet.header]))
    return Sheet("changes", header, list(map(itemgetter(*map(sheet.header.index, header)), sheet.rows)))


def unapproved_runs(days: Days) -> Sheet:
    runs = Runs(days)
    for entry in _entries_about("run", Topic.RUNS):
        runs.add(entry)
    return runs.sheets()[0]._replace(name="runs-without-approval")


def _entries_about(noun: str, topic: Topic) -> Iterator[Entry]:
    """Yields a topic's entries. It finds them by their subjects, since the journal has no index of kinds."""
    ids = journal.Subject.objects.filter(record__startswith=f"{noun}:").values("entry")
    entries = journal.Entry.objects.filter(pk__in=ids)
    kinds = [kind for kind in entries.values_list("kind", flat=True).distinct() if topic_of(kind) is topic]
    mask = masker().stored
    for each in in_batches(entries.filter(kind__in=kinds).select_related("actor", "payload").order_by("pk"), 200):
        facts = json.loads(mask(each.payload.content, is_event=False))
        yield Entry(each.pk, each.kind, each.actor and each.actor.username, each.received_at, facts)
