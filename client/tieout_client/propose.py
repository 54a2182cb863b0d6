"""Implements `tieout-client propose`, which proposes a change to a job."""

import argparse
import base64
import time
from pathlib import Path
from typing import Any

from tieout_client.api import Api
from tieout_client.files import read_bytes, read_text

ABOUT = (
    "Propose a change to a job, and show its checks and its effect on each line. "
    "It exits 1 if the change is refused or fails validation, 2 for bad input, and 3 if the server cannot be reached."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("namespace", metavar="NAMESPACE", help="the job's namespace")
    parser.add_argument("job", metavar="JOB", help="the job's name")
    parser.add_argument("--version", required=True, help="the version that its runs will declare, such as a git hash")
    parser.add_argument("--reason", required=True, help="why the change is needed, for the risk officer")
    parser.add_argument("--sql", type=Path, metavar="FILE", help="the new SQL; leave it out for a job that is code")
    parser.add_argument(
        "--stated-rule",
        action=argparse.BooleanOptionalAction,
        help="the job is code, and the SQL states its rule (default: as in the job's last run)",
    )
    parser.add_argument("--dialect", help="the SQL's dialect (default: that of the job's last run)")
    parser.add_argument(
        "--attach",
        action="append",
        type=Path,
        default=[],
        metavar="FILE",
        help="a file for the risk officer to read; repeat for more",
    )
    parser.add_argument(
        "--emergency",
        action="store_true",
        help="let it run at once and be approved afterwards; needs --ticket and --fallback-plan",
    )
    add_shared_arguments(parser)


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--parameter",
        action="append",
        type=_pair,
        metavar="NAME=VALUE",
        help="a parameter that it runs with; repeat for more",
    )
    parser.add_argument("--ticket", default="", help="the change's reference in your ticket system")
    parser.add_argument("--fallback-plan", default="", metavar="TEXT", help="what to do if the change goes wrong")
    parser.add_argument(
        "--author",
        default="",
        help="the username, full name or e-mail of whoever wrote the change, who then cannot decide on it",
    )
    parser.add_argument(
        "--wait",
        type=int,
        default=600,
        metavar="SECONDS",
        help="how long to wait for validation (default: %(default)s)",
    )


def run(asked: argparse.Namespace) -> int:
    body = {
        name: getattr(asked, name) for name in ("reason", "dialect", "ticket", "fallback_plan", "author", "emergency")
    }
    body |= {
        "job": {"namespace": asked.namespace, "name": asked.job},
        "transform_version": asked.version,
        "sql": read_text(asked.sql) if asked.sql else None,
        "stated_rule": asked.stated_rule,
        "parameters": asked.parameter and dict(asked.parameter),
        "attachments": [
            {"name": each.name, "content": base64.b64encode(read_bytes(each)).decode()} for each in asked.attach
        ],
    }
    api = Api()
    change_id = api.send("POST", "/changes", body)["id"]
    print(f"Proposed: {api.url}/changes/{change_id}", flush=True)
    change = wait_for_validation(api, change_id, time.monotonic() + asked.wait)
    _show(change)
    return 1 if change["state"] == "failed" else 0


def wait_for_validation(api: Api, change_id: int, deadline: float) -> dict[str, Any]:
    """Waits until a change's validation is over or the deadline has passed, and returns the change."""
    while (change := api.send("GET", f"/changes/{change_id}"))["state"] == "validating" and time.monotonic() < deadline:
        time.sleep(0.5)
    return dict(change)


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
