"""Records an uploaded workbook as a run."""

from collections.abc import Sequence
from datetime import date

import msgspec
from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.graph import aliases
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Job, Run, Writer
from lineage_app.ingest.actions import receive_run_log
from lineage_app.journal import actions as journal
from lineage_app.snapshots.actions import store_snapshot, touch_snapshot
from reviews.proposals.uploads import plain_name
from reviews.workbooks import previews, sources
from reviews.workbooks.uploads import NAMESPACE, RUN_PREFIX, UPLOADED, Paste, Upload
from tieout_engine.digests import sha256
from tieout_engine.errors import BadInput
from tieout_engine.names import Name
from tieout_engine.sql.fingerprint import ENTITY, PERIOD
from tieout_engine.text import quoted
from tieout_engine.workbooks.book import number_in
from tieout_engine.workbooks.shapes import SHEET_PARAMETER, Preview

# Stated of a sheet that holds no input, and that its name would have the engine take for one.
_NO_INPUT = "(none)"


def record_workbook(
    content: bytes,
    *,
    file_name: str,
    name: str,
    entity: str,
    period: date,
    sheets: Sequence[Paste],
    cells: Sequence[str] = (),
    preview: Preview | None = None,
    actor: User,
) -> Upload:
    """Stores a workbook, and records a run that read its sheets' snapshots and wrote it.

    Its outputs are its defined names, and the `cells` at these addresses. Pass its `preview` if that has been read.
    The run says nothing of its inputs but which snapshots it read, so it cannot change their schemas or tags.
    """
    actor.require(Ability.UPLOAD_WORKBOOKS)
    _check_name_is_free(own := Name(NAMESPACE, name))
    preview = preview or previews.preview_of(content)
    parameters = _sheet_parameters(preview, sheets) | {PERIOD: period.isoformat(), ENTITY: entity}
    if not (outputs := previews.outputs_with(preview, cells)):
        raise BadInput("The workbook has no named cell. Pick at least one cell as an output.", field="cells")
    for sheet, dataset, read in sheets:
        if not (sources.is_snapshot_of(dataset, read) and touch_snapshot(read)):
            raise BadInput(
                f"The sheet {quoted(sheet)} needs a stored snapshot that a pipeline's run recorded for "
                f"{quoted(dataset)}, and {quoted(read)} is not one.",
                field="sheets",
            )
    # Before the transaction, because the store may be far away and SQLite has one writer.
    store_snapshot(snapshot := f"sha256:{sha256(content)}", [content], ability=Ability.UPLOAD_WORKBOOKS, actor=actor)
    facts, now = {"name": name, "file": plain_name(file_name), "snapshot": snapshot}, timezone.now()
    texts = {each.name for each in preview.names if each.value and number_in(each.value) is None}
    fields = [{"name": each} | ({"type": "VARCHAR"} if each in texts else {}) for each in outputs]
    with transaction.atomic():
        upload = Upload(journal.record(UPLOADED, facts, actor=actor), own)
        log = {
            "run_id": upload.run_id,
            "job": own._asdict(),
            "transform_version": facts["file"],
            "input_snapshot": [each.dataset.full_name._asdict() | {"snapshot": each.snapshot} for each in sheets],
            "output_snapshot": own._asdict() | {"snapshot": snapshot, "fields": fields},
            "parameters": parameters,
            "started_at": now,
            "ended_at": now,
        }
        receive_run_log(msgspec.json.encode(log), ability=Ability.UPLOAD_WORKBOOKS, actor=actor)
    return upload


def _check_name_is_free(name: Name) -> None:
    """Raises WrongState if the job, or the dataset under any of its names, is anything but this workbook's uploads."""
    job, dataset = Job.objects.filter(key=name_key(name)).first(), aliases.find_dataset(name)
    if not (job or dataset):
        return
    runs = Run.objects.filter(job=job)
    other_writers = Writer.objects.filter(dataset__in=aliases.ids_of(dataset) if dataset else []).exclude(job=job)
    if not runs.exists() or runs.exclude(run_id__startswith=RUN_PREFIX).exists() or other_writers.exists():
        raise WrongState(f"{quoted(name.name)} is the name of another job or dataset. Choose another.", field="name")


def _sheet_parameters(preview: Preview, sheets: Sequence[Paste]) -> dict[str, str]:
    """Returns the parameters that say which input each sheet holds."""
    if not sheets:
        raise BadInput("Choose where at least one sheet was pasted from.", field="sheets")
    held: dict[str, str] = {}
    for paste in sheets:
        sheet = previews.sheet_named(preview, paste.sheet, field="sheets")
        if not sheet.header_row:
            raise BadInput(f"The sheet {quoted(sheet.name)} has no row of column headings.", field="sheets")
        if sheet.name in held:
            raise BadInput(f"The sheet {quoted(sheet.name)} is listed twice.", field="sheets")
        if paste.dataset.name.casefold() in map(str.casefold, held.values()):
            raise BadInput(f"Only one sheet can hold a dataset named {quoted(paste.dataset)}.", field="sheets")
        held[sheet.name] = paste.dataset.name
    others = (each.name for each in preview.sheets if each.name not in held)
    alike = [each for each in others if any(name.casefold().endswith(each.casefold()) for name in held.values())]
    return {SHEET_PARAMETER + sheet: name for sheet, name in (held | dict.fromkeys(alike, _NO_INPUT)).items()}
