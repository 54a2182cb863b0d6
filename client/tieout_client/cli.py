"""Runs the `tieout-client` command."""

import argparse
import logging
import sys

from tieout_client import flush, propose, witness
from tieout_client.api import ServerRefused, ServerUnreachable
from tieout_client.dbt import command as dbt
from tieout_client.files import BadFile
from tieout_client.gate import command as gate
from tieout_client.packs import command as verify
from tieout_engine.versions import RELEASE

REFUSED, BAD_INPUT, UNREACHABLE = 1, 2, 3
_COMMANDS = {"dbt": dbt, "flush": flush, "gate": gate, "propose": propose, "verify": verify, "witness": witness}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tieout-client",
        description="Tieout's commands for pipelines, CI and examiners. All but verify need the server's address in "
        "TIEOUT_URL and an API token in TIEOUT_TOKEN.",
    )
    parser.add_argument("--version", action="version", version=f"tieout-client {RELEASE}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.ABOUT.partition(".")[0], description=module.ABOUT)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main() -> int:
    asked = make_parser().parse_args()
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("tieout-client: %(message)s"))
    logger = logging.getLogger("tieout_client")
    logger.addHandler(handler)
    logger.propagate = False  # dbt gives the root logger a handler, which would print each message again
    try:
        return int(asked.run(asked))
    except (ServerRefused, BadFile, ServerUnreachable, OSError) as problem:
        print(f"tieout-client: {problem}", file=sys.stderr)
        return {ServerRefused: REFUSED, ServerUnreachable: UNREACHABLE}.get(type(problem), BAD_INPUT)
