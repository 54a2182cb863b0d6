"""Judges from the name of an option or a parameter whether it holds a secret."""

import re
from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache

# Each text that has a secret holds one of these, or names a kind of key. Most events hold none, and are not searched.
_HINTS = (
    *("pass", "pw", "secret", "token", "credential", "authorization", "identified", "cookie", "_pat", "user.info"),
    *("@", "sig=", "signature=", "fs.azure.", "private key-", "bearer ", "eyj", "ghp_", "xox", "aiza", "hooks.slack"),
    *("crypt", "aead.", "hmac", "add_key_from", '"-p', "'-p", "redis-cli"),
    *("curl", "mysql ", "mysql(", "mysqldump", "postgresql(", "sqlcmd ", "bcp ", "beeline ", ".logon", "akia"),
)


def _key_of(*kinds: str) -> str:
    """Returns a pattern that starts with a plain word, which is quick to look for."""
    return f"key(?:{'|'.join(f'(?<={kind}{gap}key)' for kind in kinds for gap in ('', '[._-]'))})"


_SECRET_KEY = _key_of("access", "api", "encryption", "fernet", "private", "sas", "secret", "signing", "symmetric")
# A warehouse gives these names to the keys of its rows, too.
_DOUBTFUL_KEY = _key_of("account", "app", "auth", "license", "master", "ssh", "storage", "subscription")
_has_a_secret_key = re.compile(f"key(?:{_SECRET_KEY[3:]}|{_DOUBTFUL_KEY[3:]})").search

_CERTAIN = re.compile(
    rf"""
    (?: password | passwd | passphrase | pwd | secret | basic\.auth\.user\.info
      | (?: db | database | ftp | mysql | oracle | pg | postgres | proxy | redis | smtp | store ) [._-]? (?:pass|pw)
      | {_SECRET_KEY} | (?: azure | storage | service ) .{{0,20}} account [._-]? key | azure .{{0,20}} {_DOUBTFUL_KEY}
      | (?: access | api | auth | bearer | oauth | refresh | sas | security | session ) [._-]? token
      | (?: aws | azure | databricks | dbt | github | gitlab | motherduck | slack | tieout ) .{{0,20}} token
    ) \Z
    | \A dbt_env_secret_
    # Hadoop's options for Azure end with the name of the account.
    | \b fs\.azure\. (?: account\.key | sas | account\.oauth2\.client\.secret ) \. (?! token\.provider )
    """,
    re.VERBOSE,
)
_POSSIBLE = re.compile(r"(?:token|credentials?|authorization)\Z")
_DOUBTFUL = re.compile(
    rf"""
    (?: {_DOUBTFUL_KEY} | (?<![a-z]) (?:pass|passcode|pw|cookie) | _pat
      | (?: password | secret | private_key ) _ (?! \w*(?:name|id|arn|file|path|scope) \Z ) \w+
    ) \Z
    """,
    re.VERBOSE,
)
_SWITCH = re.compile(r"(?:is|has|use)_\w+")


class Secrecy(IntEnum):
    NONE = 0
    # `master_key` is more often a row's key than a credential.
    DOUBTFUL = 1
    # `token` can name a credential, or an asset that a query selects.
    POSSIBLE = 2
    CERTAIN = 3
    # A secret that may also decide a result, as a cipher's key does.
    DECISIVE = 4


@lru_cache(maxsize=4096)
def _secrecy(name: str) -> Secrecy:
    if _CERTAIN.search(name):
        return Secrecy.DOUBTFUL if _SWITCH.fullmatch(name) else Secrecy.CERTAIN
    if _POSSIBLE.search(name):
        return Secrecy.POSSIBLE
    return Secrecy.DOUBTFUL if _DOUBTFUL.search(name) else Secrecy.NONE


def secrecy_of(name: str) -> Secrecy:
    return _secrecy(name[-200:].lower())


def may_hold_a_secret(text: str) -> bool:
    lowered = text.lower()
    return any(map(lowered.__contains__, _HINTS)) or bool(_has_a_secret_key(lowered))


def secret_screen() -> Callable[[bytes], bool]:
    """Returns `may_hold_a_secret` for many JSON documents that differ mostly in their numbers.

    No hint has a digit or a brace, so it leaves out the digits, and searches each distinct object once.
    """
    may_hold = lru_cache(4096)(lambda piece: may_hold_a_secret(piece.decode()))
    return lambda content: any(map(may_hold, content.translate(None, b"0123456789").split(b"}")))
