import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal

import msgspec
from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.common.errors import BadInput, WrongState
from lineage_app.common.text import quoted
from lineage_app.graph.keys import name_key, run_key
from lineage_app.graph.models import Run
from lineage_app.ingest import queries as intake
from lineage_app.journal import actions as journal
from lineage_app.replays.scope import add_scope_roots
from lineage_app.work.actions import request_work
from reviews.filings.models import MAX_LINES, FiledLine, Filing, Line, LineProof, Progress, Report
from reviews.filings.tracing import TRACE_FILING

_SLUG = re.compile(r"[A-Za-z0-9_-]{1,100}")
# It is part of the line's address.
_CODE = re.compile(r"(?!\.+\Z)[^/\\\s]([^/\\\x00-\x1f]{0,98}[^/\\\s])?")


@transaction.atomic
def define_report(slug: str, *, title: str, lines: Sequence[Line], actor: User, replace: bool = True) -> bool:
    """Returns whether the report is new. Filings keep the definition that they were made with."""
    actor.require(Ability.PREPARE_FILINGS)
    if not _SLUG.fullmatch(slug):
        raise BadInput("Use up to 100 letters, digits, hyphens and underscores.", field="slug")
    _check_lines(lines)
    definition = msgspec.json.decode(msgspec.json.encode(lines))
    draft = Report(slug=slug, title="", definition=[])
    Report.objects.bulk_create([draft], ignore_conflicts=True)  # gives two first definitions a row to wait on
    report = Report.objects.select_for_update().get(slug=slug)
    is_new = not report.definition
    if not (is_new or replace):
        raise WrongState(f"There is already a report named {quoted(slug)}.", field="slug")
    if (report.title, report.definition) != (title, definition):
        report.title, report.definition = title, definition
        journal.save_with_history(report, actor=actor)
        journal.record("report_defined", {"slug": slug, "title": title, "lines": definition}, actor=actor)
    add_scope_roots(name_key(line.dataset) for line in lines)
    return is_new


@transaction.atomic
def create_filing(
    report: Report,
    *,
    entity: str,
    period: date,
    rounding: Decimal,
    values: Mapping[str, Decimal],
    runs: Sequence[str] = (),
    actor: User,
) -> Filing:
    """A line without a value is left blank, which is not a zero."""
    actor.require(Ability.PREPARE_FILINGS)
    lines = {line.code: line for line in report.lines}
    if rounding <= 0:
        raise BadInput('Give the unit that was filed, such as "1000" or "0.01".', field="rounding")
    if unknown := [code for code in values if code not in lines]:
        raise BadInput(f"The report has no line {', '.join(map(quoted, unknown[:5]))}.", field="values")
    if not values:
        raise BadInput("Give a value for at least one line.", field="values")
    _check_runs(runs)

    facts = {"title": report.title, "entity": entity, "period": period, "rounding": rounding, "named_runs": list(runs)}
    whole = {"report": report.slug, "lines": report.definition, "values": values, **facts}
    filing = Filing.objects.create(
        report=report,
        blank_codes=[code for code in lines if code not in values],
        entry_id=journal.record("filing_created", whole, actor=actor),
        created_by=actor,
        **facts,
    )
    filed = FiledLine.objects.bulk_create(
        FiledLine(filing=filing, code=line["code"], pinned_definition=line, filed=values[line["code"]])
        for line in report.definition
        if line["code"] in values
    )
    LineProof.objects.bulk_create(LineProof(line=line) for line in filed)
    Progress.objects.create(filing=filing)
    # With those that it replaces, whose findings close.
    request_work(TRACE_FILING, report.filings.filter(entity=entity, period=period).values_list("pk", flat=True))
    return filing


def _check_lines(lines: Sequence[Line]) -> None:
    if not 0 < len(lines) <= MAX_LINES:
        raise BadInput(f"A report has from 1 to {MAX_LINES:,} lines.", field="lines")
    for code, count in Counter(line.code for line in lines).items():
        if not _CODE.fullmatch(code):
            raise BadInput(
                f"The code {quoted(code)} is too long, only dots, or has a slash or line break.",
                field="lines",
            )
        if count > 1:
            raise BadInput(f"The code {quoted(code)} is used by {count} lines.", field="lines")


def _check_runs(run_ids: Sequence[str]) -> None:
    if intake.pending().exists():
        return  # a run may be on its way into the graph; if not, its lines will say so
    known = set(Run.objects.filter(key__in=list(map(run_key, run_ids))).values_list("run_id", flat=True))
    if unknown := [run_id for run_id in run_ids if run_id not in known]:
        raise BadInput(f"No event has named the run {quoted(unknown[0])}.", field="runs")
