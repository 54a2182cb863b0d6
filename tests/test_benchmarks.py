"""The benchmarks that call the server's code directly still run. Each checks its own answers, and nothing is timed."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["gate 24 1", "drill_down 1000", "incidents 2 1000 100", "streams 8 400", "workbooks 600"]
)
def test_a_benchmark_runs_on_a_small_input(command):
    name, *size = command.split()
    arguments = [sys.executable, "-m", f"benchmarks.{name}", *size]
    done = subprocess.run(arguments, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=300)
    assert (done.returncode, "×" in done.stdout) == (0, True), done.stderr
