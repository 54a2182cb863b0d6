"""Finds the passwords in a command that is given as a list, such as `["mysql", "-u", "etl", "-p", "…"]`."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from lineage_app.formats.secrets.names import Secrecy, secrecy_of

# What comes before a password, for each program. The flag and its value can be one argument or two.
_BEFORE_PASSWORD = {
    **dict.fromkeys(("mysql", "mysqldump", "mariadb", "sshpass", "beeline", "login"), re.compile(r"-p[ =]?")),
    **dict.fromkeys(("mongo", "mongosh", "mongodump", "mongoexport", "mongoimport"), re.compile(r"-p[ =]?")),
    **dict.fromkeys(("sqlcmd", "bcp", "isql"), re.compile(r"-P ?")),
    "curl": re.compile(r"(?:-u ?|--user[ =])[^:]*:"),
    "redis-cli": re.compile(r"-a "),
}
# To these, `-p` means something else.
_OTHER_PROGRAMS = frozenset({"cp", "mkdir", "mvn", "papermill", "pg_dump", "psql", "pytest", "scp", "ssh", "tar"})
# A port, a period, a path, an address or a setting.
_NO_PASSWORD = re.compile(r"[\d:.-]+(?:/tcp|[ T][\d:.+Z-]+)?|\d{4}-?Q\d|(?:[.~]*/|\w+://).*|[a-z_.]+=[^=].*|\{\{.*")
_STRING = r"""(?P<quote>\\?['"])(?P<value>(?:(?!(?P=quote))(?:\\.|[^\\])){0,2000})(?P=quote)"""
_ITEM = re.compile(rf"\s*+(?:{_STRING}|[^'\"\[\],]++)\s*+(?:,|(?=\]))", re.DOTALL)


def passwords_among(arguments: Sequence[str]) -> Iterator[tuple[int, int, Secrecy]]:
    """Yields the position of each argument that ends in a secret, and where in the argument that starts."""
    program = ""
    for position, (flag, argument) in enumerate(pairwise(["", *arguments])):
        before = _BEFORE_PASSWORD.get(program)
        if before and (found := before.match(argument)):
            yield position, found.end(), Secrecy.CERTAIN
        elif not flag.startswith("-") or "=" in flag or argument.startswith("--"):
            pass
        elif secrecy := secrecy_of(flag):
            yield position, 0, secrecy
        elif before and (found := before.match(f"{flag} {argument}")) and found.end() > len(flag):
            if not re.fullmatch(r"-\w", argument):  # a bare `mysql -p` asks for the password
                yield position, found.end() - len(flag) - 1, Secrecy.CERTAIN
        elif (
            flag == "-p" and not program and not re.fullmatch(r"-\w", argument) and not _NO_PASSWORD.fullmatch(argument)
        ):
            yield position, 0, Secrecy.DECISIVE
        name = re.split(r"[/\\]", argument)[-1].removesuffix(".exe")
        if name in _BEFORE_PASSWORD or name in _OTHER_PROGRAMS:
            program = program if flag.startswith("-") and program not in ("", "sshpass") else name


def lists_in(text: str) -> Iterator[list[re.Match[str]]]:
    """Yields the items of each list that is written out as JSON or Python. A string's text is its group `value`."""
    position = 0
    while position := text.find("[", position) + 1:
        items = []
        while item := _ITEM.match(text, position):
            items.append(item)
            position = item.end()
        yield items
