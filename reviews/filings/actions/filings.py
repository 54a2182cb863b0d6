"""Creates, discards and replays filings."""

from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.graph.models import Run
from lineage_app.ingest import queries as intake
from lineage_app.journal import actions as journal
from lineage_app.proofs.replays.actions import review_runs
from lineage_app.proofs.replays.models import Occasion, Request
from reviews.entities.models import Entity
from reviews.filings.lapses import lapse_undecided
from reviews.filings.models import ATTESTED, Discard, Document, FiledLine, Filing, LineProof, Progress, Report
from reviews.filings.queries import (
    has_been_replaced,
    latest_unreplaced,
    prior_filing,
    require_draft,
    require_unexpired,
)
from reviews.filings.refreshes import form_of
from reviews.filings.revisions import pinned_run_ids
from reviews.filings.routine_batches import routine_batches
from reviews.filings.tasks.line_proofs import TRACE_FILING
from reviews.filings.values import Value, checked_values, values_to_copy
from reviews.proposals.actions.proposals import lock_decisions
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted
from tieout_engine.versions import ENGINE


@transaction.atomic
def create_filing(
    report: Report,
    *,
    entity: str,
    period: date,
    rounding: Decimal,
    values: Mapping[str, Value] | None = None,
    from_pipeline: bool = False,
    like: Filing | None = None,
    carry_text: bool = False,
    runs: Sequence[str] = (),
    reason: str = "",
    incident_id: int | None = None,
    actor: User,
) -> Filing:
    """Creates a filing, which amends any signed one.

    A line without a value is left blank, which is not a zero. With `from_pipeline`, or with no `values` at all, it
    takes the pipeline's value instead. With `carry_text`, a text line takes what it had in the prior period.
    A filing that is `like` another starts from all that was signed in it and from its runs, or from what was typed in
    a draft. With `incident_id`, it is started by a risk officer's decision, and they do not count as its preparer.
    """
    actor.require(Ability.DECIDE_INCIDENTS if incident_id else Ability.PREPARE_FILINGS)
    lock_decisions()  # or a filing could be signed just as it is replaced
    report = Report.objects.get(pk=report.pk)
    defined, from_pipeline = report.lines, from_pipeline or values is None
    if rounding <= 0:
        raise BadInput('Give the unit that was filed, such as "1000" or "0.01".', field="rounding")
    prior = prior_filing(actor, Filing(report=report, entity=entity, period=period)) if carry_text else None
    if carry_text and not prior:
        raise BadInput(f"{quoted(entity)} has no filing for an earlier period to take text from.", field="carry_text")
    carried = values_to_copy(prior.lines.exclude(text=""), defined) if prior else {}
    if like and (like.report_id, like.currency) != (report.pk, report.currency):
        raise BadInput(f"Filing {like.pk} is of another report, or in another currency.", field="like")
    if like:
        carried |= values_to_copy(like.lines.all() if like.is_frozen else like.lines.filter(is_given=True), defined)
        from_pipeline = True
        runs = runs or (
            pinned_run_ids(like) if like.is_frozen and (like.entity, like.period) == (entity, period) else ()
        )
    given = checked_values(carried | dict(values or {}), defined)
    filed = {code: value for code, value in given.items() if value is not None}
    if not (filed or from_pipeline):
        raise BadInput("Give a value for at least one line.", field="values")
    check_runs(runs)

    earlier = report.filings.filter(entity=entity, period=period)
    amends = earlier.exclude(freeze=None).order_by("pk").last()
    facts = pinned_facts(report, runs) | {"entity": entity, "period": period, "rounding": rounding, "reason": reason}
    facts |= {"currency": report.currency, "amends_id": amends and amends.pk, "created_at": facts["pinned_at"]}
    whole = {"report": report.slug, "lines": report.definition, "values": filed, **facts}
    whole |= {"text_from": prior.pk} if prior else {}
    whole |= {"incident": incident_id} if incident_id else {}
    entry_id = journal.record("filing_created", whole, actor=actor)
    Entity.objects.get_or_create(code=entity)
    filing = Filing.objects.create(report=report, entry_id=entry_id, created_by=actor, **facts)
    journal.add_subjects(filing.entry_id, [filing, *([amends] if amends else [])])
    lines = []
    for position, (line, pinned) in enumerate(zip(defined, report.definition, strict=True)):
        is_given = line.code in given or not (from_pipeline and line.dataset)
        place = {"code": line.code, "position": position, "pinned_definition": pinned}
        lines.append(FiledLine(filing=filing, **place, is_given=is_given))
        lines[-1].value = given.get(line.code)
    LineProof.objects.bulk_create(LineProof(line=line) for line in FiledLine.objects.bulk_create(lines))
    Progress.objects.create(filing=filing, engine=ENGINE, pending=len(lines))
    lapse_undecided(earlier.filter(is_frozen=False))
    # With those that it replaces, whose findings close.
    request_work(TRACE_FILING, earlier.values_list("pk", flat=True))
    return filing


