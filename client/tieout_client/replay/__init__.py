"""Runs SQL that comes from outside, in a process that can do no harm. Needs the `replay` extra."""

from tieout_client.replay.sandbox import LimitReached, Limits, QueryFailed, Sandbox

__all__ = ["LimitReached", "Limits", "QueryFailed", "Sandbox"]
