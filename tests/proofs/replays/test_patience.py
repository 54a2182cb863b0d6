from django.utils import timezone

from lineage_app.core.work.actions import request_work
from lineage_app.core.work.leases import try_lease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles
from lineage_app.core.work.tasks import LOW_PRIORITY_DELAY, do_pending


def test_patient_work_goes_last_and_waits_only_so_long_for_work_under_way(db):
    done = []
    handles("patient", blocks=Blocks.NOTHING, is_low_priority=True)(lambda work, held: done.append(work.key))
    handles("urgent", blocks=Blocks.NOTHING)(lambda work, held: done.append(work.key))
    request_work("patient", ["a"])
    request_work("urgent", ["b", "elsewhere"])
    with try_lease("urgent:elsewhere"):
        do_pending()
        assert done == ["b"]
        Work.objects.update(due_at=timezone.now() - LOW_PRIORITY_DELAY)
        do_pending()
        assert done == ["b", "a"]
