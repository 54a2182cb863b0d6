"""Creates a filing, or defines a report, from a previewed file."""

from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

import msgspec
from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.formats.filed_files.values import Value
from lineage_app.journal import actions as journal
from reviews.filings.actions.drafts import set_values
from reviews.filings.actions.filings import create_filing
from reviews.filings.actions.reports import Defined, define_report
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.filed_files.previews import FilingPreview, require_no_bad_lines
from reviews.filings.models import Filing
from reviews.proposals.uploads import store_files
from tieout_engine.errors import BadInput
from tieout_engine.report_lines import LineKind

if TYPE_CHECKING:  # it loads the forms and DRF, which a worker or a command does without
    from reviews.filings.filed_files.definitions import DefinitionPreview


def create_filing_from_file(
    preview: FilingPreview,
    *,
    name: str,
    runs: Sequence[str] = (),
    reason: str = "",
    skip_bad_lines: bool = False,
    actor: User,
) -> Filing:
    actor.require(Ability.PREPARE_FILINGS)
    reading = preview.reading
    require_no_bad_lines(reading.bad_lines, skip_bad_lines=skip_bad_lines)
    if not reading.values:
        raise BadInput("The file has no value for any of the report's lines.", field="file")
    # Before the transaction, because the store may be far away and SQLite has one writer.
    [upload] = store_files([(name, [preview.content])])
    facts = upload._asdict() | {
        "format": reading.format,
        "unit": reading.unit,
        **({"filer": reading.filer} if reading.filer else {}),
        "options": {option: chosen for option, chosen in msgspec.to_builtins(preview.options).items() if chosen},
        "bad_lines": [each._asdict() for each in reading.bad_lines],
        "notes": reading.notes,
    }
    with transaction.atomic():
        filing = create_filing(
            preview.report,
            entity=preview.entity,
            period=reading.period,
            rounding=reading.rounding,
            values={code: value.filed for code, value in reading.values.items()},
            runs=runs,
            reason=reason,
            actor=actor,
        )
        entry_id = journal.record("filed_file_kept", {"filing": filing.pk, **facts}, actor=actor, about=[filing])
        FiledFile.objects.create(filing=filing, entry_id=entry_id, **facts)
    return filing


def update_draft_from_file(preview: FilingPreview, *, skip_bad_lines: bool = False, actor: User) -> int:
    """Types the file's values into the period's draft, and returns how many differed. Other lines stay as they are."""
    actor.require(Ability.PREPARE_FILINGS)
    require_no_bad_lines(preview.bad_lines, skip_bad_lines=skip_bad_lines)
    if not (draft := preview.draft):
        raise WrongState("This entity has no unsigned draft for this period in the file's unit.")
    held = {line.code: line.value for line in draft.lines.all()}

    def differs(new: Value, old: Decimal | str | None) -> bool:
        # A ratio's last zeros say how precise it is.
        return new.filed != old or (new.kind == LineKind.RATIO and str(new.filed) != str(old))

    if changed := {code: each.filed for code, each in preview.reading.values.items() if differs(each, held.get(code))}:
        set_values(draft, values=changed, actor=actor)
    return len(changed)


def define_report_from_file(
    preview: "DefinitionPreview", *, reason: str = "", skip_bad_lines: bool = False, actor: User
) -> Defined:
    """Gives a report the previewed lines. It keeps its footing rules and its edits."""
    actor.require(Ability.PREPARE_FILINGS)
    require_no_bad_lines(preview.bad_lines, skip_bad_lines=skip_bad_lines)
    replace = preview.existing is not None
    return define_report(
        preview.slug,
        title=preview.title,
        lines=preview.lines,
        schedules=preview.schedules,
        currency=preview.currency,
        reason=reason,
        replace=replace,
        based_on=preview.existing,
        actor=actor,
    )
