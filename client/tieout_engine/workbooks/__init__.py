"""Reads, recalculates and traces workbooks. All of that runs in a confined process, to which `questions` is the way."""
