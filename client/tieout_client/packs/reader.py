"""Opens an evidence pack, runs the checks that need no replay, and says what they found."""

import csv
import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tieout_client.packs import BadPack, require, some_of
from tieout_client.packs.consistency import Pack
from tieout_client.packs.journal import Journal
from tieout_client.packs.members import Members
from tieout_client.proofs.notes import PublicKey


@contextmanager
def checked_pack(path: Path, keys: Sequence[PublicKey], scratch: Path | None = None) -> Iterator[Pack]:
    """Opens and checks a filing's pack. Whatever is wrong with it, here or in the block, is raised as BadPack."""
    with signed_members(path, keys) as members, checked_filing(members, scratch) as pack:
        yield pack


@contextmanager
def checked_filing(members: Members, scratch: Path | None = None) -> Iterator[Pack]:
    """Checks a filing's members. Its rows are unzipped in `scratch`, or else in the temporary folder."""
    with TemporaryDirectory(prefix="tieout-", dir=scratch) as folder:
        yield Pack(members, Journal(members), Path(folder))


@contextmanager
def signed_members(path: Path, keys: Sequence[PublicKey]) -> Iterator[Members]:
    """Opens a pack of either kind. Whatever is wrong with it, here or in the block, is raised as BadPack."""
    require(not path.is_dir(), f"{path} is a folder. Verify the zip as it was downloaded.")
    try:
        _refuse_a_saved_reply(path)
        with zipfile.ZipFile(path) as archive:
            yield Members(archive, keys)
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError) as error:
        raise BadPack(f"{path.name} is damaged or cut short, or is not a zip: {error}") from error
    except OSError as error:
        raise BadPack(f"{path.name} cannot be read: {error.strerror or error}.") from error
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, csv.Error) as error:
        told = f"{type(error).__name__}: {error}"
        raise BadPack(f"{path.name} is damaged, or its content is not a pack's ({told}).") from error


def _refuse_a_saved_reply(path: Path) -> None:
    """Refuses JSON or a web page. `curl -o` also saves a 202, a refusal or a sign-in page under the pack's name."""
    with path.open("rb") as file:
        is_reply = file.read(64).lstrip().startswith((b"{", b"<")) and not zipfile.is_zipfile(file)
    require(not is_reply, f"{path.name} is JSON or a web page, not a zip. Download it again, until the status is 200.")


def findings(pack: Pack) -> Iterator[str]:
    filing, journal = pack.filing, pack.journal
    yield f"Verified: {filing['title']}, {filing['entity']}, {filing['period']}, under the key {pack.members.key}"
    if not filing["is_whole"]:
        yield f"This pack has only the line {filing['lines'][0]['code']}."
    yield f"{len(pack.members.listed):,} files are as the server signed them."
    yield f"{len(journal.envelopes):,} entries are in its journal of {journal.checkpoint.size:,}."
    lines = ", ".join(f"{count:,} {status}" for status, count in sorted(pack.statuses.items()))
    yield f"Lines, as the server found them: {lines}. Their {pack.row_count:,} source rows agree with the bridges."
    if pack.blanks_with_values:
        yield f"Lines left blank although their cells have a value: {some_of(pack.blanks_with_values)}."
    signed = "; ".join(f"{each['meaning']} by {each['name']}" for each in filing["signatures"])
    yield f"Signed: {signed}." if signed else "Nobody has signed this filing."
    if filing["is_replaced"]:
        yield "This filing no longer stands: it was replaced or discarded."
    if worse := sum((each["since_signing"] or {}).get("status") in ("broken", "recorded") for each in filing["lines"]):
        yield f"Lines that are not proven on the evidence that came after signing: {worse:,}."
    states = Counter(each["state"] for each in filing["findings"])
    yield f"Findings: {states['open']:,} open, {states['waived']:,} waived."
    if outcomes := Counter(each["outcome"] for each in filing.get("tests", ())):
        yield f"Tests of its data: {', '.join(f'{count:,} {outcome}' for outcome, count in outcomes.items())}."
    if revoked := len(journal.of_kind("proposal_revoked")):
        yield f"Revocations among its approvals: {revoked:,}. The workpaper has their dates."
    untested = {what: len(runs) for what, runs in pack.hops.untested.items()} | {
        "approvals against their wording, which is left out": len(pack.proposals_left_out),
        "results of tests against their events, which are left out or masked": pack.tests_left_out,
        "lines against their rows, of which they are not a sum": pack.lines_without_sums,
        "entries against the journal's hashes, since secrets in them are masked": len(journal.masked),
        "lines against their signatures, since secrets in them are masked": pack.masked_lines,
    }
    yield from (f"Not tested here: {count:,} {what}." for what, count in untested.items() if count)
    if unapproved := sum(not run["approval"] for run in filing["runs"].values()):
        yield f"Runs that no approval covers: {unapproved:,}."
    for reason, count in Counter(each["left_out"] for each in filing["snapshots"].values() if each["left_out"]).items():
        yield f"Snapshots left out: {count:,}. {reason}"
