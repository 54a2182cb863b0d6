"""Defines reports. Once one has a signed filing, a change that would weaken it needs a second person."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from django.db import transaction
from msgspec import structs

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.graph.keys import subject_key
from lineage_app.graph.scope.actions import set_roots
from lineage_app.journal import actions as journal
from reviews.filings import footing_rules
from reviews.filings.definitions import MAX_LINES, Edit, Rule, Threshold, schedules_of
from reviews.filings.edits.definitions import check_edits, check_syntax
from reviews.filings.edits.totals import equations_stated_by
from reviews.filings.ledger.queries import tied_codes
from reviews.filings.line_cells import check_cell, is_code
from reviews.filings.line_changes import weakened_lines
from reviews.filings.masked_lines import with_stored_names
from reviews.filings.models import Report
from reviews.filings.thresholds import loosened, with_thresholds
from reviews.proposals.actions.proposals import lock_decisions, propose
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Proposal, ProposalKind
from tieout_engine.digests import digest_of
from tieout_engine.errors import BadInput
from tieout_engine.report_lines import Line, LineKind
from tieout_engine.text import counted, quoted, shortened

_SLUG = re.compile(r"[A-Za-z0-9_-]{1,100}")


class Defined(NamedTuple):
    is_new: bool = False
    # Where the report stays as it was until this is approved.
    proposal: Proposal | None = None


def define_report(
    slug: str,
    *,
    title: str,
    lines: Sequence[Line],
    rules: Sequence[Rule] | None = None,
    edits: Sequence[Edit] | None = None,
    schedules: Mapping[str, str] | None = None,
    thresholds: Sequence[Threshold] | None = None,
    currency: str | None = None,
    reason: str = "",
    replace: bool = True,
    based_on: Report | None = None,
    actor: User,
) -> Defined:
    """Creates or changes a report, or proposes the change. It keeps whatever is left as None.

    `schedules` has their titles by code, in the form's order. Where the arguments were worked out from the report as it
    was read earlier, give that as `based_on`, so that they cannot undo a change made since.
    """
    actor.require(Ability.PREPARE_FILINGS)
    if not _SLUG.fullmatch(slug):
        raise BadInput("Use up to 100 letters, digits, hyphens and underscores.", field="slug")
    _check_lines(lines)
    stored = Report.objects.filter(slug=slug)
    check_syntax((stored.only("form_json").first() or Report()).form.edits if edits is None else edits)
    with transaction.atomic():
        lock_decisions()
        report = stored.first() or Report(slug=slug, definition=[])
        if report.pk and not replace:
            raise WrongState(f"There is already a report named {quoted(slug)}.", field="slug")
        if based_on and _definition_of(based_on) != _definition_of(report):
            raise WrongState("The report has just been changed by someone else, so nothing was saved. Send it again.")
        lines, codes = with_stored_names(lines, report.lines), {line.code for line in lines}
        footing_rules.check_rules(rules := report.rules if rules is None else rules, codes)
        titles = report.form.titles if schedules is None else schedules
        form = with_thresholds(structs.replace(report.form, schedules=schedules_of(lines, titles)), thresholds)
        check_edits(report, edits := list(form.edits if edits is None else edits), codes)
        form = structs.replace(form, edits=edits, equations=equations_stated_by(edits, lines))
        parts: dict[str, object] = {"title": title, "currency": currency or report.currency}
        wanted = msgspec.json.decode(msgspec.json.encode(parts | {"footing": rules, "form_json": form}))
        return _apply_or_propose(report, wanted | {"definition": _as_stored(lines, report.definition)}, reason, actor)


def _as_stored(lines: Sequence[Line], before: list[Any]) -> list[Any]:
    """Returns the lines as JSON would give them back. They share their text, and an unchanged one is not copied."""
    known, stored = {each["code"]: each for each in before}, []
    for line in lines:
        new = msgspec.to_builtins(line) | {"dataset": line.dataset and list(line.dataset)}
        stored.append(known[line.code] if known.get(line.code) == new else new)
    return stored


def _apply_or_propose(report: Report, wanted: dict[str, Any], reason: str, actor: User) -> Defined:
    new, is_new, is_signed = Report(slug=report.slug, **wanted), report.pk is None, report.has_signed_filing
    losses = [*(_weakening_changes(report, new) if is_signed else ()), *(() if is_new else _escapes(report, new))]
    if not losses:
        _apply(report, wanted, actor)
        return Defined(is_new)
    if not reason.strip():
        why = "The report has a signed filing" if is_signed else "It takes lines away from a check"
        needs = f"{why}, so this needs a second person. Give a reason, and it is proposed."
        raise WrongState(f"{needs} {' '.join(losses[:3])}", field="reason")
    proposal = propose(
        ProposalKind.REDEFINITION,
        report.slug,
        title=f"{counted(len(losses), 'change')} to {report}",
        reason=reason,
        about=report.get_absolute_url(),
        details=losses,
        content={"slug": report.slug, "replaces": digest_of(_definition_of(report)), "wanted": wanted},
        actor=actor,
    )
    return Defined(proposal=proposal)


def _definition_of(report: Report) -> dict[str, Any]:
    defined = {"title": report.title, "definition": report.definition, "footing": report.footing}
    return defined | {"currency": report.currency, "form_json": report.form_json} if report.form_json else defined


def _apply(report: Report, wanted: dict[str, Any], actor: User) -> None:
    if wanted == _definition_of(report):
        return
    for field, value in wanted.items():
        setattr(report, field, value)
    journal.save_with_history(report, actor=actor)
    journal.record("report_defined", {"slug": report.slug, **wanted}, actor=actor, about=[report])
    first = {line.dataset: line for line in reversed(report.lines) if line.dataset}
    roots = [(subject_key(name), f"line {line.number or line.code} of {report}") for name, line in first.items()]
    set_roots(report.get_absolute_url(), roots)


def is_under_review(report: Report) -> bool:
    """Returns whether a change to the report can need a second person, and so a reason."""
    return report.has_signed_filing or report.assignments.in_force().exists() or bool(tied_codes(report))


def _escapes(report: Report, wanted: Report) -> Iterator[str]:
    """Yields each loss of lines by the tie to the ledger, or by a schedule that has its own reviewer."""
    if (tied := tied_codes(report)) and (untied := sorted((tied & _amounts_in(report)) - _amounts_in(wanted))):
        named = f"line{'s' * (len(untied) > 1)} {shortened(', '.join(untied), 300)}"
        yield f"The ledger is no longer tied to {named}."
    reviewed = set(report.assignments.in_force().values_list("schedule", flat=True))
    kept = {each.code: set(each.lines) for each in wanted.form.schedules}
    for schedule in (each for each in report.form.schedules if each.code in reviewed):
        if left := [code for code in schedule.lines if code not in kept.get(schedule.code, ())]:
            named = shortened(", ".join(left), 300)
            yield f"Schedule {schedule.code}, which has its own reviewer, loses {counted(len(left), 'line')}: {named}."


def _amounts_in(report: Report) -> set[str]:
    return {line.code for line in report.lines if line.kind == LineKind.AMOUNT}


def _weakening_changes(report: Report, wanted: Report) -> Iterator[str]:
    by_code, rules = {line.code: line for line in wanted.lines}, wanted.rules
    edits = {edit.id: (edit.kind, edit.formula) for edit in wanted.form.edits}
    yield from weakened_lines(report.lines, by_code)
    kept = set(map(str, rules))
    yield from (f"The rule {rule} is removed." for rule in report.rules if str(rule) not in kept)
    yield from loosened(report.form, wanted.form, by_code.values())
    for edit in report.form.edits:
        if (now := edits.get(edit.id)) != (edit.kind, edit.formula):
            fate = f"becomes the {now[0]} edit {now[1]}" if now else "is removed"
            yield f"The {edit.kind} edit {edit.id}, {edit.formula}, {fate}."
    if wanted.currency != report.currency:
        yield f"Its currency changes from {report.currency} to {wanted.currency}."


def _check_lines(lines: Sequence[Line]) -> None:
    if not 0 < len(lines) <= MAX_LINES:
        raise BadInput(f"A report has from 1 to {MAX_LINES:,} lines.", field="lines")
    for code, count in Counter(line.code for line in lines).items():
        if not is_code(code):
            problem = "is too long, only dots, or has a slash or line break"
            raise BadInput(f"The code {quoted(code)} {problem}.", field="lines")
        if count > 1:
            raise BadInput(f"The code {quoted(code)} is used by {count} lines.", field="lines")
    for line in lines:
        try:
            check_cell(line)
        except BadInput as problem:
            raise BadInput(problem.message, field="lines") from problem


def _check_unchanged(proposal: Proposal) -> None:
    if digest_of(_definition_of(Report.objects.get(slug=proposal.content["slug"]))) != proposal.content["replaces"]:
        raise WrongState(
            "The report has been edited since this was proposed. Reject it, so that it is proposed afresh."
        )


def _redefine(proposal: Proposal, actor: User) -> None:
    _apply(Report.objects.get(slug=proposal.content["slug"]), proposal.content["wanted"], actor)


RULES[ProposalKind.REDEFINITION] = Rules(_redefine, check=_check_unchanged)
