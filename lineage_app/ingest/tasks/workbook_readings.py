"""Background work: reads the logic of the workbooks that a run wrote, and has the run built again with it."""

import logging
from collections.abc import Collection

from django.db import transaction

from lineage_app.core.work.actions import request_work
from lineage_app.core.work.leases import HeldLease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.core.work.wakeups import wake_after_commit
from lineage_app.graph import workbooks
from lineage_app.graph.keys import version_key
from lineage_app.graph.models import Run
from lineage_app.ingest.actions import BUILD_GRAPH
from lineage_app.ingest.models import Intake
from lineage_app.snapshots.workbooks import read_logic, record_unreadable
from tieout_engine.errors import Refused

READ_WORKBOOKS = "ingest.read_workbooks"
logger = logging.getLogger(__name__)


def request_readings(*, run_ids: Collection[int] = (), snapshots: Collection[str] = ()) -> None:
    """Queues the runs that wrote a workbook: those among these runs, or else those that wrote one of these files."""
    if run_ids or snapshots:
        wanted = {"run__among": run_ids} if run_ids else {"version_key__among": list(map(version_key, snapshots))}
        request_work(READ_WORKBOOKS, workbooks.workbook_outputs().filter(**wanted).values_list("run", flat=True))


@handles(READ_WORKBOOKS, blocks=Blocks.FILINGS_ON_RUN)
def read_workbooks(work: Work, lease: HeldLease) -> None:
    run = Run.objects.select_related("version").get(pk=work.key)
    for use in workbooks.unread(workbooks.workbooks_of(run).values()):
        try:
            read_logic(use)
        except Refused as refusal:
            record_unreadable(use, refusal.message)
        except RuntimeError:  # a library's fault on an odd file must not keep the run from approval for ever
            logger.exception("The workbook of run %s could not be read.", run.run_id)
            record_unreadable(use, "Tieout failed on it. The server's log has the details.")
    if workbooks.has_outdated_version(run):
        with transaction.atomic():
            run.intakes.filter(state=Intake.State.DONE).update(state=Intake.State.PENDING)
            wake_after_commit(BUILD_GRAPH)
