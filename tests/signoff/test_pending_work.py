"""Each kind of background work says which signatures wait for it, and sign-off asks nothing else."""

import re
from pathlib import Path

import pytest

from lineage_app.core.work.actions import request_work
from lineage_app.core.work.models import Work
from lineage_app.core.work.registry import KINDS, Blocks, WorkKind, handles
from lineage_app.graph.models import Dataset, Run
from lineage_app.proofs.items.models import Pipeline
from reviews.filings.models import Progress
from tests.support.events import dataset

ROOT = Path(__file__).parents[2]


def test_every_kind_of_work_is_loaded_and_says_what_it_blocks():
    sources = [path.read_text() for package in ("lineage_app", "reviews") for path in (ROOT / package).rglob("*.py")]
    written = [name for text in sources for name in re.findall(r"^@handles\(.*?^def (\w+)", text, re.S | re.M)]
    kinds = {name: kind for name, kind in KINDS.items() if ".tasks" in kind.handler.__module__}
    assert sorted(kind.handler.__name__ for kind in kinds.values()) == sorted(written)
    assert {name: kind.blocks for name, kind in kinds.items() if kind.blocks is not Blocks.NOTHING} == {
        "scope.survey": Blocks.WATCHERS,
        "filings.find_watchers": Blocks.WATCHERS,
        "filings.find_watchers_of_runs": Blocks.WATCHERS,
        "filings.trace": Blocks.FILING,
        "filings.test_edits": Blocks.FILING,
        "ledger.tie": Blocks.FILING,
        "incidents.find_old_rows": Blocks.FILING,
        "incidents.measure": Blocks.FILING,
        "incidents.settle_findings": Blocks.FILING,
        "filings.upgrade": Blocks.OUTDATED_FILINGS,
        "items.summarise": Blocks.FILINGS_ON_PIPELINE,
        "ingest.reread": Blocks.EVERY_FILING,
        "ingest.read_workbooks": Blocks.FILINGS_ON_RUN,
        "gaps.run": Blocks.FILINGS_ON_RUN,
        "replays.review": Blocks.FILINGS_ON_RUN,
        "changes.check_run": Blocks.FILINGS_ON_RUN,
        "changes.review_reference": Blocks.FILINGS_ON_DATASET,
    }
    with pytest.raises(TypeError, match="blocks"):
        handles("undeclared")


def test_a_new_kind_of_work_holds_up_the_filings_that_it_declares_and_no_others(bank, desk, monkeypatch):
    desk.in_scope()
    line = bank.file("5")
    bank.send(*bank.events(dataset("other"), dataset("rates"), sql="FROM rates"))
    own_run, other_run = (Run.objects.get(job__name=name).pk for name in ("make_report", "make_other"))
    own_pipeline, other_pipeline = (
        Pipeline.objects.create(key=run.key, run_key=run.key).pk for run in Run.objects.order_by("pk")
    )
    own, other = (Dataset.objects.get(name=name) for name in ("entries", "rates"))

    def is_held_up_by(blocks, key, detail=None):
        monkeypatch.setitem(KINDS, "new", WorkKind(lambda work, held: None, blocks))
        request_work("new", [key], detail=detail)
        Work.objects.update(problem="It failed.")  # which tells it from any other reason to wait
        is_held_up = "Testing failed, and will be tried again" in desk.blockers(line)
        Work.objects.all().delete()
        return is_held_up

    cases = {
        Blocks.FILING: ([line.filing], [line.filing + 1]),
        Blocks.FILINGS_ON_RUN: ([own_run], [other_run]),
        Blocks.FILINGS_ON_PIPELINE: ([own_pipeline], [other_pipeline]),
        Blocks.FILINGS_ON_DATASET: ([own.pk], [other.pk]),
        Blocks.WATCHERS: (["any", [own.key]], ["any", [other.key]]),
    }
    assert {*cases, Blocks.NOTHING, Blocks.OUTDATED_FILINGS, Blocks.EVERY_FILING} == set(Blocks)
    for blocks, (about_it, about_another) in cases.items():
        assert (is_held_up_by(blocks, *about_it), is_held_up_by(blocks, *about_another)) == (True, False), blocks
        assert not is_held_up_by(Blocks.NOTHING, *about_it)
    assert is_held_up_by(Blocks.EVERY_FILING, "any")
    assert not is_held_up_by(Blocks.OUTDATED_FILINGS, "any")
    Progress.objects.update(engine=0)
    assert is_held_up_by(Blocks.OUTDATED_FILINGS, "any")
