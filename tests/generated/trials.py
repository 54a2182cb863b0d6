"""Puts generated pipelines to the engine, and counts what comes of it."""

import gc
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random

import duckdb

from tests.generated.comparison import Listed, why_false
from tests.generated.pipelines import Pipeline, PipelineKind, generate
from tests.generated.recording import connect, record
from tieout_engine import answers
from tieout_engine.backends.base import Limits
from tieout_engine.prover import prove
from tieout_engine.store import FolderStore
from tieout_engine.tables.cells import Cell
from tieout_engine.verdicts import CellProof, Status
from tieout_engine.workspace import workspace

LINES = 2
_MEMORY = Path("/dev/shm")
# What differs between two reasons with one cause.
_PARTICULARS = re.compile(r"“[^”]*”|\"[^\"]*\"|`[^`]*`|(?<!\w)'[^']*'|-?\d+([,.]\d+)*")


@dataclass
class Line:
    id: int
    proof: CellProof
    listed: Listed = field(default_factory=dict)
    # Why the engine did not prove it.
    refusal: str = ""
    # Why the engine should not have proven it.
    falsehood: str = ""


@dataclass
class Trial:
    pipeline: Pipeline
    lines: list[Line]


@dataclass
class Tally:
    kinds: Counter[PipelineKind] = field(default_factory=Counter)
    # Seeds, by the reason for a false proof, and by the reason why an honest pipeline was not proven.
    false: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    refused: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def count(self, trial: Trial) -> None:
        pipeline = trial.pipeline
        self.kinds[pipeline.kind] += 1
        if falsehood := next((line.falsehood for line in trial.lines if line.falsehood), ""):
            self.false[f"{falsehood} ({pipeline.trick or 'honest'})"].append(pipeline.seed)
        refusal = next((line.refusal for line in trial.lines if line.refusal), "")
        if refusal and pipeline.kind is PipelineKind.HONEST:
            self.refused[_PARTICULARS.sub("…", refusal)].append(pipeline.seed)

    def add(self, other: "Tally") -> None:
        self.kinds += other.kinds
        for ours, theirs in ((self.false, other.false), (self.refused, other.refused)):
            for reason, seeds in theirs.items():
                ours[reason] += seeds

    @property
    def false_proofs(self) -> int:
        return sum(map(len, self.false.values()))

    @property
    def honest_share(self) -> float:
        """The share of honest pipelines that had all their lines proven."""
        return 1 - sum(map(len, self.refused.values())) / max(self.kinds[PipelineKind.HONEST], 1)


def tally_of(seeds: Iterable[int]) -> Tally:
    tally = Tally()
    for trial in trials(seeds):
        tally.count(trial)
    return tally


def trials(seeds: Iterable[int]) -> Iterator[Trial]:
    """Yields a trial for each seed. They share one store and one workspace, which last until the end."""
    with tempfile.TemporaryDirectory(dir=_MEMORY if _MEMORY.is_dir() else None) as folder:
        store = FolderStore(Path(folder))
        with workspace(store, Limits(threads=1)) as space:
            for seed in seeds:
                pipeline = generate(seed)
                trace, report = record(pipeline, _database(), store)
                filled = [row.id for row in report if row.amount.value is not None]
                ids = sorted(Random(seed).sample(filled, min(LINES, len(filled))))
                cells = [Cell(pipeline.jobs[-1].name, "amount", {"id": str(each)}) for each in ids]
                proofs = zip(ids, prove(trace, cells, space), strict=True)
                yield Trial(pipeline, [_compared(pipeline, Line(*each), store) for each in proofs])


def pause_gc() -> None:
    """Keeps the collector from going over the imported modules again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return connect()


def _compared(pipeline: Pipeline, line: Line, store: FolderStore) -> Line:
    if doubts := [verdict for verdict in line.proof.verdicts if verdict.status != Status.PROVEN]:
        line.refusal = doubts[0].reason or doubts[0].status
    elif line.proof.answer is None:
        line.falsehood = "no rows were listed"
    else:
        path = store.derived_path(answers.file_of(line.proof.answer))
        listed = answers.relation(line.proof.answer, path)
        rows = _database().execute(f"SELECT source, key, contribution FROM {listed}").fetchall()
        line.listed = {(source, key): contribution for source, key, contribution in rows}
        is_repeated = len(line.listed) != len(rows)
        line.falsehood = "a row was listed twice" if is_repeated else why_false(pipeline, line.id, line.listed)
    return line
