"""tieout-client propose"""

import argparse
import base64
import codecs
import time
from pathlib import Path
from typing import Any

from tieout_client.api import Api


class BadFile(Exception):
    """The message names the file and the cause."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("namespace", help="the job's")
    parser.add_argument("job")
    parser.add_argument("--version", required=True, help="as its runs will declare it: a git hash")
    parser.add_argument("--reason", required=True)
    parser.add_argument("--sql", type=Path, metavar="FILE", help="leave it out for a job that is code")
    parser.add_argument("--dialect", help="the default is that of the job's last run")
    parser.add_argument("--parameter", action="append", type=_pair, metavar="NAME=VALUE", help="repeat it for each")
    parser.add_argument("--ticket", default="")
    parser.add_argument("--fallback-plan", default="")
    parser.add_argument("--author", default="", help="their username or e-mail; they cannot then decide on it")
    parser.add_argument("--attach", action="append", type=Path, default=[], metavar="FILE", help="repeat it for more")
    parser.add_argument("--emergency", action="store_true", help="it may run at once, and has to be ratified")
    parser.add_argument("--wait", type=int, default=600, metavar="SECONDS", help="for validation; the default is 600")


def run(asked: argparse.Namespace) -> int:
    body = {
        name: getattr(asked, name) for name in ("reason", "dialect", "ticket", "fallback_plan", "author", "emergency")
    }
    body |= {
        "job": {"namespace": asked.namespace, "name": asked.job},
        "transform_version": asked.version,
        "sql": read_sql(asked.sql) if asked.sql else None,
        "parameters": asked.parameter and dict(asked.parameter),
        "attachments": [
            {"name": each.name, "content": base64.b64encode(_read(each)).decode()} for each in asked.attach
        ],
    }
    api = Api()
    path = f"/changes/{api.send('POST', '/changes', body)['id']}"
    print(f"Proposed: {api.url}{path}", flush=True)
    deadline = time.monotonic() + asked.wait
    while (change := api.send("GET", path))["state"] == "validating" and time.monotonic() < deadline:
        time.sleep(0.5)
    _show(change)
    return 1 if change["state"] == "failed" else 0


def read_sql(path: Path) -> str:
    """The same SQL, however an editor saved it."""
    content = _read(path)
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        sql = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadFile(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from error
    if "\x00" in sql or not sql.strip():
        raise BadFile(f"{path} is empty, or is not text. Save the SQL as UTF-8.")
    return sql.replace("\r\n", "\n").replace("\r", "\n")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadFile(f"{path} cannot be read: {error.strerror}.") from error


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("write it as NAME=VALUE")
    return name, value


def _show(change: dict[str, Any]) -> None:
    print(f"State: {change['state']}")
    for check in change["checks"]:
        print(f"{check['name'].capitalize()}: {check['result'].replace('_', ' ')}", *check["notes"], sep="\n  ")
    for line in change["impact"]:
        if line["before"] != line["after"]:
            print(f"{line['report']} {line['entity']} {line['code']}: {line['before']} -> {line['after']}")
