"""Crosses a table's daily builds together, from a record of what each day wrote and what it only carried over."""
