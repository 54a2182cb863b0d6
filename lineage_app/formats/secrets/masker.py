"""Replaces the secrets in a text or a JSON document, and leaves logic and data as they are."""

import hmac
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from lineage_app.formats.secrets.arguments import lists_in, passwords_among
from lineage_app.formats.secrets.ciphers import keys_in
from lineage_app.formats.secrets.names import Secrecy, may_hold_a_secret, secrecy_of
from lineage_app.formats.secrets.statements import Part, parts_of
from tieout_engine.formats import json_text
from tieout_engine.text import MASK, TAGGED_MASK

_OPTION = re.compile(
    r"""
    (?<![\w./$-]) (?P<name> [\w.-]{3,200}+ )
    (?: \\?['"]? \]? \s{0,40}+ (?: => | := | = | :(?=[\s'"\\]) ) \s{0,40}+  # name=value, "name": "value"
      | ['"] \s{0,40}+ (?P<comma>,) \s{0,40}+ (?=['"])                      # .option("name", "value")
      | (?i: (?<=-key) | (?<=-token) ) :                                    # X-Api-Key:value
      | (?P<space> ['"]? [ \t]{1,40}+ (?i: to\ (?=') )? )                   # PASSWORD 'value', --password value
    )
    """,
    re.VERBOSE,
)
_OPTION_VALUE = re.compile(
    r"""
    (?: [NEbr] (?=['"]) )?
    (?P<value> '(?:[^'\\]++|\\.|'')*'? | "(?:[^"\\]++|\\.)*"?
             | \\"[^"]*?(?=\\"|\Z)     # JSON inside a string
             | \{[^{}]{0,256}\}        # ODBC
             | (?: (?:Bearer|Basic|Token)\ )? [^\s;&'"({\[=>] (?: [^\s;&'"),]++ | [),]\w | &(?![\w.-]+=) )* )
    """,
    re.VERBOSE | re.DOTALL,
)
_SETTER = re.compile(r"""(?:set|option|config|put|Property)\(\s*['"]\Z""")
# Secrets that are known by their place, and need no name.
_PLACES = [
    re.compile(pattern, re.IGNORECASE | re.VERBOSE)
    for pattern in (
        r""":// [^\s:/@'"]{0,256} (?: : | @[\w.-]{1,256}: (?!\d+[;?]) )  # the user can be an e-mail address
            (?P<value> [^\s/'"]{1,256} | (?!\d+/) [a-z0-9][a-z0-9+/=]{15,256} ) @""",
        r"""\b https?:// (?P<value> (?:gh[posu]_|github_pat_|glpat-) [\w-]{16,256} | [a-z0-9]{32,256} ) @""",
        r"""(?: oracle:\w{3,4}: | \b(?:sqlplus|sqlldr|expdp|impdp)\ (?:-\w+\ |userid=)? ) [\w$\#]{1,128} /
            (?P<value> "[^"]{1,256}" | [^\s'"]{1,256} ) @""",
        r"""(?: (?: [?&;'"] | \A ) (?: sig | x-amz-signature | x-goog-signature ) | [?&]signature | [?&;]accountkey ) =
            (?P<value> [^\s;&'"]+ )""",
        # Teradata's first option, Go's address of a MySQL server, and XML.
        r"""teradata://[^\s/]{1,256}/password= (?P<value> [^\s,;'"]+ )""",
        r""": (?P<value> [^\s:'"]{1,256} ) @tcp\(""",
        r"""<password> (?P<value> [^<]{1,256} ) </""",
        # On a command line.
        r"""\b (?: curl\ [^\n]{0,500}? (?<=\ )(?:-u|--user)\ ['"]?[^\s:]{1,256}:
                 | mysql(?:dump)?\ [^\n]{0,500}? (?<=\ )(?-i:-p) | (?:sqlcmd|bcp)\ [^\n]{0,500}? (?<=\ )(?-i:-P)\ ?
                 | beeline\ [^\n]{0,500}? (?<=\ )-p\  | sshpass\ -p\ ? | (?<=\.)logon\ [^\s,]{1,256},\ ? )
            (?P<value> '[^']*' | "[^"]*" | [^\s;'"]+ )""",
        # ClickHouse's table functions.
        r"""(?: 'AKIA\w{16}' \s*, | \b(?:mysql|postgresql)\( (?:\s*'[^']{0,256}'\s*,){4} ) \s* (?P<value> '[^']*' )""",
        # Tokens that are known by their shape.
        r"""(?: \bbearer\ (?=[\w-]{0,40}\d) | hooks\.slack\.com/services/ ) (?P<value> [\w.+/=-]{20,} )""",
        r"""(?<![\w-]) (?P<value> (?-i: ghp_\w{36} | xox[abp]-[\w-]{20,} | AIza[\w-]{35} | eyJ[\w-]++\.eyJ[\w.-]+))""",
        r"""\b identified \s+ (?: with \s+ \w+ \s+ )? by \s+ (?P<value> '[^']*' | "[^"]*" | [^\s;'"]+ )""",
        r"""-----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY----- (?P<value> (?:[^-'"]++|-(?!-))+ )""",
    )
]
_ADDRESS_OR_CONNECTION = re.compile(r"""['"`]+\s*(?:[a-z][\w+.-]*:[/\w]|[\w .]+=[^\s;]+[; ].*=)""", re.I | re.DOTALL)
# A mask, a switch, a column's type, or the address of a token on a blockchain.
_NO_SECRET = re.compile(
    rf"{re.escape(MASK)}.*|true|false|null|none|(?:string|text|varchar)(?:\(\d+)?>*|0x[0-9a-f]{{40}}", re.I | re.DOTALL
)
_GENERATED = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+/=-]{20,}")
_SHORTEST_TOKEN, _SHORTEST_TOKEN_IN_LOGIC = 6, 12


