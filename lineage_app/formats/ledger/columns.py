"""Finds a trial balance's header, and which of its columns hold the accounts and their closing balances."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from lineage_app.formats.filed_files.headings import ROWS_BEFORE_HEADER
from lineage_app.formats.tables.files import AmbiguousFile, some_of
from lineage_app.formats.tables.sheets import Row, Sheet, letter_of, normalised
from tieout_engine.formats.notations.days import days_in
from tieout_engine.text import quoted

_ACCOUNT = r"((gl|g l|general ledger|ledger|main|natural|nominal) ?)?(account|acct|acc|a c|konto|compte|cuenta|conto)"
_NUMBER = r"(no|nr|num|number|nummer|code|id|n|numéro|número)"
_CLOSING = r"(closing|ending|end|final|ytd|year to date|period end|cumulative|end of period)"
_OPENING = r"(opening|beginning|begin|starting|start|initial)"
_BALANCE = r"(net )?(balances?|bal|saldo|solde)"
_DEBIT, _CREDIT = r"(debits?|dr|soll|débit|debe|debet|dare)", r"(credits?|cr|haben|crédit|haber|kredit|avere)"
_ROLES = {
    "side": rf"{_DEBIT} {_CREDIT}( (indicator|ind|flag))?|d c|dc|drcr|s h|side",
    "number": rf"({_ACCOUNT}|gl|g l|nominal|ledger) ?{_NUMBER}|{_NUMBER} (de )?{_ACCOUNT}|sachkonto",
    "account": _ACCOUNT + "s?",
    "code": r"code|number|no|gl|g l",
    "name": rf"({_ACCOUNT} ?)?(name|title|desc|description|bezeichnung)|libellé|intitulé|nombre|descripción",
    "closing": rf"{_CLOSING}( {_BALANCE})?|{_BALANCE} ({_CLOSING}|c f)|(end|schluss)saldo",
    **{
        f"closing_{name}": rf"{_CLOSING}( {_BALANCE})? {side}( {_BALANCE})?|{side} ({_CLOSING}|{_BALANCE})"
        rf"|{_BALANCE} {side}"
        for name, side in (("debit", _DEBIT), ("credit", _CREDIT))
    },
    "opening": rf"{_OPENING}( {_BALANCE})?|{_BALANCE} ({_OPENING}|b f|forward)|anfangssaldo|saldovortrag",
    "balance": rf"(current |ledger |gl |account )?{_BALANCE}( (amount|{_DEBIT} {_CREDIT}))?",
    "debit": rf"((total|period) )?{_DEBIT}( amount)?",
    "credit": rf"((total|period) )?{_CREDIT}( amount)?",
    "amount": r"(net )?amount|net|value|betrag|montant|importe",
    "period": r"((report|reporting|as of|balance) )?date|(reporting )?period( end( date)?)?|as of",
    "entity": r"(legal |reporting )?entity( (id|code|name))?|company( code)?",
    "currency": r"currency( code)?|ccy",
}
# What a heading may add to an amount's name: its currency and its unit.
_TRAILING = re.compile(r"( (in|usd|eur|gbp|jpy|chf|cad|aud|inr|lcy|000s?|thousands|millions|as (of|at)|at))+\Z")
# The ways to a closing balance, best first, each as the sign of each column that it adds.
_WAYS = [
    {"closing": 1},
    {"closing_debit": 1, "closing_credit": -1},
    {"balance": 1},
    {"opening": 1, "debit": 1, "credit": -1},
    {"debit": 1, "credit": -1},
    {"amount": 1},
]


class Options(Struct, frozen=True, omit_defaults=True):
    """Holds what a person says of a table, where it does not say so itself. A column goes by its heading or letter."""

    account_column: str = ""
    balance_column: str = ""
    debit_column: str = ""
    credit_column: str = ""
    # The value in the entity column, where that is not the filing's name for the entity.
    entity_value: str = ""
    unit: str = ""
    mark: str = ""
    sheet: str = ""
    encoding: str = ""


class Layout(NamedTuple):
    # The header's position among the sheet's rows.
    at: int
    headings: list[str]
    account: int
    # The sign of each column that goes into the balance.
    signs: dict[int, int]
    others: dict[str, int]


def fit(sheet: Sheet, options: Options) -> int:
    """Returns how many columns the sheet's likeliest header names, or zero if it has no column of accounts."""
    return max((len(roles) for _, _, roles in _headers(sheet, options)), default=0)


