"""Holds the nudge check, which moves every amount a little, reruns the SQL, and tests that each cell follows.

The tracer's own checks pass when it misreads the SQL, so nothing here uses its code. import-linter holds to that.
"""
