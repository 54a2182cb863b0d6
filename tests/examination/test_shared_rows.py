"""A filing's lines share one file of rows, and every reader keeps to the line's own."""

import csv
import io
from decimal import Decimal
from operator import itemgetter

import pytest

from lineage_app.accounts.models import User
from lineage_app.core.batches import grouped
from lineage_app.proofs.rows import trusted_queries
from lineage_app.proofs.rows.engine import workspace
from lineage_app.proofs.rows.queries import open_many, open_rows
from lineage_app.snapshots import store
from reviews.examination import row_changes, samples
from reviews.examination.prior_logic import LineValue
from tests.support.chains import Chain
from tieout_engine import answers
from tieout_engine.prover import prove
from tieout_engine.tables.cells import Cell

pytestmark = [pytest.mark.django_db, pytest.mark.one_database]

SIZES = [3, 300, 0, 7, 4]
AUDITOR = {"reader": User(roles=["auditor"]), "subject": {}}


@pytest.fixture
def chain(tmp_path):
    chain = Chain(tmp_path)
    rows = [(f"{account}-{n}", account, n + 1) for account, size in enumerate(SIZES) for n in range(size)]
    entries = chain.source("entries", "id VARCHAR, account INT, amount DECIMAL(18, 2)", rows)
    sql = "SELECT n, coalesce(sum(amount), 0) AS value FROM range(5) t(n) LEFT JOIN entries ON account = n GROUP BY n"
    chain.run("result", sql, entries)
    return chain


def answers_of(chain, accounts):
    with workspace() as space:
        proofs = prove(chain.trace, [Cell("result", "value", {"n": str(each)}) for each in accounts], space)
    return [each.answer for each in proofs]


def as_first_released(answer):
    """Returns the digest of a file that has these rows and no others."""
    path = store.derived_path(answers.file_of(answer))
    with workspace() as space:
        space.open_afresh([path])
        return space.keep(
            space.file(f"SELECT * EXCLUDE (file_row_number, ordinal) FROM {answers.relation(answer, path)}")
        )


def test_a_line_is_paged_searched_and_sampled_as_if_it_had_the_file_to_itself(chain):
    [alone], together = answers_of(chain, [1]), answers_of(chain, range(5))
    own, shared, other = (open_rows(each, chain.trace, **AUDITOR) for each in (alone, together[1], together[3]))
    assert [row.position for row in shared] == list(range(300))
    for read in (
        list,
        lambda rows: (rows.count(), rows.total(), rows[298:310], rows.from_source("entries")[0:2]),
        lambda rows: (rows.order_by("-contribution")[0:3], list(rows.containing("-2")), list(rows.at([0, 299, 300]))),
        lambda rows: samples.by_monetary_unit("seed", 20, rows),
    ):
        assert read(shared) == read(own)
    assert (shared.has_same_rows(own), shared.has_same_rows(other)) == (True, False)


def test_many_lines_are_read_at_once_in_any_order(chain, monkeypatch):
    monkeypatch.setattr(trusted_queries, "ROWS_SORTED_AT_ONCE", 10)
    together, [alone] = answers_of(chain, range(5)), answers_of(chain, [3])
    names = [*reversed(together), together[0], alone, as_first_released(alone)]
    many = open_many(chain.trace, **AUDITOR)
    text = b"".join(many.as_csv({f"={n}": each for n, each in enumerate(names)}, {"entries": (7, "=a")})).decode()
    listed = grouped(csv.reader(io.StringIO(text, newline="")), itemgetter(0))
    for number, name in enumerate(names):
        expected = [(row.key, row.contribution) for row in open_rows(name, chain.trace, **AUDITOR)]
        assert [(row[4], Decimal(row[6])) for row in listed[f"'={number}"]] == expected
    assert listed["'=0"][0][1:3] == ["7", "'=a"]
    found = many.matching(dict(enumerate(names)), lambda rows: rows.with_key("3-1"))
    assert {number: rows[0].contribution for number, rows in found.items() if rows} == dict.fromkeys(
        [1, 6, 7], Decimal(2)
    )


def test_rows_without_an_id_are_not_listed_as_changed_in_a_line_that_is_the_same(tmp_path):
    chain = Chain(tmp_path)
    periods = [
        chain.source(name, "n INT, amount DECIMAL(18, 2)", [(1, size), (2, 5)]) for name, size in (("a", 1), ("b", 2))
    ]
    chain.run("result", "SELECT n, sum(amount) AS value FROM (FROM a UNION ALL FROM b) GROUP BY n", *periods)
    for table in (chain.trace.tables[name] for name in "ab"):  # two snapshots of one dataset, which has no key
        table.dataset_key, table.tags = "balances", [tag for tag in table.tags if tag.key != "row_key"]
    with workspace() as space:
        proofs = prove(chain.trace, [Cell("result", "value", {"n": n}) for n in "121"], space)
    first, second, again = (LineValue(chain.trace, each) for each in proofs)
    same, other = row_changes.compare([(first, again), (first, second)], [])
    assert (same, list(other)) == ({}, ["unmatched"])
