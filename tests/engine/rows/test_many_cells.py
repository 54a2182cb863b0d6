"""Cells that are proved together share their work, and each still gets just what it would get alone."""

import random

import msgspec
import pytest

from lineage_app.proofs.rows.engine import workspace
from tests.support.proofs import outcome, rows_in
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell

# Each gives `code` and `value`, and each has lines of another kind.
SCHEDULES = {
    "plain": "SELECT 'P' || account AS code, sum(amount) AS value FROM entries GROUP BY ALL",
    "rounded": "SELECT 'R' || account AS code, sum(round(amount * 1.0837, 2)) AS value FROM entries GROUP BY ALL",
    "ratios": "SELECT 'Q' || account AS code, sum(amount) FILTER (id % 2 = 0) / sum(amount) AS value "
    "FROM entries GROUP BY ALL",
    "fixed": "SELECT 'C' || account AS code, sum(amount) + if(account = 0, 250, 0) AS value "
    "FROM entries GROUP BY account",
    "zero": "SELECT 'Z0' AS code, 0 AS value",
    "charged": "SELECT 'F' || account AS code, sum(amount) AS value FROM fees GROUP BY ALL",
    "counts": "SELECT 'N' || account AS code, count(*) AS value FROM entries GROUP BY ALL",
    "largest": "SELECT 'M' || account AS code, max(amount) AS value FROM entries GROUP BY ALL",
}
ONE_COLUMN_IS_RANDOM = "SELECT account, amount AS value, random() AS chance FROM entries"


def as_found(proof):
    """The proof, with the rows themselves in place of their names."""
    found = msgspec.to_builtins(proof, builtin_types=[type(proof.constants)])
    for holder in (found, *found.get("sides", ())):
        for name in holder.keys() & {"answer", "partial_answer"}:
            holder[name] = list(rows_in(holder[name]).items())
    return found


def sources(chain, seed):
    rng, columns = random.Random(seed), "id INT, account INT, amount DECIMAL(18, {})"
    entries = [(n, n // 3, rng.choice([100, rng.randint(1, 10**6) / 100])) for n in range(90)]
    fees = [(n, n % 3, rng.randint(1, 10**6) / 100) for n in range(9)]
    return chain.source("entries", columns.format(2), entries), chain.source("fees", columns.format(4), fees)


def compared(chain, cells, alone):
    tested = {}
    with workspace() as space:
        together = prove(chain.trace, cells, space, on_tested=tested.__setitem__)
        for number in alone:
            [proof] = prove(chain.trace.behind(cells[number].table), [cells[number]], space, tested=tested)
            assert as_found(together[number]) == as_found(proof), cells[number]
    return together


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_each_cell_of_a_form_gets_what_it_would_alone(chain, seed):
    (entries, fees), rng = sources(chain, seed), random.Random(seed)
    names = list(SCHEDULES)[seed::2]
    parts = [chain.run(name, SCHEDULES[name], fees if name == "charged" else entries) for name in names]
    chain.run("result", " UNION ALL ".join(f"SELECT code, value FROM {name}" for name in names), *parts)
    codes = [f"{letter}{n}" for letter in "PRQCZFNM"[seed::2] for n in range(30)]
    cells = [Cell("result", "value", {"code": code}) for code in codes] + [Cell(names[0], "value", {}, total=True)]
    rng.shuffle(cells)
    chosen = {f"{letter}{n}" for letter in "PRQCZFNM" for n in (0, rng.randint(1, 29))}
    proofs = compared(chain, cells, [n for n, cell in enumerate(cells) if cell.total or cell.where["code"] in chosen])
    assert {outcome(each).status for each in proofs if "result" in each.hops} == {"proven", "recorded", "broken"}


def test_refused_lines_leave_the_others_as_they_are(chain):
    entries, _ = sources(chain, 2)
    good = chain.run("plain", SCHEDULES["plain"], entries)
    bad = chain.run("rounded", SCHEDULES["rounded"], entries, really=SCHEDULES["rounded"].replace("0837", "09"))
    chain.run("chancy", ONE_COLUMN_IS_RANDOM, entries)
    chain.run("result", "SELECT code, value FROM plain UNION ALL SELECT code, value FROM rounded", good, bad)
    cells = [
        Cell("chancy", column, {"account": str(n)}, total=True) for n in range(30) for column in ("value", "chance")
    ]
    cells += [Cell("plain", "value", {"code": "P1"}), *(Cell("result", "value", {"code": f"{c}2"}) for c in "PR")]
    proofs = compared(chain, cells, [0, 1, -3, -2, -1])
    assert [bool(each.answer) for each in proofs] == [True, False] * 30 + [True, True, False]


def test_lines_share_one_file_and_their_equal_hops(chain):
    entries, _ = sources(chain, 3)
    parts = [chain.run(name, SCHEDULES[name], entries) for name in ("plain", "counts")]
    chain.run("result", "SELECT code, value FROM plain UNION ALL SELECT code, value FROM counts", *parts)
    proofs = compared(chain, [Cell("result", "value", {"code": f"P{n}"}) for n in range(30)], [29])
    assert len({name for each in proofs for name in each.files}) == 1
    assert len({id(hop) for each in proofs for hop in each.hops.values()}) == 3
