"""Finds the keys that SQL gives to encryption functions, as in `pgp_sym_decrypt(ssn, 'key')`.

The SQL can be of any dialect, cut short or quoted in an error, so this counts brackets and commas, and does not parse.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from lineage_app.formats.secrets.statements import Part, parts_of

# Which arguments hold a key, counted from 0.
_KEYS = {
    r"aead\.\w+|deterministic_(?:en|de)crypt\w*|(?:en|de)cryptbypassphrase": {0},
    r"dbms_crypto\.(?:(?:en|de)crypt|mac)|decryptby(?:cert|asymkey)|keys\.add_key_from_raw_bytes": {2},
    r"pgp_pub_decrypt(?:_bytea)?": {1, 2},
    r"(?:try_?)?(?:pgp_sym_|aes_|des_|sm4_)?(?:en|de)crypt(?:_(?:bytea|raw|iv|mysql|char|bit|binary))?": {1},
    r"hmac(?:_\w+)?": {1},
}
_FUNCTION = re.compile(rf"\b(?:{'|'.join(_KEYS)})\s*\(", re.IGNORECASE)
# These make a key of their first argument. Any other function, such as `current_setting('app.key')`, looks one up.
_CONVERSION = re.compile(
    r"(?:\w+\.)?(?:(?:try_|safe_)?cast(?:_to_raw)?|unhex|unbase64|decode|digest|md5|sha\d*|hextoraw|string_to_raw"
    r"|(?:convert_)?to_?\w*|from_?\w+|\w+_decode_\w+|keyset_from_json)",
    re.IGNORECASE,
)
# The dialects that have these take double quotes for a string.
_QUOTES_STRINGS = re.compile(r"aes_|des_|aead|deterministic|keys\.", re.IGNORECASE)
# ClickHouse names the cipher first, which moves the key along.
_MODE = re.compile(r"aes-\d+-\w+", re.IGNORECASE)
_TOKEN = re.compile(
    r"""
      (?P<literal> ''(?P<doubled> [^'\s,)|:][^']*+ )''(?=\s*[,)])  # in SQL that is itself a string
                 | (?P<hex_prefix>x)?' (?P<single> (?:[^'\\]++|\\.|'')*+ ) '?
                 | " (?P<double> [^"]*+ ) "? | \$\$ (?P<dollar> .*? ) (?:\$\$|\Z) | 0x (?P<hex> [0-9a-f]++ ) )
    | --[^\n]*+ | /\*.*?(?:\*/|\Z)
    | (?P<call> (?: (?<![\w.]) (?P<function> [\w.]++ ) \s*+ )? \( ) | (?P<name> \w++ ) (?P<arrow> \s*+ => )?
    | [,);]
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_ENDS_A_VALUE = re.compile(r"\s*(?:[,)+]|::|\|\||--|/\*|as\b|\Z)", re.IGNORECASE)
_TEMPLATE = re.compile(r"\$\{.*\}|\{\{.*\}\}|%(?:\(\w+\))?s")


@dataclass(frozen=True)
class Key:
    start: int
    end: int
    value: str
    # Put around the mask, where the literal's own notation cannot hold one.
    quote: str = ""


@dataclass
class _Call:
    keys: Collection[int]
    quotes_strings: bool
    argument: int = 0
    # Of the argument, if it is passed by name.
    name: str = ""

    @property
    def is_at_key(self) -> bool:
        if self.name:
            return bool(self.keys) and self.name.lower().endswith(("key", "keyset", "psw", "passphrase"))
        return self.argument in self.keys


def keys_in(text: str, *, is_sql: bool) -> Iterator[Key]:
    """Yields the encryption keys in a text, in order. In SQL, a call that starts in a string ends with it."""
    position, part, part_end = 0, Part.OPTIONS, 0
    parts = parts_of(text)
    while found := _FUNCTION.search(text, position):
        while is_sql and part_end <= found.start():
            part, piece = next(parts)
            part_end += len(piece)
        end = max(part_end - 1, found.end()) if part is Part.LITERAL else len(text)
        calls, position = [_call(found[0][:-1].strip(), None)], end
        for token in _TOKEN.finditer(text, found.end(), end):
            call = calls[-1]
            if token["call"]:
                calls.append(_call(token["function"] or "", call))
            elif token["arrow"]:
                call.name = token["name"]
            elif token[0].lower() == "select":  # which looks the key up
                call.keys = ()
            elif token[0] == ",":
                call.argument, call.name = call.argument + 1, ""
            elif token[0] == ")":
                calls.pop()
            elif call.argument == 0 and _MODE.fullmatch(token["single"] or ""):
                call.argument = -1
            elif token["literal"] and call.is_at_key and (key := _key(token, call)):
                yield key
            if not calls or token[0] == ";":
                position = token.end()
                break


def _call(function: str, outer: _Call | None) -> _Call:
    for pattern, keys in _KEYS.items():
        if re.search(rf"\b(?:{pattern})\Z", function, re.IGNORECASE):
            return _Call(keys, bool(_QUOTES_STRINGS.search(function)))
    if not (outer and outer.is_at_key):
        return _Call((), False)
    if function.lower() in ("", "concat", "coalesce"):
        return _Call(range(100), outer.quotes_strings)
    return _Call({0} if _CONVERSION.fullmatch(function) else (), outer.quotes_strings)


def _key(token: re.Match[str], call: _Call) -> Key | None:
    kind = next(each for each in ("doubled", "single", "double", "dollar", "hex") if token[each] is not None)
    is_a_column = kind == "double" and not call.quotes_strings
    if is_a_column or _TEMPLATE.fullmatch(token[kind]) or not _ENDS_A_VALUE.match(token.string, token.end()):
        return None
    if kind == "hex" or token["hex_prefix"]:
        return Key(*token.span(), token[kind], "'")
    return Key(*token.span(kind), token[kind])
