"""The spool as a transport for openlineage-python, and so for Airflow and dbt-ol.

OPENLINEAGE__TRANSPORT__TYPE=tieout_client.transport.SpoolTransport
"""

from typing import Any, Self

from openlineage.client.serde import Serde
from openlineage.client.transport import Config, Transport

from tieout_client.emit.outbox import EXIT_SECONDS, Destination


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

    def emit(self, event: Any) -> None:
        self.destination.outbox.add_event(Serde.to_dict(event))

    def close(self, timeout: float = -1) -> bool:
        """Airflow emits from a forked process, which ends without running exit handlers."""
        return self.destination.outbox.flush_before_exit(timeout if 0 <= timeout < EXIT_SECONDS else EXIT_SECONDS)
