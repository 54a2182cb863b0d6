"""Reads the logic of stored workbooks once, and keeps it, so that a version outlasts its file."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import msgspec
from django.db import transaction
from django.db.models import Exists, OuterRef

from lineage_app.core.replay_limits import limits
from lineage_app.journal import actions as journal
from lineage_app.journal.drafts import Draft
from lineage_app.snapshots import store
from lineage_app.snapshots.models import Snapshot, WorkbookLogic, WorkbookReading
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput, Refused
from tieout_engine.names import Field, Name
from tieout_engine.sql.fingerprint import PERIOD
from tieout_engine.tables.workbooks import addresses_in
from tieout_engine.traces import Workbook
from tieout_engine.workbooks import questions
from tieout_engine.workbooks.shapes import ColumnFlow, Logic

READING = "workbook_read"


class WorkbookUse(NamedTuple):
    """A workbook with a run's inputs and parameters, which say what in it is data, and so what is logic."""

    snapshot: str
    inputs: list[str]
    parameters: Mapping[str, str]
    # The output's columns that are addresses of cells, and not defined names.
    cells: list[str]

    @classmethod
    def of(
        cls, snapshot: str, inputs: Iterable[Name], parameters: Mapping[str, str], fields: Iterable[Field] = ()
    ) -> Self:
        cells = sorted(addresses_in(fields))
        return cls(snapshot, sorted(each.name for each in inputs), parameters, cells)

    @property
    def key(self) -> str:
        return digest_of(self.snapshot, self.inputs, sorted(self.parameters.items()), self.cells)


def read_logic(use: WorkbookUse) -> str:
    """Returns the digest of a workbook's logic, which it reads unless that is kept. Raises BadInput."""
    known = WorkbookReading.objects.filter(key=use.key).first()
    if known and (known.problem or WorkbookLogic.objects.filter(pk=known.digest).exists()):
        return known.digest
    if not (Snapshot.objects.stored().filter(name=use.snapshot, is_workbook=True) and store.is_intact(use.snapshot)):
        raise BadInput("No such workbook is stored. Upload it as an XLSX file.")
    logic = questions.logic_of(store.path_of(use.snapshot), use.inputs, use.parameters, limits(), fields=use.cells)
    text = WorkbookLogic(
        digest=logic.digest, logic_json=msgspec.json.encode(Logic(logic.entries, logic.data_sheets)).decode()
    )
    with transaction.atomic():
        WorkbookLogic.objects.bulk_create([text], ignore_conflicts=True)
        return _record(use, logic.digest, flows=logic.flows)


def record_unreadable(use: WorkbookUse, problem: str) -> None:
    """Records that a workbook's logic cannot be read. Its version is then that very file, and no other."""
    _record(use, digest_of(use.snapshot), problem=problem)


@transaction.atomic
def _record(use: WorkbookUse, digest: str, *, flows: Sequence[ColumnFlow] = (), problem: str = "") -> str:
    """Records a reading unless there is one, since the first stands. Returns the digest in that one."""
    facts = {"key": use.key, "period": use.parameters.get(PERIOD, ""), "digest": digest, "problem": problem}
    reading = WorkbookReading(**facts, snapshot_id=use.snapshot, flows_json=msgspec.to_builtins(flows))
    content = msgspec.json.encode(facts | {"snapshot": use.snapshot, "flows_digest": reading.flows_digest})
    for entry_id in journal.append([Draft.of(READING, content, identity=use.key.encode())], actor=None):
        reading.entry_id = entry_id
        reading.save(force_insert=True)
    return WorkbookReading.objects.get(key=use.key).digest


def flows_of(use: WorkbookUse) -> list[ColumnFlow]:
    """Returns a workbook's column lineage, as far as it can be read."""
    with suppress(Refused):
        read_logic(use)
    return [flow for reading in WorkbookReading.objects.filter(key=use.key) for flow in reading.flows]


def kept_logic(digest: str) -> Logic | None:
    """Returns the logic with this digest, unless it has expired or was never readable."""
    kept = WorkbookLogic.objects.filter(pk=digest).first()
    return kept.logic if kept else None


def stored_workbook(digest: str, preferred: Workbook) -> Workbook | None:
    """Returns a stored workbook with this logic: the preferred one or, once that has expired, the latest."""
    stored = Snapshot.objects.stored()
    if stored.filter(name=preferred.snapshot).exists():
        return preferred
    latest = WorkbookReading.objects.filter(digest=digest, snapshot__in=stored).order_by("entry").last()
    return Workbook(latest.snapshot_id, latest.period) if latest else None


def forget_logic(expired: Iterable[str], proposed: Iterable[str]) -> None:
    """Deletes the typed values and formulas of expired workbooks, unless another has them or they were `proposed`."""
    digests = set(WorkbookReading.objects.filter(snapshot__among=list(expired)).values_list("digest", flat=True))
    is_stored = Exists(WorkbookReading.objects.filter(digest=OuterRef("pk"), snapshot__expired=None))
    if digests:
        WorkbookLogic.objects.filter(~is_stored, pk__among=digests.difference(proposed)).delete()
