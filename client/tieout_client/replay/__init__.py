"""Runs SQL that comes from outside, in a process that can do no harm. Needs the `replay` extra.

Only `content_hash` is public. The rest is for the server and for `tieout-client verify`.
"""
