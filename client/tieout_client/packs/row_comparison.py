"""Compares a pack's source rows with those that the engine found, for all lines at once."""

from collections.abc import Mapping
from typing import Any

from tieout_client.packs.rows import Rows
from tieout_engine import answers
from tieout_engine.backends.values import relation_of
from tieout_engine.checks.output import CLOSE
from tieout_engine.traces import Trace
from tieout_engine.verdicts import Unproven
from tieout_engine.workspace import Workspace, on_failure

_SOURCE = "list, namespace, dataset, snapshot"


def differences(listed: Rows, found: Mapping[str, str], trace: Trace, space: Workspace) -> dict[str, str]:
    """Returns, by code, why a line's rows are not those of the answer that was `found` for it."""
    codes = list(found)
    try:
        with on_failure("Its rows could not be compared."):
            first = _first_differences(listed, found, trace, space) if found else []
    except Unproven as unproven:
        return dict.fromkeys(codes, str(unproven))
    told = "Its rows are not those in the pack. They differ at row {} of {}."
    return {codes[number]: told.format(row, dataset) for number, dataset, row in first}


def _first_differences(listed: Rows, found: Mapping[str, str], trace: Trace, space: Workspace) -> list[list[Any]]:
    """Returns the number of each line on which the two disagree, with the dataset and the number of one such row."""
    numbered = dict(enumerate(found.values()))
    in_files = answers.by_files({number: [answer] for number, answer in numbered.items()})
    files = {space.store.derived_path(digest): numbers for (digest,), numbers in in_files.items()}
    space.open_afresh([listed.path, *files])
    relations = [answers.relation_of_many({n: numbered[n] for n in some}, path) for path, some in files.items()]
    labels = relation_of({"list": "INTEGER", "line": "VARCHAR"}, enumerate(map(listed.label_of, found)))
    ours, theirs = _by_row(_found(relations, trace)), _by_row(f"FROM {listed.relation} JOIN {labels} USING (line)")
    is_close = f"abs(ours.amount - theirs.amount) <= {CLOSE.format('ours.amount')}"
    same = [
        "ours.times = theirs.times",
        # Where the key has since been tagged as personal data, each row of the source goes by its number.
        f"""({_same_text("key")} OR bool_and(theirs.key = "row") OVER (PARTITION BY {_SOURCE}))""",
        f"({_same_text('occurred_at')} OR theirs.occurred_at IS NULL)",
        f"(ours.amount IS NOT DISTINCT FROM theirs.amount OR {is_close})",
    ]
    differing = (
        f'SELECT list, dataset, "row" FROM {ours} ours FULL JOIN {theirs} theirs USING ({_SOURCE}, "row") '
        f"QUALIFY ({' AND '.join(same)}) IS NOT TRUE"
    )
    return space.rows(
        f'SELECT DISTINCT ON (list) * FROM ({differing}) ORDER BY list, dataset, TRY_CAST("row" AS BIGINT)'
    )


def _found(relations: list[str], trace: Trace) -> str:
    columns = "list, source, _row, key, occurred_at, CAST(contribution AS VARCHAR) AS contribution"
    rows = " UNION ALL ".join(f"SELECT {columns} FROM {each}" for each in relations)
    tables = relation_of(
        dict.fromkeys(("source", "namespace", "dataset", "snapshot"), "VARCHAR"),
        [(key, table.namespace, table.name, table.snapshot) for key, table in trace.tables.items()],
    )
    return f'SELECT *, CAST(_row + 1 AS VARCHAR) AS "row" FROM ({rows}) JOIN {tables} USING (source)'


def _by_row(query: str) -> str:
    """Returns SQL that adds up each row's listings. A line can reach a row both directly and through an export."""
    names = ", ".join(f"ltrim({column}, '''') AS {column}" for column in ("namespace", "dataset"))
    return (
        f'(SELECT list, {names}, snapshot, "row", count(*) AS times, min(key) AS key, min(occurred_at) AS occurred_at, '
        f"sum(CAST(contribution AS DOUBLE)) AS amount FROM ({query}) GROUP BY ALL)"
    )


def _same_text(column: str) -> str:
    """Returns a SQL condition that a text matches. In rows.csv, one like a formula has an apostrophe before it."""
    return f"coalesce(theirs.{column}, '') IN (coalesce(ours.{column}, ''), '''' || coalesce(ours.{column}, ''))"
