"""The signing key, in a file that the database knows nothing of, with the public halves of the keys before it."""

import secrets
from pathlib import Path

import msgspec
from django.conf import settings

from lineage_app.core.errors import WrongState
from lineage_app.core.storage import write_secret
from lineage_app.journal.sealing.models import Checkpoint
from tieout_client.proofs.notes import PrivateKey, PublicKey


class Retired(msgspec.Struct):
    public: str
    # It signed no larger tree than this.
    last_size: int


class Keys(msgspec.Struct):
    # The journal's, which is the first line of each checkpoint.
    name: str
    seed: bytes
    retired: list[Retired] = []
    # Checkpoints under earlier names belong to a history that this one is known not to continue.
    first_size: int = 0

    @property
    def current(self) -> PrivateKey:
        return PrivateKey(self.name, self.seed)

    @property
    def public_keys(self) -> list[PublicKey]:
        """Returns the current and the retired public keys, newest first."""
        return [self.current.public, *(PublicKey.read(each.public) for each in reversed(self.retired))]

    def may_have_signed(self, key: PublicKey, size: int) -> bool:
        return all(size <= each.last_size for each in self.retired if each.public == str(key))


def key_file() -> Path:
    return Path(settings.TIEOUT_JOURNAL_KEY or settings.TIEOUT_HOME / "journal-key")


def new_name() -> str:
    return f"tieout/{secrets.token_hex(8)}"


def load_keys() -> Keys:
    """Returns the keys, which are made on first use. Once anything is signed, a missing file raises WrongState."""
    path = key_file()
    if not path.exists() and not Checkpoint.objects.exists():
        save_keys(Keys(new_name(), secrets.token_bytes(32)), replace=False)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Keys)
    except (OSError, msgspec.MsgspecError) as error:
        raise WrongState("The journal's key cannot be read. Restore its file, journal-key, from a backup.") from error


def save_keys(keys: Keys, *, replace: bool) -> None:
    write_secret(key_file(), msgspec.json.encode(keys), replace=replace)
