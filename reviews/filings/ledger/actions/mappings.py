"""Proposes a report's mapping from accounts to lines, and ties its drafts again once that is approved."""

from collections import abc
from decimal import Decimal
from typing import Any

from django.db import transaction
from django.urls import reverse

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.formats.ledger.columns import Options
from lineage_app.formats.ledger.mappings import MappedLine, Sign, read_mapping
from lineage_app.formats.ledger.tables import MAX_LEDGER_ROWS, BadRows
from lineage_app.formats.ledger.trial_balances import MAX_ACCOUNT_LENGTH
from lineage_app.formats.tables.files import BadLine
from reviews.filings.ledger import effects, queries
from reviews.filings.ledger.charts import bounds_of
from reviews.filings.ledger.documents import AccountMap
from reviews.filings.ledger.models import Mapping
from reviews.filings.ledger.tasks import drafts_of, tie_again
from reviews.filings.models import Document, Report
from reviews.filings.queries import is_replaced
from reviews.proposals.actions.proposals import propose, require_reason
from reviews.proposals.kinds import RULES, Rules
from reviews.proposals.models import Proposal, ProposalKind
from reviews.proposals.uploads import Upload, store_files
from tieout_engine import money
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.names import Name
from tieout_engine.report_lines import LineKind
from tieout_engine.text import quoted

MAX_FILINGS_MEASURED = 3


def propose_mapping(
    report: Report,
    *,
    rows: abc.Mapping[int, MappedLine],
    dataset: Name | None = None,
    options: Options,
    reason: str,
    uploads: abc.Sequence[Upload] = (),
    actor: User,
) -> Proposal:
    """Proposes these rows, given by their numbers, as the whole mapping. Raises BadRows if any is at fault."""
    actor.require(Ability.PREPARE_FILINGS)
    require_reason(reason)
    rules = AccountMap(_merged(report, rows), dataset, options if dataset else Options())
    current = queries.mapping_in_force(report.pk)
    if not (changes := effects.changes_in_words(queries.rules_of(current), rules, report.currency)):
        raise WrongState("That is the mapping in force already." if current else "Map at least one line.")
    latest = report.filings.filter(~is_replaced(), progress__expired_at=None).order_by("-period", "-pk")[:1]
    effect = effects.effect_on(drafts_of(report.pk)[:MAX_FILINGS_MEASURED] or list(latest), rules)
    with transaction.atomic():
        document = Document.stored(rules)
        proposal = propose(
            ProposalKind.LEDGER_MAPPING,
            report.pk,
            title=f"The mapping of ledger accounts to {report}",
            reason=reason,
            about=reverse("ledger-mapping", args=[report.slug]),
            details=changes + effect.details,
            content={"noun": "report’s ledger", "report": report.pk, "document": document.pk},
            effect=effect.amount,
            currency=report.currency,
            uploads=uploads,
            actor=actor,
        )
        if queries.mapping_in_force(report.pk) != current:
            raise WrongState("The mapping has just been changed. Look at it, and try again.")
        Mapping.objects.create(proposal=proposal, report=report, document=document)
    return proposal


def propose_from_file(
    report: Report, *, name: str = "", content: bytes, namespace: str, dataset: str, **others: Any
) -> Proposal:
    """Proposes the mapping in a CSV or XLSX file, which is attached if it has a name. See `propose_mapping`."""
    if bool(namespace) != bool(dataset):
        raise BadInput("Give the dataset with its namespace.", field="namespace" if dataset else "dataset")
    rows = read_mapping(content, currency=report.currency)
    uploads = store_files([(name, [content])] if name else [])
    named = Name(namespace, dataset) if dataset else None
    return propose_mapping(report, rows=rows, dataset=named, uploads=uploads, **others)


def _merged(report: Report, rows: abc.Mapping[int, MappedLine]) -> list[MappedLine]:
    """Returns the rows checked, each with its line's tolerance, and joined where a line's sign stays the same."""
    if sum(len(row.accounts) for row in rows.values()) > MAX_LEDGER_ROWS:
        raise TooLarge(f"A mapping can name {MAX_LEDGER_ROWS:,} accounts, ranges and prefixes at most.")
    kinds, bad = {line.code: line.kind for line in report.lines}, []
    tolerances: dict[str, Decimal] = {}
    runs: dict[str, list[tuple[Sign, list[str]]]] = {}
    for number, row in rows.items():
        try:
            _check(row, kinds.get(row.code))
            if row.tolerance is not None and tolerances.setdefault(row.code, row.tolerance) != row.tolerance:
                raise BadInput(f"An earlier row gives line {quoted(row.code)} another tolerance.")
        except BadInput as problem:
            bad.append(BadLine(number, problem.message))
        if not (own := runs.setdefault(row.code, [])) or own[-1][0] != row.sign:
            own.append((row.sign, []))
        own[-1][1].extend(row.accounts)
    if bad:
        raise BadRows(bad)
    return [
        MappedLine(code, list(dict.fromkeys(accounts)), sign, tolerances.get(code, money.ZERO))
        for code in kinds
        for sign, accounts in runs.get(code, ())
    ]


def _check(row: MappedLine, kind: LineKind | None) -> None:
    if kind != LineKind.AMOUNT:
        raise BadInput(
            f"Line {quoted(row.code)} is not an amount." if kind else f"The report has no line {quoted(row.code)}."
        )
    if not row.accounts:
        raise BadInput("It names no accounts.")
    if row.tolerance and row.tolerance < 0:
        raise BadInput("A tolerance is zero or more.")
    for selector in row.accounts:
        if len(selector) > 2 * MAX_ACCOUNT_LENGTH:
            raise BadInput(f"{quoted(selector)} is too long for an account or a range.")
        bounds_of(selector)


def _put_in_force(proposal: Proposal, actor: User) -> None:
    tie_again(drafts_of(proposal.ledger_mapping.report_id))


RULES[ProposalKind.LEDGER_MAPPING] = Rules(_put_in_force)
