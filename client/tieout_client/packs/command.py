"""Implements `tieout-client verify`, which checks an evidence pack offline."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from tieout_client.files import BadFile, read_text
from tieout_client.packs import BadPack

if TYPE_CHECKING:
    from tieout_client.packs.consistency import Pack
    from tieout_client.proofs.notes import PublicKey

ABOUT = "Check an evidence pack offline. It exits 0 if every check passes, and otherwise 1."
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


def run(asked: argparse.Namespace) -> int:
    try:
        for line in verify(asked.pack, asked.key, prove=asked.prove, replay=asked.replay):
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


def verify(path: Path, key_file: Path, *, prove: bool = False, replay: bool = False) -> list[str]:
    """Checks a pack, and returns what was found, in sentences. Raises BadPack or BadFile."""
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        raise BadFile(f"This needs {missing[0]}. Install tieout-client with its `verify` extra.")
    if (prove or replay) and not find_spec("resource"):
        raise BadFile("--prove and --replay need Linux or macOS, to confine the SQL. On Windows, use WSL.")
    # Imported here, since the client's other commands need only the standard library.
    from tieout_client.packs.reader import checked_pack

    with checked_pack(path, keys_in(key_file)) as pack:
        found = list(_findings(pack))
        if not (prove or replay):
            return [*found, _ONLY_SIGNATURES]
        # These cannot be imported on Windows.
        from tieout_client.packs import line_proofs, replays

        found += replays.replay(pack) if replay else []
        return [*found, *(line_proofs.prove_again(pack) if prove else [_ONLY_REPLAYED])]


def keys_in(path: Path) -> list["PublicKey"]:
    from tieout_client.proofs.notes import BadNote, PublicKey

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


def _findings(pack: "Pack") -> Iterator[str]:
    filing, journal = pack.filing, pack.journal
    yield f"Verified: {filing['title']}, {filing['entity']}, {filing['period']}, under the key {pack.members.key}"
    if not filing["is_whole"]:
        yield f"This pack has only the line {filing['lines'][0]['code']}."
    yield f"{len(pack.members.listed):,} files are as the server signed them."
    yield f"{len(journal.envelopes):,} entries are in its journal of {journal.checkpoint.size:,}."
    lines = ", ".join(f"{count:,} {status}" for status, count in sorted(pack.statuses.items()))
    yield f"Lines, as the server found them: {lines}. Their {pack.row_count:,} source rows agree with the bridges."
    signed = "; ".join(f"{each['meaning']} by {each['name']}" for each in filing["signatures"])
    yield f"Signed: {signed}." if signed else "Nobody has signed this filing."
    if filing["is_replaced"]:
        yield "This filing no longer stands: it was replaced or discarded."
    if worse := sum((each["since_signing"] or {}).get("status") in ("broken", "recorded") for each in filing["lines"]):
        yield f"Lines that are not proven on the evidence that came after signing: {worse:,}."
    states = Counter(each["state"] for each in filing["findings"])
    yield f"Findings: {states['open']:,} open, {states['waived']:,} waived."
    if revoked := len(journal.of_kind("proposal_revoked")):
        yield f"Revocations among its approvals: {revoked:,}. The workpaper has their dates."
    untested = {what: len(runs) for what, runs in pack.hops.untested.items()} | {
        "approvals against their wording, which is left out": len(pack.proposals_left_out),
        "lines against their rows, of which they are not a sum": pack.lines_without_sums,
        "entries against the journal's hashes, since secrets in them are masked": len(journal.masked),
        "lines against their signatures, since secrets in them are masked": pack.masked_lines,
    }
    yield from (f"Not tested here: {count:,} {what}." for what, count in untested.items() if count)
    if unapproved := sum(not run["approval"] for run in filing["runs"].values()):
        yield f"Runs that no approval covers: {unapproved:,}."
    for reason, count in Counter(each["left_out"] for each in filing["snapshots"].values() if each["left_out"]).items():
        yield f"Snapshots left out: {count:,}. {reason}"
