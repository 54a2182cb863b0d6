import argparse
import time
from pathlib import Path

from tieout_client import propose
from tieout_client.api import Api, ServerRefused, ServerUnreachable
from tieout_client.emit import code
from tieout_client.files import BadFile
from tieout_client.gate.answers import Answer, GateClient
from tieout_client.gate.summary import summary

ABOUT = (
    "Ask whether SQL is approved to run, and print a summary in Markdown. "
    "It exits 0 if so, 1 if not, 2 for bad input, and 3 without an answer from the server."
)
_OPEN = ("validating", "validated", "failed", "returned")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="a dbt manifest or target folder, a SQL file named after its job, a folder of SQL files, or JOB=FILE",
    )
    parser.add_argument(
        "--namespace", default="", metavar="NS", help="the jobs' namespace, where a name alone fits several jobs"
    )
    parser.add_argument("--version", help="the version that the runs will declare (default: as the client's)")
    parser.add_argument("--propose", metavar="REASON", help="open a change for each version that needs one")
    propose.add_shared_arguments(parser)


def run(asked: argparse.Namespace) -> int:
    api = Api()
    label = asked.version or code.project_version(Path.cwd()) or "unversioned"
    questions = GateClient(api, label, asked.namespace, dict(asked.parameter or ()))
    try:
        answers = [answer for path in asked.paths for answer in questions.about(path)]
    except ServerRefused as refusal:
        raise (BadFile if refusal.status in (400, 409, 413) else ServerUnreachable)(str(refusal)) from refusal
    stopped = [each for each in answers if each.needs_approval]
    for answer in stopped:
        _find_or_open_change(api, answer, asked)
    deadline = time.monotonic() + asked.wait
    for answer in stopped:
        if answer.change:
            answer.change = propose.wait_for_validation(api, answer.change["id"], deadline)
    print(summary(answers, api.url))
    return 0 if all(each.allowed for each in answers) else 1


def _find_or_open_change(api: Api, answer: Answer, asked: argparse.Namespace) -> None:
    if answer.proposal:
        proposal = api.send("GET", f"/proposals/{answer.proposal}")
        if proposal["state"] in _OPEN and proposal["kind"] == "change":
            answer.change = proposal
        # Running CI again must not put a version back that was rejected or revoked.
        if proposal["state"] != "withdrawn":
            return
    if asked.propose:
        body = {name: getattr(asked, name) for name in ("ticket", "fallback_plan", "author")}
        body["reason"] = asked.propose
        try:
            answer.change = api.send("POST", "/changes", answer.version | body)
            answer.reasons[0] = "It is in regulatory scope, and this version is not approved."
        except ServerRefused as refusal:
            answer.reasons.append(f"No change could be opened. {refusal}")
