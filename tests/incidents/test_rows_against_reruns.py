"""Random faults, measured in a filing with many shapes of line, against the pipeline run again on corrected data."""

import random
from decimal import Decimal

import pytest

from reviews.filings.models import Filing
from reviews.incidents import reach
from reviews.incidents.faults import BadRows
from reviews.incidents.reach import rows
from tests.support import tables
from tests.support.closing import Close
from tieout_engine.names import Name

COLUMNS = {
    "entries": "id INTEGER, account VARCHAR, kind VARCHAR, amount DECIMAL(18,2), fee DECIMAL(18,2)",
    "accounts": "account VARCHAR, rate DECIMAL(9,4), amount DECIMAL(18,2)",
}
ACCOUNTS = [("a", "1.2500", "10.00"), ("b", "0.3333", "20.00"), ("c", "2.0000", "-5.00")]
PLAIN = {
    "total": "sum(amount)",
    "net": "sum(CASE kind WHEN 'credit' THEN amount WHEN 'debit' THEN -amount ELSE 0 END)",
    "filtered": "coalesce(sum(amount) FILTER (kind = 'credit'), 0)",
    "difference": "sum(amount) FILTER (account = 'a') - sum(amount) FILTER (account = 'c')",
    "with_fees": "sum(amount + fee)",
    "with_constant": "sum(amount + 5)",
    "fees": "sum(fee)",
    "halved": "sum(amount * 0.5)",
    "cast_wide": "CAST(sum(amount) AS DECIMAL(20, 4))",
    "rounded": "sum(round(amount, 0))",
    "capped": "sum(least(amount, 250))",
    "positive": "sum(CASE WHEN amount > 0 THEN amount END)",
    "floored": "greatest(sum(amount), 0)",
    "largest": "max(amount)",
    "different": "sum(DISTINCT amount)",
    "count": "count(*)",
    "count_credits": "count(*) FILTER (kind = 'credit')",
    "count_fees": "count(fee)",
    "count_accounts": "count(DISTINCT account)",
    "ratio": "round(avg(amount), 2)",
}
JOINED = {
    "converted": "sum(s.amount * rate)",
    "converted_rounded": "sum(round(s.amount * rate, 2))",
    "both_sides": "sum(s.amount) + sum(a.amount)",
    "count_joined": "count(*)",
}
BY_ACCOUNT = {"of_groups": "sum(value)", "in_credit": "sum(value) FILTER (value > 0)", "count_groups": "count(*)"}
OTHERS = {
    "stacked": "SELECT sum(amount) FROM (SELECT amount FROM staged UNION ALL SELECT amount FROM accounts)",
    "twice": "SELECT sum(amount) FROM (SELECT amount FROM staged UNION ALL SELECT 2 * amount FROM staged)",
    "outer_join": "SELECT sum(coalesce(s.amount, a.amount)) FROM accounts a LEFT JOIN staged s USING (account)",
    "unused": "SELECT sum(amount) FROM accounts WHERE account NOT IN (SELECT account FROM staged WHERE amount > 400)",
    "latest": "SELECT sum(amount) FROM (FROM staged QUALIFY row_number() OVER (PARTITION BY account ORDER BY id) = 1)",
    "self_joined": "SELECT sum(x.amount) FROM staged x JOIN staged y USING (account)",
}


def _select(columns, rest):
    return f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in columns.items())} FROM {rest}"


JOBS = {
    "staged": ("SELECT * FROM entries WHERE kind <> 'void'", ["entries"]),
    "balances": ("SELECT account, sum(amount) AS value FROM staged GROUP BY account", ["staged"]),
    "plain": (_select(PLAIN, "staged"), ["staged"]),
    "joined": (_select(JOINED, "staged s JOIN accounts a USING (account)"), ["staged", "accounts"]),
    "grouped": (_select(BY_ACCOUNT, "balances"), ["balances"]),
    "others": (f"SELECT {', '.join(f'({sql}) AS {name}' for name, sql in OTHERS.items())}", ["staged", "accounts"]),
}
# Each line's dataset, column and account.
CELLS = {
    **{f"balance_{account}": ("balances", "value", account) for account in "abcd"},
    **{
        name: (job, name, None)
        for job, names in {"plain": PLAIN, "joined": JOINED, "grouped": BY_ACCOUNT, "others": OTHERS}.items()
        for name in names
    },
}


def _lines():
    for code, (job, column, account) in CELLS.items():
        cell = {"dataset": {"namespace": "warehouse", "name": job}, "column": column}
        kind = "count" if code.startswith("count") else "amount"
        yield {"code": code, "title": code, "kind": kind, **cell, "where": account and {"account": account}}


