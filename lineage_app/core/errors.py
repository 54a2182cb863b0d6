"""Refusals. Each message is written for the person who asked, and is shown to them as it is."""

import errno

from tieout_engine.errors import Refused

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EIO, errno.ENOTDIR, errno.EEXIST)


class NotAllowed(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class WrongState(Refused):
    status = 409


class Gone(WrongState):
    """Raised for something that was stored, and has expired."""

    status = 410


class Unavailable(Refused, OSError):
    """Raised when a service fails, which says nothing about the evidence. As an OSError, it has work retried."""

    status = 503


class UnsupportedEncoding(Refused):
    status = 415


def is_disk_fault(error: BaseException) -> bool:
    """Returns whether the error comes from a full or failing disk, which an operator can repair."""
    return isinstance(error, OSError) and error.errno in _DISK_FAULTS
