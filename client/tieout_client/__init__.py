"""Records a pipeline's runs for Tieout. It needs no Django, and for recording nothing but the standard library."""

from tieout_client.emit.client import Client
from tieout_client.emit.databases import Query
from tieout_client.emit.runs import Run
from tieout_client.emit.snapshots import Snapshot
from tieout_client.emit.streams import Stream

__all__ = ["Client", "Query", "Run", "Snapshot", "Stream"]