def _amount(chance):
    return f"{chance.randint(-30000, 60000) / 100:.2f}" if chance.random() < 0.9 else chance.choice(["0.00", None])


def _entry(chance, number):
    account, kind = chance.choice("aaabb"), chance.choice(["credit", "credit", "debit", "void"])
    return number, account, kind, _amount(chance), _amount(chance)


def _pipeline(data, source, run):
    made = {name: source(name, COLUMNS[name], listed) for name, listed in data.items()}
    for name, (sql, inputs) in JOBS.items():
        made[name] = run(name, sql, *(made[each] for each in inputs))
    return made


def _values(bank, data):
    made = _pipeline(data, lambda *given: tables.from_rows(bank.folder, *given), bank.compute)
    with tables.connect(*made.values()) as database:
        queries = {
            code: f"SELECT sum({column}) FROM {job} WHERE {f'account = {account!r}' if account else 'TRUE'}"
            for code, (job, column, account) in CELLS.items()
        }
        return {code: Decimal(str(database.execute(sql).fetchone()[0] or 0)) for code, sql in queries.items()}


def _fault(chance, bank, data, wrong, way):
    """Returns a fault, and the data as it should have been."""
    name = "accounts" if way.startswith("account") else "entries"
    dataset, listed = Name("warehouse", name), data[name]
    bad = chance.sample(listed, 1 if name == "accounts" else chance.randint(1, 4))
    keys, names = [[str(row[0])] for row in bad], [each.split()[0] for each in COLUMNS[name].split(", ")]
    if way.endswith("dropped"):
        return BadRows(dataset, keys), data | {name: [row for row in listed if row not in bad]}
    if way == "snapshot":
        right = [(*row[:3], _amount(chance), row[4]) if row in bad else row for row in listed if row is not bad[0]]
        right += [_entry(chance, 100)] * chance.randint(0, 1)
        corrected = bank.source(name, COLUMNS[name], right)
        return BadRows(dataset, wrong=wrong[name].snapshot, corrected=corrected.snapshot), data | {name: right}
    column = way.removeprefix("account_")
    value = {"kind": "credit", "rate": "0.7500", "entry_account": "d"}.get(column) or _amount(chance)
    column = column.removeprefix("entry_")
    number = names.index(column)
    right = [(*row[:number], value, *row[number + 1 :]) if row in bad else row for row in listed]
    snapshot = chance.choice(["", wrong[name].snapshot])
    return BadRows(dataset, keys, values={column: value}, wrong=snapshot), data | {name: right}


WAYS = [
    *("amount", "dropped", "amount", "dropped", "fee", "kind", "entry_account", "snapshot"),
    *("account_dropped", "account_rate", "account_amount"),
]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_each_line_moves_as_it_does_when_the_pipeline_runs_on_corrected_data(bank, monkeypatch, seed):
    chance = random.Random(seed)
    data = {
        "entries": [*(_entry(chance, n) for n in range(12)), (12, "c", "debit", "7.00", "1.00")],
        "accounts": ACCOUNTS,
    }
    wrong, close = _pipeline(data, bank.source, bank.sql), Close(bank)
    close.define(list(_lines()))
    close.start(rounding="0.01")
    filing, filed = Filing.objects.get(), _values(bank, data)
    # A sum of distinct amounts is not proven where two rows have the same.
    unproven = set(filing.lines.filter(code="different").exclude(proof__status="proven").values_list("code", flat=True))
    rerun, from_contributions, measure_filing = set(), set(), rows.measure_filing

    def noting(*arguments, codes, **options):
        rerun.update(codes)
        return measure_filing(*arguments, codes=codes, **options)

    monkeypatch.setattr(rows, "measure_filing", noting)
    for way in WAYS:
        fault, corrected = _fault(chance, bank, data, wrong, way)
        reach.check(fault)
        rerun.clear()
        impact, right = reach.measure(fault, filing), _values(bank, corrected)
        unmeasured = {line.code for line in impact.unmeasured}
        assert unmeasured <= unproven, fault
        moved = {line.code: (line.before, line.after) for line in impact.moved}
        wanted = {code: (filed[code], right[code]) for code in CELLS if filed[code] != right[code]}
        assert moved == {code: each for code, each in wanted.items() if code not in unmeasured}, fault
        from_contributions |= moved.keys() - rerun
    assert from_contributions >= {"total", "net", "halved", "converted", "count", "of_groups", "stacked"}
