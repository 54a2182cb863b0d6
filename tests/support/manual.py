"""Runs the commands that the docs show."""

import re
import subprocess
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def commands(page, heading, language="sh"):
    """The shell blocks under one heading, or those in another language."""
    section = (DOCS / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    blocks = re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)
    assert blocks, f"{page} has no commands under {heading}"
    return "".join(blocks)


def shell(script, folder, environment, *, expect=0):
    """Returns what it prints."""
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr
