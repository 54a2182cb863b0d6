"""Refusals. Each message is written for the person who asked, and is shown to them as it is."""


class Refused(Exception):
    status = 400

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.field = field

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class BadInput(Refused):
    status = 400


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


class TooLarge(Refused):
    status = 413


class UnsupportedEncoding(Refused):
    status = 415
