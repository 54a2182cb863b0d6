"""Opens an evidence pack, and runs the checks that need no replay."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tieout_client.packs import BadPack, require
from tieout_client.packs.consistency import Pack
from tieout_client.packs.journal import Journal
from tieout_client.packs.members import Members
from tieout_client.proofs.notes import PublicKey


@contextmanager
def checked_pack(path: Path, keys: Sequence[PublicKey]) -> Iterator[Pack]:
    """Opens and checks a pack. Whatever is wrong with it, here or in the block, is raised as BadPack."""
    require(not path.is_dir(), f"{path} is a folder. Verify the zip as it was downloaded.")
    try:
        _refuse_a_saved_reply(path)
        with zipfile.ZipFile(path) as archive:
            members = Members(archive, keys)
            yield Pack(members, Journal(members))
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
