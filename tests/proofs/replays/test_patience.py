from django.utils import timezone

from lineage_app.core.work.actions import PATIENCE, do_pending, request_work
from lineage_app.core.work.leases import lease
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import Blocks, handles


def test_patient_work_goes_last_and_waits_only_so_long_for_work_under_way(db):
    done = []
    handles("patient", blocks=Blocks.NOTHING, is_patient=True)(lambda work, held: done.append(work.key))
    handles("urgent", blocks=Blocks.NOTHING)(lambda work, held: done.append(work.key))
    request_work("patient", ["a"])
    request_work("urgent", ["b", "elsewhere"])
    with lease("urgent:elsewhere"):
        do_pending()
        assert done == ["b"]
        Work.objects.update(due_at=timezone.now() - PATIENCE)
        do_pending()
        assert done == ["b", "a"]
