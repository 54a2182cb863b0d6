"""Lists what can become of an item at a node. Pipelines import this too, so it needs only the standard library."""

from enum import IntEnum


class Outcome(IntEnum):
    EMITTED = 0
    CONSUMED_WITHOUT_EMISSION = 1
    FILTERED_OUT = 2
    DEAD_LETTERED = 3
    ERROR = 4
    DROPPED_BY_BACKPRESSURE = 5
    JOINED = 6
    AGGREGATED = 7

    @property
    def label(self) -> str:
        return _LABELS.get(self.name) or self.name.replace("_", " ").capitalize()


_LABELS = {"CONSUMED_WITHOUT_EMISSION": "Consumed", "DEAD_LETTERED": "Dead-lettered", "ERROR": "Failed"}
