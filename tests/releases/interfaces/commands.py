"""Both programs' commands, with their flags and arguments."""

import argparse

from django.core.management import get_commands, load_command_class

from lineage_app.core.commands import TieoutCommand
from tieout_client.cli import make_parser


def describe():
    client = make_parser()
    [of_client] = (each.choices for each in client._actions if each.nargs == argparse.PARSER)
    described = {f"tieout-client {name}": describe_one(parser) for name, parser in of_client.items()}
    of_django = describe_one(TieoutCommand().create_parser("tieout", "any"))
    for name, app in get_commands().items():
        if app.startswith(("lineage_app.", "reviews.")):
            arguments = describe_one(load_command_class(app, name).create_parser("tieout", name))
            described[f"tieout {name.replace('_', '-')}"] = {
                key: each for key, each in arguments.items() if of_django.get(key) != each
            }
    return described


def describe_one(parser):
    """A positional argument goes by its number, since its name is never typed."""
    described, position = {}, 0
    for action in parser._actions:
        if isinstance(action, argparse._HelpAction):
            continue
        position += not action.option_strings
        for name in action.option_strings or [f"argument {position}"]:
            described[name] = {
                "action": type(action).__name__.strip("_").removesuffix("Action"),
                "values": action.nargs,
                "default": None if action.default is None else str(action.default),
                "choices": action.choices and sorted(map(str, action.choices)),
                "is_required": action.required and action.nargs not in ("*", argparse.REMAINDER),
            }
    return described


def breaks(old, new):
    found = []
    for command, arguments in old.items():
        if command not in new:
            found.append(f"{command} is gone")
        else:
            found += [f"{command}: {each}" for each in _argument_breaks(arguments, new[command])]
    return found


def _argument_breaks(old, new):
    for name, now in new.items():
        if now["is_required"] and not old.get(name, {}).get("is_required"):
            yield f"{name} has become required"
    for name, was in old.items():
        if (now := new.get(name)) is None:
            yield f"{name} is gone"
            continue
        if now["action"] != was["action"] or now["values"] not in (was["values"], *_WIDER.get(was["values"], ())):
            yield f"{name} takes its values another way"
        if not was["is_required"] and now["default"] != was["default"]:
            yield f"{name} no longer defaults to {was['default']}"
        if now["choices"] and not (was["choices"] and set(was["choices"]) <= set(now["choices"])):
            yield f"{name} has fewer choices"


_WIDER = {None: ("?",), "+": ("*",)}
