"""Stores the files that people upload, and serves them again."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from django.http import FileResponse

from lineage_app.core.errors import WrongState
from lineage_app.snapshots import store
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted, storable

MAX_FILES = 20


class Upload(NamedTuple):
    name: str
    stored_as: str
    size: int


def store_files(files: Iterable[tuple[str, Iterable[bytes]]]) -> list[Upload]:
    """Stores files, each given as its name and chunks. Call it before the transaction that attaches them."""
    files = list(files)
    if len(files) > MAX_FILES:
        raise BadInput(f"Attach {MAX_FILES} files at most.", field="attachments")
    uploads = [Upload(plain_name(name), *store.add(pieces)) for name, pieces in files]
    for upload in uploads:
        if not upload.size:
            raise BadInput(f"The file {quoted(upload.name)} is empty.", field="attachments")
    return uploads


def download_response(name: str, stored_as: str) -> FileResponse:
    """Returns a stored file as a download. A browser never shows it, since its HTML or XML would run as Tieout's."""
    if not store.is_intact(stored_as):
        raise WrongState("The file is missing from the store, or no longer has its hash. Restore it from a backup.")
    content = store.path_of(stored_as).open("rb")
    return FileResponse(content, as_attachment=True, filename=name, content_type="application/octet-stream")


def plain_name(name: str) -> str:
    """Returns a file's name without folders or control characters, since it goes into a header."""
    return re.sub(r"[\x00-\x1f\x7f]", " ", storable(re.split(r"[/\\]", name)[-1]))[-255:].strip() or "attachment"
