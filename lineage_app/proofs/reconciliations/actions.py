from collections.abc import Mapping, Sequence

import msgspec
from django.core.files import File
from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.work.actions import NotYet, handles, request_work
from lineage_app.core.work.leases import Held
from lineage_app.core.work.models import Work
from lineage_app.findings.actions import Cause, report_causes
from lineage_app.findings.models import FindingKind
from lineage_app.ingest import queries as intake
from lineage_app.journal import actions as journal
from lineage_app.journal.signals import evidence_arrived
from lineage_app.proofs.reconciliations import comparison, queries, sides
from lineage_app.proofs.reconciliations.models import Outcome, Reconciliation, State
from lineage_app.snapshots.actions import snapshot_name, store_snapshot
from lineage_app.snapshots.models import Snapshot
from tieout_engine.digests import stream_sha256
from tieout_engine.errors import BadInput
from tieout_engine.formats.encodings import encoding_of
from tieout_engine.sizes import MB
from tieout_engine.sql.parser import folded

# Up to this size, a request waits to hear whether its columns exist.
CHECKED_AT_ONCE_BYTES = 20 * MB
COMPARE = "reconciliations.compare"


def start_reconciliation(
    *, left: str, right: str, key: Sequence[str], columns: Mapping[str, str], ignore: Sequence[str], actor: User
) -> Reconciliation:
    actor.require(Ability.RECONCILE)
    if not key:
        raise BadInput("Name the columns that identify a row.", field="key")
    snapshots = _uploaded(left, "left"), _uploaded(right, "right")
    facts = {"left": snapshots[0].name, "right": snapshots[1].name, "key": key, "columns": columns, "ignore": ignore}
    asked = Reconciliation(**facts, started_by=actor)
    if sum(snapshot.size for snapshot in snapshots) <= CHECKED_AT_ONCE_BYTES:
        comparison.check_request(asked)
    with transaction.atomic():
        asked.entry_id = journal.record("reconciliation_started", facts, actor=actor)
        asked.save()
        request_work(COMPARE, [asked.pk])
    return asked


def upload_side(file: "File[bytes]", *, encoding: str, actor: User) -> str:
    """Stores a file as a snapshot to reconcile, and returns its name. That does not make it any dataset's."""
    name = f"sha256:{stream_sha256(file)}"
    is_text = b"\0" not in next(file.chunks())
    if is_text and not Snapshot.objects.filter(name=name).exists():
        # It may have no dataset to tag afterwards, so an unclear encoding is asked about before it is stored.
        file.seek(0)
        encoding = encoding_of(file, encoding)
    store_snapshot(name, file.chunks(), encoding=encoding, in_order_to=Ability.RECONCILE, actor=actor)
    return name


def _uploaded(name: str, field: str) -> Snapshot:
    if snapshot := Snapshot.objects.filter(name=snapshot_name(name, field=field)).first():
        if hasattr(snapshot, "expired"):
            raise BadInput("This snapshot has expired. Upload it again, if there is a copy.", field=field)
        return snapshot
    raise BadInput("This snapshot has not been uploaded.", field=field)


@handles(COMPARE)
def finish_reconciliation(work: Work, held: Held) -> None:
    asked = Reconciliation.objects.get(pk=work.key)
    if asked.state != State.PENDING:
        return
    if intake.is_any_pending_before(asked.entry_id):
        raise NotYet  # an event that was acknowledged before may hold a side's schema
    sides.read_announcements()
    found = comparison.compare(asked)
    state = State.MATCHED if found.is_match else State.DIFFERS
    with transaction.atomic():
        held.confirm()
        Outcome.objects.create(reconciliation=asked, state=state, found=msgspec.to_builtins(found))
        facts = {"id": asked.pk, "state": state, "found": msgspec.structs.replace(found, detail="")}
        journal.record("reconciliation_ended", facts, actor=None)
        _report_breaks(asked)
        evidence_arrived.send(Reconciliation, subjects={asked.left, asked.right})


def _report_breaks(ended: Reconciliation) -> None:
    """These block nothing, and a later match of either side closes them. A filing raises its own, which does block."""
    for each in queries.involving(ended.left, ended.right).filter(outcome__state=State.DIFFERS):
        matches = queries.involving(each.left, each.right).filter(pk__gt=each.pk, outcome__state=State.MATCHED)
        is_corrected = any(_covers(match, each) for match in matches)
        summary = each.comparison.summary
        cause = Cause(
            FindingKind.RECONCILIATION_BREAK, str(each), summary, each.get_absolute_url(), blocks_while_open=False
        )
        report_causes(f"reconciliation:{each.pk}", [] if is_corrected or each.has_failed else [cause])


def _covers(match: Reconciliation, earlier: Reconciliation) -> bool:
    """Whether it ignores nothing that was compared. A column can be ignored under the other side's name for it."""
    shared = {match.left, match.right} & {earlier.left, earlier.right}
    return not match.ignore or all(_compared(earlier, each) <= _compared(match, each) for each in shared)


def _compared(reconciliation: Reconciliation, snapshot: str) -> set[str]:
    side = 0 if snapshot == reconciliation.left else 1
    return {folded(pair[side]) for pair in reconciliation.comparison.compared}
