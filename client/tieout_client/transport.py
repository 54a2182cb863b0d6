"""Provides the spool as a transport for openlineage-python, and so for Airflow and dbt-ol.

OPENLINEAGE__TRANSPORT__TYPE=tieout_client.transport.SpoolTransport
"""

import math
import sys
from typing import Any, Self

from openlineage.client.serde import Serde
from openlineage.client.transport import Config, Transport

from tieout_client.emit.outbox import Destination

__all__ = ["SpoolTransport"]


class SpoolConfig(Config):
    def __init__(self, destination: Destination) -> None:
        self.destination = destination

    @classmethod
    def from_dict(cls, params: dict[str, Any]) -> Self:
        url, token, spool = (params.get(name) and str(params[name]) for name in ("url", "token", "spool"))
        return cls(Destination(url, token, spool))


class SpoolTransport(Transport):
    kind = "tieout"
    config_class = SpoolConfig

    def __init__(self, config: SpoolConfig) -> None:
        self.destination = config.destination
        # Once in vain is enough. A process that goes on emitting lives long enough for its sender.
        self._is_worth_waiting = True

    def emit(self, event: Any) -> None:
        outbox = self.destination.outbox
        outbox.add_event(Serde.to_dict(event))
        # Airflow emits from a forked process, which then ends without closing the transport or running exit handlers.
        if "airflow" in sys.modules and self._is_worth_waiting:
            self._is_worth_waiting = outbox.flush_before_exit()

    def close(self, timeout: float = -1) -> bool:
        return self.destination.outbox.flush_before_exit(timeout if timeout >= 0 else math.inf)
