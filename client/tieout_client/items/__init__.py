"""Tracks each item's origin, route and fate, for hops that are code rather than SQL."""

from tieout_client.items.collector import Collector
from tieout_client.items.options import Options, Overflow
from tieout_client.items.pipeline import Pipeline, Stream
from tieout_client.items.records import Cardinality, Record
from tieout_client.items.reports import Node, Report
from tieout_client.items.server import TieoutSink
from tieout_client.items.sinks import JsonLines, log_record, log_report, set_default_report_sinks
from tieout_client.items.tracker import Tracked, Tracker
from tieout_engine.item_outcomes import Outcome

__all__ = [
    "Cardinality",
    "Collector",
    "JsonLines",
    "Node",
    "Options",
    "Outcome",
    "Overflow",
    "Pipeline",
    "Record",
    "Report",
    "Stream",
    "TieoutSink",
    "Tracked",
    "Tracker",
    "log_record",
    "log_report",
    "set_default_report_sinks",
]
