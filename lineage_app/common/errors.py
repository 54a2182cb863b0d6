"""Refusals. Each message is written for the person who asked, and is shown to them as it is."""

from tieout_engine.errors import Refused


class NotAllowed(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class WrongState(Refused):
    status = 409


class Gone(WrongState):
    """It was there, and has expired."""

    status = 410


class Unavailable(Refused, OSError):
    """It says nothing about the evidence. As an OSError, it has background work tried again."""

    status = 503


class UnsupportedEncoding(Refused):
    status = 415