class Role(Enum):
    """Says what a text is to Tieout, which decides how boldly it can be masked."""

    # Only ever shown, such as an error or Spark's settings.
    NOTE = auto()
    # Part of a run's version: SQL, parameters and names.
    LOGIC = auto()
    # A column's formula, which is all query.
    EXPRESSION = auto()


_ROLES = {
    **dict.fromkeys(("query", "sql", "parameters", "args", "name", "namespace", "tags"), Role.LOGIC),
    **dict.fromkeys(("columnLineage", "lineage", "column_edges"), Role.LOGIC),
    **dict.fromkeys(("transformations", "transformationDescription", "expression"), Role.EXPRESSION),
}


@dataclass(frozen=True)
class Masker:
    """Masks secrets. A credential becomes `***`, so changing a password makes no new version.

    What may instead be part of the logic becomes `***#` and a digest under `key`. Two queries that differ there then
    keep different fingerprints, and the engine knows not to replay either.
    """

    # Called only for such a digest, which few texts need.
    key: Callable[[], bytes]

    def event(self, value: Any, role: Role = Role.NOTE) -> Any:
        """Masks a JSON document from outside."""
        if isinstance(value, str):
            return self.text(value, role)
        if isinstance(value, list):
            masked = self._arguments([str(each) if type(each) in (str, int) else "" for each in value], role)
            return [masked.get(position) or self.event(each, role) for position, each in enumerate(value)]
        if not isinstance(value, dict):
            return value
        # Parameters and environment variables come as {"key" or "name": …, "value": …}.
        names: dict[str, str] = {"value": str(value.get("key") or value.get("name"))} if "value" in value else {}
        return {key: self._named(names.get(key) or key, each, _ROLES.get(key, role)) for key, each in value.items()}

    def parameters(self, parameters: dict[str, str]) -> dict[str, str]:
        return {name: self._named(name, value, Role.LOGIC) for name, value in parameters.items()}

    def record(self, value: Any, name: str = "") -> Any:
        """Masks one of Tieout's own documents. Its keys can be a report's codes or columns, so none names a secret."""
        if isinstance(value, list):
            return [self.record(each, name) for each in value]
        if not isinstance(value, dict):
            return self.text(value, _ROLES.get(name, Role.LOGIC)) if isinstance(value, str) else value
        if name == "parameters":
            return self.parameters(value)
        return {self.text(key): self.record(each, key) for key, each in value.items()}

    def stored(self, content: bytes, *, is_event: bool = True) -> bytes:
        """Masks JSON that an earlier release stored. Returns the very same bytes if it has no secret."""
        document = json_text.read_accepted(content)
        if not may_hold_a_secret(json_text.canonical(document).decode()):
            return content
        clean = self.event(document) if is_event else self.record(document)
        return content if clean == document else json.dumps(clean).encode()

    def text(self, text: str, role: Role = Role.LOGIC) -> str:
        if len(text) < 5 or not may_hold_a_secret(text):
            return text
        text = self._cipher_keys(text, Role.NOTE if role is Role.NOTE else Role.LOGIC)
        if role is Role.NOTE:
            return self._options(text, role)
        return "".join(self._part(*each) for each in parts_of(text, is_expression=role is Role.EXPRESSION))

    def _cipher_keys(self, text: str, role: Role) -> str:
        pieces, done = [], 0
        for key in keys_in(text, is_sql=role is not Role.NOTE):
            if (masked := self._masked(key.value, Secrecy.DECISIVE, role)) != key.value:
                pieces += [text[done : key.start], key.quote, masked, key.quote]
                done = key.end
        return "".join([*pieces, text[done:]])

    def _arguments(self, arguments: list[str], role: Role) -> dict[int, str]:
        """Returns the arguments that masking changes, by their position."""
        if not any(each.startswith("-") for each in arguments):
            return {}
        masked = {
            position: arguments[position][:start] + self._masked(arguments[position][start:], secrecy, role)
            for position, start, secrecy in passwords_among(arguments)
        }
        return {position: each for position, each in masked.items() if each != arguments[position]}

    def _lists(self, text: str, role: Role) -> str:
        pieces, done = [], 0
        for items in lists_in(text):
            for position, masked in self._arguments([item["value"] or "" for item in items], role).items():
                pieces += [text[done : items[position].start("value")], masked]
                done = items[position].end("value")
        return "".join([*pieces, text[done:]])

    def _part(self, part: Part, text: str) -> str:
        if part is Part.OPTIONS:
            return self._options(text, Role.LOGIC)
        is_address = part is Part.LITERAL and _ADDRESS_OR_CONNECTION.match(text)
        return self._options(text, Role.EXPRESSION) if is_address else text

    def _named(self, name: str, value: Any, role: Role) -> Any:
        secrecy = type(value) in (str, int) and secrecy_of(name)
        if secrecy and (masked := self._masked(str(value), secrecy, role)) != str(value):
            return masked
        return self.event(value, role)

    def _options(self, text: str, role: Role) -> str:
        text = self._lists(text, role)
        for place in _PLACES:
            text = place.sub(lambda found: self._with_mask(found, Secrecy.CERTAIN, role), text)
        pieces, done = [], 0
        for option in _OPTION.finditer(text):
            if option.start() < done or not (secrecy := secrecy_of(option["name"])):
                continue
            if (found := _OPTION_VALUE.match(text, option.end())) and _is_given(option, found["value"]):
                in_address = text[option.start() - 1 : option.start()] in ("?", "&", ";")
                if (masked := self._with_mask(found, secrecy, role, in_address=in_address)) != found[0]:
                    pieces += [text[done : found.start()], masked]
                    done = found.end()
        return "".join([*pieces, text[done:]])

    def _with_mask(self, found: re.Match[str], secrecy: Secrecy, role: Role, *, in_address: bool = False) -> str:
        """Returns the match with its `value` masked, inside any quotes that it has."""
        whole, value = found[0], found["value"].lstrip("\\").strip("'\"")
        start = whole.index(value, found.start("value") - found.start())
        return whole[:start] + self._masked(value, secrecy, role, in_address=in_address) + whole[start + len(value) :]

    def _masked(self, value: str, secrecy: Secrecy, role: Role, *, in_address: bool = False) -> str:
        shortest = _SHORTEST_TOKEN if role is Role.NOTE or in_address else _SHORTEST_TOKEN_IN_LOGIC
        if not value or _NO_SECRET.fullmatch(value) or (secrecy < Secrecy.CERTAIN and len(value) < shortest):
            return value
        if secrecy is Secrecy.DOUBTFUL and role is not Role.NOTE and not _GENERATED.fullmatch(value):
            return value
        if role is Role.EXPRESSION and not re.search(r"\w{3}", value):  # the start of a pattern, such as `%`
            return value
        if role is Role.NOTE or (role is Role.LOGIC and secrecy is Secrecy.CERTAIN):
            return MASK
        return TAGGED_MASK + hmac.new(self.key(), value.encode(errors="surrogatepass"), "sha256").hexdigest()[:16]


def _is_given(option: re.Match[str], value: str) -> bool:
    """Returns whether the text gives this value to the name, and does not just have one word after another."""
    if option["comma"]:
        return bool(_SETTER.search(option.string, max(option.start() - 40, 0), option.start()))
    if option["space"]:
        if option["name"].startswith("--"):
            return not value.startswith("--")
        is_quoted = value.startswith(("'", '"', "$$"))
        return is_quoted and option["name"].lower() != "credentials"  # Redshift's holds more options
    # After an empty value, the next line's first word is another option.
    return value[0] in "'\"\\" or "\n" not in option[0]
