"""Opens a pack's files, and checks that each is the one that the server signed."""

import json
import re
import shutil
import zipfile
from collections import Counter
from collections.abc import Sequence
from hashlib import file_digest, sha256
from pathlib import Path
from typing import IO, Any

from tieout_client.packs import MANIFEST, ROWS, SIGNATURE, BadPack, require
from tieout_client.proofs.notes import BadNote, PublicKey, open_note
from tieout_engine.versions import Format

# Over a million members, since each part of a table is one.
MAX_MANIFEST_BYTES = 256 * 1024 * 1024
_ENCRYPTED = 1
# Before this format, each line had two members of its own, and blank lines were left out.
_FIRST_WITH_SHARED_MEMBERS = 3
_SIGNED = re.compile(r"tieout-pack-([0-9]{1,9}) (.*)", re.DOTALL)
_AS_DOWNLOADED = "Verify the zip as it was downloaded."
_IF_ROTATED = "If the server has rotated its key, /api/v1/journal/key?retired=true gives the earlier ones too."


class Members:
    def __init__(self, archive: zipfile.ZipFile, keys: Sequence[PublicKey]) -> None:
        self._archive = archive
        names = Counter(each.filename for each in archive.infolist() if not each.is_dir())
        is_locked = any(each.flag_bits & _ENCRYPTED for each in archive.infolist())
        require(not is_locked, f"It is encrypted. {_AS_DOWNLOADED}")
        is_wrapped = SIGNATURE not in names and any(name.endswith((f"/{SIGNATURE}", ".zip")) for name in names)
        has_litter = any(name.startswith("__MACOSX/") or name.endswith(".DS_Store") for name in names)
        require(
            not (is_wrapped or has_litter), f"It has been zipped again, with other files or folders. {_AS_DOWNLOADED}"
        )
        for name in (MANIFEST, SIGNATURE):
            require(name in names, f"It has no {name}, so it is not an evidence pack.")
            require(archive.getinfo(name).file_size <= MAX_MANIFEST_BYTES, f"{name} is too large to be a pack's.")
        try:
            text, self.key = open_note(archive.read(SIGNATURE).decode(errors="replace"), keys)
        except BadNote as problem:
            advice = f" {_IF_ROTATED}" if str(problem).endswith("this key") else ""
            raise BadPack(f"{SIGNATURE} {problem}.{advice}") from None
        if not (stated := _SIGNED.fullmatch(text)):
            raise BadPack(f"{SIGNATURE} is not the signature of a pack.")
        self.has_shared_members = int(stated[1]) >= _FIRST_WITH_SHARED_MEMBERS
        if objection := Format.PACK.objection_to(int(stated[1])):
            raise BadPack(f"It {objection}.")
        manifest = archive.read(MANIFEST)
        is_intact = stated[2] == f"manifest\n{sha256(manifest).hexdigest()}\n"
        require(is_intact, f"{MANIFEST} has been changed since it was signed.")
        self.listed: dict[str, dict[str, Any]] = json.loads(manifest)["members"]
        for name, count in names.items():
            require(count == 1, f"It has two files named {name!r}.")
            require(name in self.listed or name in (MANIFEST, SIGNATURE), f"{name!r} has been added to it.")
        for name, signed in self.listed.items():
            require(name in names, f"{name} is missing from it.")
            # The size first, since that is all that the zip will give.
            require(archive.getinfo(name).file_size == signed["size"], f"{name} has been changed.")
            # The rows are by far the largest, so they are unzipped only once, by `extract`.
            if not (name == ROWS and self.has_shared_members):
                with self.open(name) as member:
                    self._check_hash(name, member)

    def open(self, name: str) -> IO[bytes]:
        return self._archive.open(name)

    def read(self, name: str) -> bytes:
        return self._archive.read(name)

    def extract(self, name: str, path: Path) -> Path:
        with self.open(name) as content, path.open("wb") as file:
            shutil.copyfileobj(content, file, 8 << 20)
        if name == ROWS:
            with path.open("rb") as copy:
                self._check_hash(name, copy)
        return path

    def sha256(self, name: str) -> str:
        return str(self.listed[name]["sha256"])

    def _check_hash(self, name: str, content: IO[bytes]) -> None:
        digest = file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
        require(digest == self.sha256(name), f"{name} has been changed.")
