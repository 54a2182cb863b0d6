"""Implements `tieout-client verify`, which checks an evidence pack or an audit pack offline."""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from tieout_client import audit
from tieout_client.files import BadFile
from tieout_client.packs import BadPack, require

ABOUT = "Check an evidence pack or an audit pack offline. It exits 0 if every check passes, and otherwise 1."
_NEEDED = ("cachetools", "cryptography", "duckdb", "msgspec", "sqlglot")
_ADD_PROVE = "No line was proven again: add --prove for that."
_ONLY_SIGNATURES = f"This checked only the signatures, and that the record adds up. {_ADD_PROVE}"
_ONLY_REPLAYED = f"No source rows were followed. {_ADD_PROVE}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pack", type=Path, metavar="PACK", help="the zip, as it was downloaded")
    parser.add_argument(
        "--key", type=Path, required=True, metavar="FILE", help="a file with the server's public keys, one a line"
    )
    parser.add_argument(
        "--prove", action="store_true", help="also work out every proven line again from the snapshots, with its rows"
    )
    parser.add_argument("--replay", action="store_true", help="also run the recorded SQL again, and follow no rows")
    parser.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="for an audit pack, one that `witness` kept, to hold it to"
    )


def run(asked: argparse.Namespace) -> int:
    try:
        for line in verify(asked.pack, asked.key, prove=asked.prove, replay=asked.replay, kept=asked.checkpoint):
            print(_printable(line))
    except (BadPack, BadFile) as problem:
        print(_printable(f"Not verified. {problem}"), file=sys.stderr)
        for line in problem.details if isinstance(problem, BadPack) else ():
            print(_printable(line))
        return 1
    return 0


def _printable(line: str) -> str:
    """Replaces control characters, so that a pack's own text cannot start a line or move the cursor."""
    return "".join(each if each.isprintable() else " " for each in line)


def verify(
    path: Path, key_file: Path, *, prove: bool = False, replay: bool = False, kept: Path | None = None
) -> list[str]:
    """Checks a pack, and returns what was found, in sentences. Raises BadPack or BadFile."""
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        raise BadFile(f"This needs {missing[0]}. Install tieout-client with its `verify` extra.")
    if (prove or replay) and not find_spec("resource"):
        raise BadFile("--prove and --replay need Linux or macOS, to confine the SQL. On Windows, use WSL.")
    # Imported here, since the client's other commands need only the standard library.
    from tieout_client.audit.reader import check_audit
    from tieout_client.packs.reader import checked_filing, findings, signed_members
    from tieout_client.proofs.notes import checkpoint_in, keys_in

    with signed_members(path, keys := keys_in(key_file)) as members:
        if audit.RANGE in members.listed:
            require(not (prove or replay), "An audit pack has no lines to prove. Leave out --prove and --replay.")
            return check_audit(members, checkpoint_in(kept, keys) if kept else None)
        require(not kept, "Only an audit pack has all that --checkpoint needs. Use `tieout-client witness`.")
        with checked_filing(members) as pack:
            found = list(findings(pack))
            if not (prove or replay):
                return [*found, _ONLY_SIGNATURES]
            # These cannot be imported on Windows.
            from tieout_client.packs import line_proofs, replays

            found += replays.replay(pack) if replay else []
            return [*found, *(line_proofs.prove_again(pack) if prove else [_ONLY_REPLAYED])]