def pinned_facts(report: Report, runs: Sequence[str]) -> dict[str, Any]:
    """Returns the fields that a filing takes when it is created or refreshed."""
    pinned = {"title": report.title, "footing": report.footing, "form_document_id": Document.stored(form_of(report)).pk}
    return pinned | {"named_runs": list(runs), "pinned_at": timezone.now()}


class WouldReplace(WrongState):
    def __init__(self, filing: Filing) -> None:
        super().__init__("Nothing was saved, since this entity has another filing in progress for this period.")
        self.filing = filing


@transaction.atomic
def create_unless_replacing(report: Report, *, may_replace: int | None, actor: User, **filing: Any) -> Filing:
    """Creates a filing. Raises WouldReplace if it would replace one in progress, other than the one named."""
    lock_decisions()
    latest = latest_unreplaced(report, filing["entity"], filing["period"])
    if latest and latest.pk != may_replace and latest.progress.signed_as != ATTESTED:
        raise WouldReplace(latest)
    return create_filing(report, **filing, actor=actor)


@transaction.atomic
def discard_draft(filing: Filing, *, reason: str, actor: User) -> Discard:
    """Discards a draft with the wrong entity or period, which no later filing would replace."""
    actor.require(Ability.PREPARE_FILINGS)
    lock_decisions()
    require_draft(filing := Filing.objects.get(pk=filing.pk))
    if filing.amends and has_been_replaced(filing.amends):
        raise WrongState(
            "This draft has taken a signed filing's place, so no filing would be in force. Replace it instead."
        )
    entry_id = journal.record("filing_discarded", {"filing": filing.pk, "reason": reason}, actor=actor, about=[filing])
    lapse_undecided(Filing.objects.filter(pk=filing.pk))
    request_work(TRACE_FILING, [filing.pk])  # its findings close
    return Discard.objects.create(filing=filing, reason=reason, entry_id=entry_id, made_by=actor)


@transaction.atomic
def replay_filing(filing: Filing, *, actor: User) -> None:
    """Replays every run behind the filing, and proves its lines again, in the background."""
    actor.require(Ability.REPLAY)
    require_unexpired(filing.pk)
    entry_id = journal.record("replay_requested", {"filing": filing.pk}, actor=actor)
    Request.objects.create(filing_id=filing.pk, entry_id=entry_id, made_by=actor)
    request_work(TRACE_FILING, [filing.pk])  # the lines go first, since proving them replays most of the runs
    run_ids = filing.run_ids()
    review_runs(run_ids - routine_batches(run_ids), afresh_for=Occasion.REQUEST)


def check_runs(run_ids: Sequence[str]) -> None:
    if intake.pending().exists():
        return  # a run may be on its way into the graph; if not, its lines will say so
    known = {name for names in Run.objects.named(run_ids).values_list("run_id", "sent_ids__sent_as") for name in names}
    if unknown := [run_id for run_id in run_ids if run_id not in known]:
        raise BadInput(f"No event has named the run {quoted(unknown[0])}.", field="runs")
