"""The `tieout-client` command."""

import argparse
import sys

from tieout_client import proposing
from tieout_client.api import ServerRefused, ServerUnreachable

REFUSED, BAD_USAGE, UNREACHABLE = 1, 2, 3


def main() -> int:
    parser = argparse.ArgumentParser("tieout-client", description="The server is in TIEOUT_URL and TIEOUT_TOKEN.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    about = "Propose a change to a job, and show its checks and its effect in dollars."
    propose = commands.add_parser("propose", help=about, description=about)
    proposing.add_arguments(propose)
    propose.set_defaults(run=proposing.run)
    asked = parser.parse_args()
    try:
        return int(asked.run(asked))
    except (ServerRefused, proposing.BadFile, ServerUnreachable) as problem:
        print(f"tieout-client: {problem}", file=sys.stderr)
        return {ServerRefused: REFUSED, proposing.BadFile: BAD_USAGE}.get(type(problem), UNREACHABLE)
