"""The tables on the ledger's pages."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse

from lineage_app.core.web.listings import Column, Listing
from lineage_app.formats.ledger.trial_balances import Account
from reviews.filings.ledger.charts import Behind, Selector
from reviews.filings.ledger.effects import AccountChange, LineChange, is_changed
from reviews.filings.ledger.models import Mapping
from reviews.filings.ledger.ties import BROKEN, LineTie
from reviews.filings.models import Filing
from tieout_engine import money
from tieout_engine.text import counted, shortened

_ACCOUNT = [Column("Account", "number", "code"), Column("Name", "name")]
_BALANCE = Column("Debit or (credit)", "balance", "amount")


def ties(request: HttpRequest, rows: list[LineTie]) -> Listing:
    """Returns the ties with the breaks first."""
    has_held, has_others = any(tie.in_ledger for tie in rows), any(tie.not_in_ledger for tie in rows)
    columns = [
        Column("Line", "code", "code", link=""),
        # A form's captions start with their headings, and end with what tells them apart.
        Column(
            "Caption", "label", on_page=lambda tie: shortened(tie.label.rpartition(": ")[2], 30 if has_others else 50)
        ),
        Column("Value", lambda tie: None if tie.is_blank else tie.value, "amount"),
        Column("Adjustments held", lambda tie: tie.in_ledger or None, "amount", is_shown=has_held),
        Column("Ledger", "balance", "amount"),
        Column("Left", lambda tie: tie.difference and money.without_noise(tie.difference, tie.balance), "amount"),
        Column("Tolerance", "tolerance", "amount"),
        Column("Not in the ledger", lambda tie: tie.not_in_ledger or None, "amount", is_shown=has_others),
        Column("Source", "source_in_words", link=_accounts_address, on_page=_source),
        Column("Result", "state.label", "status"),
    ]
    empty = "No line is tied. Map accounts to lines, and give a trial balance."
    return Listing(request, "ties", "Ties", sorted(rows, key=lambda tie: tie.state not in BROKEN), columns, empty=empty)


def trial_balances(request: HttpRequest, rows: Any) -> Listing:
    columns = [
        Column("Trial balance", str, link="", sort="id"),
        Column("Entity", "entity"),
        Column("Period", "period", "day"),
        Column("Name", "name"),
        Column("From", lambda each: each.origin),
        Column("Received", "made_at", "time"),
        Column("Accounts", "accounts", "count"),
        Column("Out of balance", lambda each: each.out_of_balance, "amount"),
        Column("Approval", lambda each: each.proposal and each.proposal.get_state_display(), "status", "proposal"),
    ]
    return Listing(request, "trial-balances", "Trial balances", rows, columns, ["entity", "name"], page_size=10)


def versions(request: HttpRequest, rows: QuerySet[Mapping]) -> Listing:
    columns = [
        Column("Version", str, link="", sort="pk"),
        Column("Reason", "proposal.reason"),
        Column("Proposed by", "proposal.proposer.username"),
        Column("Approved by", "proposal.approved_by"),
        Column("Approved", "proposal.approved_at", "time"),
        Column("State", lambda each: each.proposal.get_state_display(), "status", "proposal"),
    ]
    return Listing(request, "versions", "Versions", rows, columns, ["proposal__reason"], page_size=10)


def mapped_lines(request: HttpRequest, rows: list[LineChange], *, is_compared: bool) -> Listing:
    columns = [
        Column("Line", "code", "code"),
        Column("Accounts", "accounts"),
        Column("Tolerance", "tolerance", "amount"),
    ]
    if is_compared:
        columns += [
            Column("Change", _change),
            Column("Accounts before", "accounts_before"),
            Column("Tolerance before", "tolerance_before", "amount"),
        ]
    return Listing(request, "lines", "Mapped lines", rows, columns, empty="No line is mapped yet.")


def changed_accounts(request: HttpRequest, rows: list[AccountChange], *, is_compared: bool) -> Listing:
    columns = [*_ACCOUNT, _BALANCE]
    if is_compared:
        change = Column(
            "Change",
            lambda each: money.difference(each.balance or money.ZERO, each.before or money.ZERO) or None,
            "amount",
        )
        columns += [Column("Before", "before", "amount"), change]
    return Listing(request, "accounts", "Accounts", rows, columns)


def behind(request: HttpRequest, rows: list[Behind]) -> Listing:
    columns = [*_ACCOUNT, _BALANCE, Column("In the line", "contribution", "amount")]
    return Listing(request, "accounts", "Accounts", rows, columns, empty="No account of a trial balance goes into it.")


def unmapped(request: HttpRequest, rows: list[Account]) -> Listing:
    return Listing(request, "accounts", "Accounts that reach no line", rows, [*_ACCOUNT, _BALANCE], empty="None.")


def lacking(request: HttpRequest, filing: Filing, rows: list[Selector]) -> Listing:
    line = Column("Line", "code", "code", link=lambda each: reverse("line", args=[filing.pk, each.code]))
    columns = [Column("Accounts", "accounts", "code"), line]
    return Listing(request, "lacking", "Mapped accounts that the trial balance lacks", rows, columns, empty="None.")


def _source(tie: LineTie) -> str:
    if tie.typed or tie.balance is None:
        return tie.source_in_words
    return counted(tie.accounts, "account") + (", replaced" if tie.differed_from else "")


def _accounts_address(tie: LineTie) -> str | None:
    return reverse("line-accounts", args=[tie.filing_id, tie.code]) if tie.accounts else None


def _change(line: LineChange) -> str:
    if not is_changed(line):
        return ""
    return "Added" if not line.accounts_before else "Changed" if line.accounts else "Removed"
