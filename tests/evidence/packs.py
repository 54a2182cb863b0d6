"""Downloading a pack, altering it and verifying it, as its reader would."""

import argparse
import io
import json
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from functools import reduce
from hashlib import sha256
from operator import getitem

from lineage_app.sealing.keys import load_keys
from tests.support.bank import settle
from tieout_client import packs
from tieout_client.packs import command


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


class Downloaded:
    def __init__(self, reader, path, folder):
        reader.api("GET", f"{path}/evidence.zip", expect=202)
        settle()
        self.content = reader.api("GET", f"{path}/evidence.zip", expect=200).getvalue()
        self.members, self.folder = members_of(self.content), folder
        self.filing, self.workpaper = json.loads(self.members["filing.json"]), self.members["workpaper.html"].decode()
        (folder / "key.txt").write_bytes(reader.api("GET", "/journal/key").content)

    def verify(self, *flags, content=None, expect=0):
        (path := self.folder / "pack.zip").write_bytes(self.content if content is None else content)
        command.add_arguments(parser := argparse.ArgumentParser())
        with redirect_stdout(said := io.StringIO()), redirect_stderr(said):
            status = command.run(parser.parse_args([str(path), "--key", str(self.folder / "key.txt"), *flags]))
        assert status == expect, said.getvalue()
        return said.getvalue()

    def forged(self, changes):
        """By whoever has the server's key. None removes a member."""
        members = {name: content for name, content in (self.members | changes).items() if content is not None}
        del members[packs.MANIFEST], members[packs.SIGNATURE]
        listed = {name: {"size": len(each), "sha256": sha256(each).hexdigest()} for name, each in members.items()}
        manifest = json.dumps({"members": listed}).encode()
        signature = load_keys().current.sign(packs.signed_text(sha256(manifest).hexdigest()))
        return zipped(members | {packs.MANIFEST: manifest, packs.SIGNATURE: signature})

    def replacing(self, name, old, new):
        assert old.encode() in self.members[name]
        return {name: self.members[name].replace(old.encode(), new.encode())}

    def editing(self, name, changes):
        """`changes` has a new value for each path into that member's JSON."""
        document = json.loads(self.members[name])
        for (*path, last), value in changes.items():
            reduce(getitem, path, document)[last] = value
        return {name: json.dumps(document).encode()}

    def table(self, name):
        """Its key and its record, in the first line."""
        tables = json.loads(self.members["lines/1/line.json"])["trace"]["tables"]
        return next((key, table) for key, table in tables.items() if table["name"] == name)
