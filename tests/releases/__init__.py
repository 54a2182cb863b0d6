"""Holds today's code to what each release promised. CONTRIBUTING.md explains it."""

from pathlib import Path

FOLDER = Path(__file__).parent
ROOT = FOLDER.parents[1]
RELEASES = sorted(each.name for each in FOLDER.glob("[0-9]*"))
