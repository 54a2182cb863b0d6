import io
from datetime import date
from decimal import Decimal

import pytest
import xlsxwriter

from lineage_app.formats.ledger.columns import Options
from lineage_app.formats.ledger.trial_balances import read_file
from tieout_engine.errors import BadInput

BALANCES = {"0100": Decimal(1234), "2000": Decimal(-1234)}


def read(content, currency="USD", **options):
    content = content.encode() if isinstance(content, str) else content
    reading = read_file(content, Options(**options), entity="bank", period=date(2026, 9, 30), currency=currency)
    return {account.number: account.balance for account in reading.accounts}


@pytest.mark.parametrize(
    "content",
    [
        'Bank\n9/30/2026\n\nAccount,Balance\nAssets\n0100,"1,234"\nTotal assets,"1,234"\n2000,"(1,234)"\n,0\n',
        'Acct #,Account,Debit,Credit\n0100,Cash,"$1,234.00",\n2000,Deposits,-,"1,234.00"\n,TOTAL,1234,1234\n',
        "GLAccount\tEndingBalance\n0100\t1,234.00 DR\n2000\t1,234.00CR\n",
        "Konto;Bezeichnung;Saldo\n0100;Kasse;1.234,00 S\n2000;Einlagen;1.234,00 H\nSumme;;0,00\n",
        "Account,Amount,Dr/Cr\n0100,1234,Dr\n2000,1234,Cr\n",
        "Account,Opening balance,Debit,Credit\n0100,1000,300,66\n2000,-1000,0,234\n",
        "Account,Opening,,Closing,\n,Debit,Credit,Debit,Credit\n0100,1,,1234,\n2000,,1,,1234\n",
        ",Debit,Credit\n0100 · Cash,1234,\n2000 · Deposits,,1234\nTOTAL,1234,1234\n",
        "Account,Name,Balance\n0100,Total return swaps,1234\n1999,Total assets,1234\n2000,Deposits,1234-\n",
        "Account,Branch,Balance\n0100,North,1000\n0100,South,234\nAccount,Branch,Balance\n2000,North,-1234\n",
        "Entity,Period,Account,Balance\nbank,2026-09-30,0100,1234\nbank,2026-06-30,0100,5\nother,2026-09-30,0100,5\n"
        "bank,2026-09-30,2000,-1234\n",
        "Account,Balance 30/06/2026,Balance 30/09/2026\n0100,1,1234\n2000,1,-1234\n",
        "In thousands\nAccount,Balance\n0100,1.2340\n2000,-1.2340\n",
    ],
)
def test_a_trial_balance_is_read_as_ledgers_export_it(content):
    assert read(content) == BALANCES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Account,Balance\n0100,1\n2000,n/a\n", "Row 3: “n/a” is not an amount"),
        ("Account,Balance\n0100,1\n,7\n", "Row 3: It has an amount and no account"),
        ("Account,Balance\n0100,1,234.00\n2000,5\n", "Row 2: It has 3 fields"),
        ("Account,Balance\n0100,1\n0100,1\n", "Row 3: It repeats row 2"),
        ("Account,Balance\n0100,€5\n", "not an amount in USD"),
        ("Account,Balance\n0100,-5 CR\n", "both a sign and a side"),
        ("As of June 30, 2026\nAccount,Balance\n0100,1\n", "it is for 2026-06-30"),
        ("Amounts in EUR\nAccount,Balance\n0100,1\n", "the report is in USD"),
        ("Account;Balance\n0100;1.234\n", "decimal mark"),
        ("Account,Balance,Balance\n0100,1,2\n", "Columns B and C"),
        ("Account,Actual\n0100,1\n", "Name the column of closing balances"),
        ("Account,Balance\n", "no accounts"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


def test_options_settle_what_the_table_leaves_open():
    content = "Ref;Plan;Actual\n0100;1;1.234 €\n2000;2;-1.234 €\n"
    assert read(content, "EUR", account_column="ref", balance_column="C", mark="comma") == BALANCES


def test_a_workbook_keeps_leading_zeros_and_can_be_longer_than_other_tables():
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        book.add_worksheet("Cover").write(0, 0, "Close")
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Account", "Balance"])
        sheet.write(1, 0, 100, book.add_format({"num_format": "0000"}))
        sheet.write(1, 1, 1234)
        sheet.write_row(100_000, 0, [2000, -1234])
    assert read(content.getvalue()) == BALANCES
