"""Binds a list's lines to a dataset by one rule, and tells how many of them the dataset has a row for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from lineage_app.graph.aliases import find_datasets
from lineage_app.graph.traces import describe_tables
from lineage_app.graph.writers import last_writes
from lineage_app.proofs.rows.engine import on_failure, workspace
from tieout_engine.names import Name
from tieout_engine.report_lines import Line
from tieout_engine.tables.cells import BLANK, Cell, find_cells
from tieout_engine.tables.contents import open_content
from tieout_engine.traces import Table
from tieout_engine.verdicts import Unproven


@dataclass(frozen=True)
class BindingRule:
    """A line is the value in the row whose code is the line's or, without those columns, the column of its code."""

    dataset: Name
    value_column: str = ""
    code_column: str = ""
    # More values that each line's row has, such as the entity.
    where: dict[str, str | None] = field(default_factory=dict)
    total: bool = False

    def column_of(self, code: str) -> str:
        return self.value_column or code

    def row_of(self, code: str) -> dict[str, str | None]:
        return {self.code_column: code, **self.where} if self.code_column else self.where


class Coverage(NamedTuple):
    """How the lines that name a cell fare in the output of their datasets' latest successful runs."""

    bound: int
    # By code, why each of the others has no row.
    missing: dict[str, str]

    @property
    def found(self) -> int:
        return self.bound - len(self.missing)


def coverage_of(lines: Sequence[Line]) -> Coverage:
    bound = [(line, line.dataset) for line in lines if line.dataset]
    tables = _latest_tables({name for _, name in bound})
    missing = {line.code: "No successful run has written its dataset." for line, name in bound if name not in tables}
    if asked := [(line, tables[name]) for line, name in bound if name in tables]:
        by_key = {table.dataset_key: table for table in tables.values()}
        cells = [Cell(table.dataset_key, line.column, line.where, total=line.total) for line, table in asked]
        try:
            with workspace() as space, on_failure("The latest run's output could not be read."):
                content_of = cache(lambda key: open_content(by_key[key], space, verify=False))
                refused = (each for found in find_cells(cells, content_of, space) for each in found.refused.items())
                missing |= {asked[n][0].code: why.reason for n, why in refused if why != BLANK}
        except Unproven as problem:
            missing |= {line.code: problem.verdict.reason for line, _ in asked}
    return Coverage(len(bound), missing)


def _latest_tables(names: set[Name]) -> dict[Name, Table]:
    datasets = find_datasets(names)
    writes = last_writes(datasets.values())
    written = {name: writes[dataset.pk] for name, dataset in datasets.items() if dataset.pk in writes}
    return dict(zip(written, describe_tables(list(written.values())), strict=True))