def layout_of(sheet: Sheet, options: Options, period: date) -> Layout:
    """Returns the layout under the first header that gives balances. Raises AmbiguousFile with what has to be said."""
    headers = list(_headers(sheet, options))
    for at, headings, roles in headers:
        is_told = options.balance_column or options.debit_column or options.credit_column
        ways = _WAYS[:1] if options.balance_column else _WAYS[1:2] if is_told else _WAYS
        if way := next((way for way in ways if way.keys() <= roles.keys()), None):
            account = next(role for role in ("number", "code", "account") if role in roles)
            for role in (account, *way):
                roles[role] = [each for each in roles[role] if period in days_in(headings[each])] or roles[role]
                if len(roles[role]) > 1:
                    option = "account" if role == account else role.rpartition("_")[2] if len(way) > 1 else "balance"
                    letters = " and ".join(map(letter_of, roles[role]))
                    question = f"Columns {letters} could each be the {option}. Give the letter of the one to read."
                    raise AmbiguousFile({f"{option.replace('opening', 'balance')}_column": question})
            others = {role: columns[0] for role, columns in roles.items() if role != account and role not in way}
            others.setdefault("name", others.get("account", len(headings) + 1))
            return Layout(at, headings, roles[account][0], {roles[role][0]: sign for role, sign in way.items()}, others)
    if not headers:
        wanted = quoted(options.account_column) if options.account_column else "such as “Account”"
        raise AmbiguousFile({"account_column": f"No row has a heading {wanted}. Name the column of accounts."})
    known = some_of(filter(None, max(headers, key=lambda header: len(header[2]))[1]))
    question = f"Name the column of closing balances, or those of debits and credits. The headings are {known}."
    raise AmbiguousFile({"balance_column": question})


def _headers(sheet: Sheet, options: Options) -> Iterator[tuple[int, list[str], dict[str, list[int]]]]:
    """Yields each row that could be the header, with its columns by role. A header may take two rows."""
    rows = sheet.rows[:ROWS_BEFORE_HEADER]
    for at, row in enumerate(rows):
        readings = [(at, row.texts)]
        below = list(map(_role_of, rows[at + 1].texts)) if at + 1 < len(rows) else []
        if {"debit", "credit"} <= set(below) and sum(map(bool, row.texts)) > 1:
            readings.insert(0, (at + 1, _joined(row, rows[at + 1])))
        for last, headings in readings:
            roles = _roles_in(headings, options)
            # Some ledgers put no heading above the accounts.
            if not (headings[0] or options.account_column) and roles.keys() == {"debit", "credit"} and last == at:
                roles["account"] = [0]
            if roles.keys() & ({"number"} if options.account_column else {"number", "account", "code"}):
                yield last, headings, roles


def _joined(above: Row, below: Row) -> list[str]:
    """Returns the headings of two rows, where "Closing" stands above both its "Debit" and its "Credit"."""
    headings, group = [], ""
    for column in range(max(len(above.cells), len(below.cells))):
        upper, lower = above.text(column), below.text(column)
        is_a_side = _role_of(lower) in ("debit", "credit")
        group = upper or (group if is_a_side else "")
        is_grouped = is_a_side and _role_of(group) in ("closing", "opening", "balance")
        headings.append(f"{group} {lower}" if is_grouped else lower or upper)
    return headings


def _roles_in(headings: list[str], options: Options) -> dict[str, list[int]]:
    roles: dict[str, list[int]] = {}
    for column, heading in enumerate(headings):
        if role := _role_of(heading):
            roles.setdefault(role, []).append(column)
    named = options.account_column, options.balance_column, options.debit_column, options.credit_column
    for role, name in zip(("number", "closing", "closing_debit", "closing_credit"), named, strict=True):
        if name:
            found = [column for column, heading in enumerate(headings) if heading.casefold() == name.strip().casefold()]
            # By its letter, it is in any row that looks like a header.
            if not found and (roles or role == "number") and sum(map(bool, headings)) > 1:
                found = [column for column in range(len(headings)) if letter_of(column) == name.strip().upper()]
            roles.pop(role, None)
            roles |= {role: found} if found else {}
    return roles


def _role_of(heading: str) -> str:
    return _role_of_start(heading[:200])  # so that the cache keeps no long cell


@lru_cache(maxsize=1024)
def _role_of_start(heading: str) -> str:
    if days_in(heading):  # as in "Balance at 30/09/2026"
        heading = re.split(r"\d", heading)[0]
    words = _TRAILING.sub("", normalised(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading.replace("#", " no"))))

    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, words)), "")
