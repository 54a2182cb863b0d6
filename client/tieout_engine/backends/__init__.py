"""Runs SQL that comes from outside, in a process that can do no harm."""
