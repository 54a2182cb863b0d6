"""The nudge check: move every amount a little, run the pipeline's own SQL, and see whether each cell moves as claimed.

The tracer's own checks pass when it misreads the SQL, so nothing here uses its code. import-linter holds to that.
"""
