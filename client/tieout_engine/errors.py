"""Defines the errors that refuse bad input. Each message is shown as it is to the person who sent the input."""


class Refused(Exception):
    status = 400

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.field = field

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class BadInput(Refused):
    """The input is not valid. `field` names the part at fault, where that is known."""


class TooLarge(Refused):
    status = 413
