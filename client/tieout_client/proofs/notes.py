"""Signs and opens Ed25519 notes and checkpoints, as in c2sp.org/signed-note and c2sp.org/tlog-checkpoint."""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from tieout_client.files import BadFile, read_text
from tieout_engine.versions import Format

_ED25519 = b"\x01"
_SIGNATURE = re.compile(r"— ([^\s+]+) ([A-Za-z0-9+/=]+)")
_CHECKPOINT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,18})\n([A-Za-z0-9+/]{43}=)\n(?:[^\n]+\n)*")
_FORMAT = re.compile(r"^tieout-journal-([0-9]{1,9})$", re.MULTILINE)


class BadNote(ValueError):
    """A note or a key is not valid. The message is the end of a sentence about it."""


def encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


def decoded(text: str) -> bytes:
    """Decodes Base64 strictly, so that no two texts give the same bytes."""
    with suppress(ValueError):
        if encoded(content := base64.b64decode(text, validate=True)) == text:
            return content
    raise BadNote("has damaged Base64")


@dataclass(frozen=True)
class PublicKey:
    name: str
    raw: bytes

    @classmethod
    def read(cls, text: str) -> Self:
        name, key_id, material = [*text.strip().split("+", 2), "", ""][:3]
        key = cls(name, (content := decoded(material))[1:])
        if content[:1] != _ED25519 or len(key.raw) != 32 or key.id.hex() != key_id:
            raise BadNote("is not an Ed25519 key of the form NAME+ID+KEY")
        return key

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{encoded(_ED25519 + self.raw)}"

    @cached_property
    def id(self) -> bytes:
        return sha256(f"{self.name}\n".encode() + _ED25519 + self.raw).digest()[:4]


@dataclass(frozen=True, repr=False)
class PrivateKey:
    name: str
    seed: bytes

    @cached_property
    def public(self) -> PublicKey:
        return PublicKey(self.name, Ed25519PrivateKey.from_private_bytes(self.seed).public_key().public_bytes_raw())

    def sign(self, text: str) -> str:
        signature = Ed25519PrivateKey.from_private_bytes(self.seed).sign(text.encode())
        return f"{text}\n— {self.name} {encoded(self.public.id + signature)}\n"


def open_note(note: str, keys: Iterable[PublicKey]) -> tuple[str, PublicKey]:
    """Verifies a note, and returns its text and the one of these keys that signed it. Raises BadNote."""
    text, _, signatures = note.rpartition("\n\n")
    lines = [_SIGNATURE.fullmatch(line) for line in signatures.split("\n")[:-1]]
    if not (text and lines and all(lines) and signatures.endswith("\n")):
        raise BadNote("is not a signed note")
    known = {(key.name, key.id): key for key in keys}
    for name, content in ((line[1], decoded(line[2])) for line in lines if line):
        if key := known.get((name, content[:4])):
            try:
                Ed25519PublicKey.from_public_bytes(key.raw).verify(content[4:], f"{text}\n".encode())
            except InvalidSignature:
                raise BadNote("has been changed since it was signed") from None
            return f"{text}\n", key
    raise BadNote("was not signed with this key")


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes

    @property
    def text(self) -> str:
        """Returns the text to sign. Its last line is an extension line, which says how the leaves are made."""
        return f"{self.origin}\n{self.size}\n{encoded(self.root)}\ntieout-journal-{Format.JOURNAL.latest}\n"


def open_checkpoint(note: str, keys: Iterable[PublicKey]) -> tuple[Checkpoint, PublicKey]:
    text, key = open_note(note, keys)
    if (stated := _FORMAT.search(text)) and (objection := Format.JOURNAL.objection_to(int(stated[1]))):
        raise BadNote(objection)
    if not (found := _CHECKPOINT.fullmatch(text)) or found[1] != key.name:
        raise BadNote("is not a checkpoint of this journal")
    return Checkpoint(found[1], int(found[2]), decoded(found[3])), key


def checkpoint_in(path: Path, keys: Iterable[PublicKey]) -> Checkpoint:
    try:
        return open_checkpoint(read_text(path).strip() + "\n", keys)[0]
    except BadNote as problem:
        raise BadFile(f"{path} {problem}.") from None


def keys_in(path: Path) -> list[PublicKey]:
    if path.suffix.lower() == ".zip":
        raise BadFile(f"{path} is a zip. The pack comes first, and --key takes the file of the server's public key.")
    keys: list[PublicKey] = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            keys += map(PublicKey.read, line.split())
        except BadNote:
            form = "One is NAME+ID+KEY, whole and alone on its line, as /api/v1/journal/key gives it."
            raise BadFile(f"{path}, line {number}: this is not a public key. {form}") from None
    return keys
