"""Reads, recalculates and traces workbooks. Only `files`, `questions` and `shapes` run outside the confined process."""
