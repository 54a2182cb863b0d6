"""The base class of every `tieout` command."""

import argparse
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from tieout_engine.errors import Refused


class TieoutCommand(BaseCommand):
    """A management command that hides Django's common options, and reports a refusal without a traceback."""

    requires_system_checks = []

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.suppressed_base_arguments = {
            *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
        }
        kwargs["formatter_class"] = argparse.HelpFormatter
        return super().create_parser(prog_name, subcommand.replace("_", "-"), **kwargs)

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Refused as refusal:
            raise CommandError(str(refusal)) from refusal

    def say(self, line: str = "") -> None:
        self.stdout.write(line + "\n")
        self.stdout.flush()


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)
