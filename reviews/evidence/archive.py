"""Writes a zip piece by piece, and ends it with a signed manifest of what it holds."""

import hashlib
import time
import zipfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import msgspec

from tieout_client import packs
from tieout_client.proofs.notes import PrivateKey
from tieout_engine.digests import sha256


class PackArchive:
    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        file.compresslevel = 1  # a third of the time of the default, for a little more room
        self.members: dict[str, dict[str, object]] = {}

    def add(self, name: str, pieces: Iterable[bytes | str]) -> str:
        """Writes one member from its pieces, and returns its name."""
        digest = hashlib.sha256()
        self._file.compression = zipfile.ZIP_STORED if name.endswith((".parquet", ".xlsx")) else zipfile.ZIP_DEFLATED
        with self._file.open(name, "w", force_zip64=True) as file:
            for piece in pieces:
                digest.update(content := piece.encode() if isinstance(piece, str) else piece)
                file.write(content)
        member = self._file.getinfo(name)
        member.date_time, member.external_attr = time.gmtime()[:6], 0o644 << 16
        self.members[name] = {"size": member.file_size, "sha256": digest.hexdigest()}
        return name

    def add_file(self, name: str, path: Path) -> str:
        """Writes a file as a member, unless it is there already, and returns its name."""
        if name not in self.members:
            with path.open("rb") as file:
                self.add(name, iter(partial(file.read, 1 << 20), b""))
        return name

    def add_json(self, name: str, document: object) -> bytes:
        self.add(name, [content := msgspec.json.format(msgspec.json.encode(document), indent=1)])
        return content

    def sign(self, key: PrivateKey) -> str:
        """Writes the manifest and its signature. Returns the manifest's hash, which stands for the whole pack."""
        digest = sha256(self.add_json(packs.MANIFEST, {"format": packs.FORMAT, "members": self.members}))
        self.add(packs.SIGNATURE, [key.sign(packs.signed_text(digest))])
        return digest
