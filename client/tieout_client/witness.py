"""Implements `tieout-client witness`, which checks that the journal has not been rewritten."""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from tieout_client.api import Api
from tieout_client.files import BadFile

ABOUT = (
    "Check that the journal has not been rewritten since a checkpoint that you kept. "
    "If it has, the command exits 1. If not, the latest checkpoint replaces the kept one."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kept", type=Path, metavar="CHECKPOINT", help="the file in which you keep the checkpoint")
    parser.add_argument(
        "--key", type=Path, required=True, metavar="FILE", help="a file with the server's public keys, one a line"
    )
    parser.add_argument("--first", action="store_true", help="create that file, from the server's latest checkpoint")


def run(asked: argparse.Namespace) -> int:
    if not find_spec("cryptography"):
        raise BadFile("This needs cryptography. Install tieout-client with its `verify` extra.")
    from tieout_client.proofs import merkle, notes

    if asked.first and asked.kept.exists():
        raise BadFile(f"{asked.kept} exists. Leave out --first, to check against it.")
    keys, api = notes.keys_in(asked.key), Api()
    old = None if asked.first else notes.checkpoint_in(asked.kept, keys)
    try:
        new, _ = notes.open_checkpoint(note := api.text("/journal/checkpoint"), keys)
        if old and (new.origin != old.origin or new.size < old.size):
            return _failed(f"The journal had {old.size:,} entries, and has been cut back or started afresh.")
        if old:
            proof = api.send("GET", f"/journal/consistency?old_size={old.size}&size={new.size}")["proof"]
            if not merkle.is_consistent(old.size, old.root, new.size, new.root, list(map(notes.decoded, proof))):
                return _failed(f"The journal's first {old.size:,} entries are not those of the kept checkpoint.")
    except notes.BadNote as problem:
        return _failed(f"What the server sent {problem}.")
    (draft := asked.kept.with_name(f"{asked.kept.name}.new")).write_bytes(note.encode())
    draft.replace(asked.kept)
    checked = f"The first {old.size:,} entries are unchanged." if old else "Nothing was checked yet."
    print(f"{checked} {asked.kept} now covers {new.size:,}.")
    return 0


def _failed(reason: str) -> int:
    print(f"Not verified. {reason} Keep your checkpoint: it is the evidence.", file=sys.stderr)
    return 1
