"""Downloading a pack, altering it and verifying it, as its reader would."""

import argparse
import io
import json
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from decimal import Decimal
from functools import reduce
from hashlib import sha256
from operator import getitem

import msgspec

from lineage_app.journal.sealing.keys import load_keys
from tests.support.bank import settle
from tieout_client import packs
from tieout_client.packs import command
from tieout_engine import bridges
from tieout_engine.bridges import Adjusted
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof

LINE, ROWS, FILING = packs.LINES, packs.ROWS, packs.FILING
HEADER = f"{','.join(packs.ROW_COLUMNS)}\r\n".encode()
ALL_PROVEN = "Lines proven again: 1. Not proven again: 0.\n"
NONE_PROVEN = "Lines proven again: 0. Not proven again: 1.\n"


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def signed(members, key):
    """Returns a zip of the members under a new manifest. One whose content is None is left out."""
    members = {name: each for name, each in members.items() if each is not None}
    del members[packs.MANIFEST], members[packs.SIGNATURE]
    listed = {name: {"size": len(each), "sha256": sha256(each).hexdigest()} for name, each in members.items()}
    manifest = json.dumps({"members": listed}).encode()
    signature = key.sign(packs.signed_text(sha256(manifest).hexdigest()))
    return zipped(members | {packs.MANIFEST: manifest, packs.SIGNATURE: signature})


def _changed(document, changes):
    for (*path, last), value in changes.items():
        reduce(getitem, path, document)[last] = value
    return document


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
        return signed(self.members | changes, load_keys().current)

    def refusal_of(self, changes):
        """Returns what `--prove` says of a forgery that passes a plain check."""
        self.verify(content=(content := self.forged(changes)))
        said = self.verify("--prove", content=content, expect=1)
        assert said.startswith("Not verified.")
        assert said.endswith(NONE_PROVEN)
        return said

    def rewriting(self, changes):
        """Edits the first line, and gives it the bridge that then follows from it."""
        edited = self.editing(LINE, changes)
        line = _changed(self.read(LINE), changes)
        proof = msgspec.convert(
            [line["cell"], line["trace"], line["adjustments"]], tuple[CellProof, Trace, list[Adjusted]]
        )
        parts = bridges.bridge(Decimal(line["filed"] or 0), Decimal(self.filing["rounding"]), *proof)
        bridge = [{"kind": each.kind, "amount": str(each.amount)} for each in parts]
        return edited | self.editing(FILING, {("lines", 0, "bridge"): bridge, ("lines", 0, "rows"): ROWS})

    def calling_proven(self, changes=None):
        cell = self.read(LINE)["cell"]
        paths = [(), *(("hops", key) for key in cell["hops"]), *(("sources", key) for key in cell["sources"])]
        verdicts = {("cell", *path, "verdict"): {"status": "proven"} for path in paths}
        return self.rewriting(verdicts | {("status",): "proven"} | (changes or {}))

    def with_records(self, key, content):
        """Puts another file in the place of a hop's item records."""
        name, member = f"sha256:{sha256(content).hexdigest()}", "item-records/other"
        listed = self.editing(FILING, {("snapshots", name): {"member": member, "left_out": None}})
        return (
            self.editing(LINE, {("trace", "tables", key, "hop", "items", "files"): [name]}) | listed | {member: content}
        )

    def replacing(self, name, old, new):
        assert old.encode() in self.members[name]
        return {name: self.members[name].replace(old.encode(), new.encode())}

    def editing(self, name, changes, line=0):
        """`changes` has a new value for each path into that member's JSON, or into one of the lines."""
        document = _changed(self.read(name, line), changes)
        if name != LINE:
            return {name: json.dumps(document).encode()}
        shared, lines = {}, self.members[LINE].splitlines()
        if "hops_sha256" in document and document["cell"]:
            for field, part in (("trace_sha256", document.pop("trace")), ("hops_sha256", document["cell"].pop("hops"))):
                document[field] = sha256(content := json.dumps(part).encode()).hexdigest()
                shared[packs.document_member(document[field])] = content
        lines[line] = json.dumps(document).encode()
        return {LINE: b"\n".join([*lines, b""])} | shared

    def read(self, name, line=0):
        """Returns a member's JSON, or one of the lines with the documents that it names."""
        document = json.loads(self.members[name].splitlines()[line] if name == LINE else self.members[name])
        if "hops_sha256" in document:
            trace, hops = (self.read(packs.document_member(document[f"{part}_sha256"])) for part in ("trace", "hops"))
            document |= {"trace": trace, "cell": document["cell"] | {"hops": hops | document["cell"].get("hops", {})}}
        return document

    def table(self, name):
        """Its key and its record, in the first line."""
        tables = self.read(LINE)["trace"]["tables"]
        return next((key, table) for key, table in tables.items() if table["name"] == name)
