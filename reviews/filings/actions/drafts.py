"""Changes a draft in place. Each change is journalled, and has the lines that it touches proved again."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import F

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from reviews.filings.actions.filings import check_runs, pinned_facts
from reviews.filings.models import FiledLine, Filing, LineProof, Report
from reviews.filings.proof_saves import count_statuses
from reviews.filings.queries import lock_filing, require_draft
from reviews.filings.revisions import Cause, pinned_run_ids, record_revision, what_holds
from reviews.filings.tasks.line_proofs import TRACE_FILING
from reviews.filings.values import Value, checked_values
from reviews.proposals.actions.proposals import lock_decisions
from tieout_engine.errors import BadInput
from tieout_engine.report_lines import Line
from tieout_engine.text import quoted
from tieout_engine.verdicts import Status


@transaction.atomic
def set_values(
    filing: Filing,
    *,
    values: Mapping[str, Value],
    from_pipeline: Collection[str] = (),
    expected: Mapping[str, Value] | None = None,
    actor: User,
) -> None:
    """Gives lines their values, or makes them blank. Those in `from_pipeline` take the pipeline's value from now on.

    Raises WrongState if a line no longer has its value in `expected`.
    """
    filing = _locked_draft(filing, actor)
    if not (values or from_pipeline):
        raise BadInput("Give at least one line a value, or the pipeline's.", field="values")
    if both := sorted(values.keys() & from_pipeline):
        raise BadInput(f"Line {quoted(both[0])} cannot take both a value and the pipeline's.", field="from_pipeline")
    _require_as_expected(filing, expected or {})
    lines = list(filing.lines.filter(code__among={*values, *from_pipeline}))
    given = checked_values(dict.fromkeys(from_pipeline) | dict(values), (line.definition for line in lines))
    before = {line.code: line.value for line in lines}
    for line in lines:
        line.is_given = line.code in values
        if line.is_given:
            line.value = given[line.code]
        elif not line.definition.dataset:
            raise BadInput(f"Line {quoted(line.code)} comes from no dataset, so it has to be typed.", field="values")
    _save(filing, lines, before, {"cause": Cause.TYPED, "from_pipeline": sorted(from_pipeline)}, actor)


def _require_as_expected(filing: Filing, expected: Mapping[str, Value]) -> None:
    lines = list(filing.lines.filter(code__among=set(expected)))
    read = checked_values(expected, (line.definition for line in lines))
    if changed := next((line for line in lines if line.value != read[line.code]), None):
        raise WrongState(f"Line {quoted(changed.code)} has changed since you read it, so nothing was saved.")


@transaction.atomic
def refresh_draft(filing: Filing, *, runs: Sequence[str] = (), from_pipeline: bool = False, actor: User) -> None:
    """Rests a draft on the latest runs, or on those named, and on the report as it is defined now.

    A value that agreed with the pipeline moves with it. One that was given and differed stays, unless `from_pipeline`.
    """
    filing = _locked_draft(filing, actor)
    check_runs(runs)
    report = Report.objects.get(pk=filing.report_id)
    if report.currency != filing.currency:
        raise WrongState(
            f"The report is now in {report.currency}, and this draft in {filing.currency}. Start a new one."
        )
    lines = {line.code: line for line in filing.lines.all()}
    given = [] if from_pipeline else list(filing.lines.filter(is_given=True).with_proofs())
    if any(line.proof.status == Status.PENDING for line in given):
        raise WrongState("The draft is still being traced. Refresh it once its lines have their statuses.")
    before = {code: line.value for code, line in lines.items()}
    was_defined = [line.pinned_definition for line in lines.values()]
    facts = {"cause": Cause.REFRESHED, "runs_before": pinned_run_ids(filing), "held": what_holds(actor, filing)}
    kept = {line.code for line in given if not agrees_with_pipeline(line)}
    for code, line in lines.items():
        line.is_given = code in kept
    defined = dict(zip((line.code for line in report.lines), report.definition, strict=True))
    # A line that has left the report stays behind the others, blank, since questions and marks may refer to it.
    defined |= {code: _without_cell(line.definition) for code, line in lines.items() if code not in defined}
    for position, (code, pinned) in enumerate(defined.items()):
        _redefine(lines.setdefault(code, FiledLine(filing=filing, code=code, is_given=False)), pinned, position)
    Filing.objects.filter(pk=filing.pk).update(**(pinned := pinned_facts(report, runs)))
    if list(defined.values()) != was_defined:
        facts["lines"] = list(defined.values())
    _save(filing, lines.values(), before, facts | pinned, actor)
    LineProof.objects.filter(line__filing=filing).update(pinned_run_id="")


def agrees_with_pipeline(line: FiledLine) -> bool:
    """Returns whether the line's number is its computed value, with its adjustments, rounded, or both are blank."""
    proof = line.proof
    if proof.cell.is_blank:
        amounts = [proof.adjusted_by] if proof.adjustments else []
        return line.filed == line.adjusted_value(None, amounts)
    return line.filed is not None and proof.computed is not None and not proof.unexplained


def _without_cell(line: Line) -> dict[str, Any]:
    return dict(msgspec.to_builtins(Line(line.code, line.title, kind=line.kind)))


def _redefine(line: FiledLine, pinned: dict[str, Any], position: int) -> None:
    new = msgspec.convert(pinned, Line)
    if line.pk and (line.definition.kind != new.kind or (line.definition.dataset and not new.dataset)):
        line.value, line.is_given = None, False
    line.pinned_definition, line.definition, line.position = pinned, new, position
    line.is_given |= not new.dataset


def _locked_draft(filing: Filing, actor: User) -> Filing:
    actor.require(Ability.PREPARE_FILINGS)
    lock_decisions()
    require_draft(filing := lock_filing(filing.pk))
    return filing


def _save(
    filing: Filing, lines: Collection[FiledLine], before: dict[str, Value], facts: dict[str, Any], actor: User
) -> None:
    """Saves the lines, journals the values that changed, and makes the lines pending."""
    fields = ["position", "pinned_definition", "filed", "text", "is_given"]
    old, new = [line for line in lines if line.pk], [line for line in lines if not line.pk]
    FiledLine.objects.bulk_create(old, update_conflicts=True, unique_fields=["id"], update_fields=fields)
    LineProof.objects.bulk_create(LineProof(line=line) for line in FiledLine.objects.bulk_create(new))
    # As text, since a ratio's decimals say how precise it is.
    values = {line.code: line.value for line in lines if str(line.value) != str(before.get(line.code))}
    record_revision(filing, actor=actor, values=values, before={code: before.get(code) for code in values}, **facts)
    prove_again(filing, old)


def prove_again(filing: Filing, lines: Iterable[FiledLine]) -> None:
    """Makes a draft's lines pending, and has work that is under way on it start afresh. Their rows are reused."""
    Filing.objects.filter(pk=filing.pk).update(revision=F("revision") + 1)
    proofs = LineProof.objects.filter(line__among=[line.pk for line in lines])
    proofs.update(status=Status.PENDING, reason="", digest="", review_digest="")
    count_statuses(filing)
    request_work(TRACE_FILING, [filing.pk])
