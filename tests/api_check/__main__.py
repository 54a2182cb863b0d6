"""`make check-api`: schemathesis against a throwaway demo bank. Any 500, or any fault in the server's log, fails it.

Arguments go to `schemathesis run`, such as `--max-time 60` or `--include-path-regex filings`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from lineage_app.accounts.roles import Role
from tests.support.live import Live

ROOT = Path(__file__).parents[2]
# With these unset, the server can connect nowhere: only the pages register roots for pointers and sources to pull from.
UNCONNECTED = dict.fromkeys(("TIEOUT_EMAIL_URL", "TIEOUT_WEBHOOK_URL", "TIEOUT_STORE"), "")
OPTIONS = [
    *("--checks=not_a_server_error", "--continue-on-failure", "--no-shrink", "--suppress-health-check=all"),
    *("--max-time=600", "--request-timeout=60", "--max-redirects=0", "--generation-database=none", "--warnings=off"),
]


def check(server, token, options):
    server.settle(token)  # which also fails on a bad token, with which every request would pass as a 401
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/v1/schema"]
    command += [f"--header=Authorization: Bearer {token}", *OPTIONS, *options]
    env = os.environ | {"SCHEMATHESIS_HOOKS": "tests.api_check.hooks", "no_proxy": "127.0.0.1"}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), env.get("PYTHONPATH")]))
    status = subprocess.run(command, env=env, cwd=server.folder).returncode
    # A worker that fails on what was accepted shows in no reply.
    if "Traceback" in server.output:
        print("The server logged faults:", server.output, sep="\n")
        return 1
    return status


def main(options):
    with tempfile.TemporaryDirectory() as folder:
        server = Live(Path(folder), TIEOUT_LOCKOUT_ATTEMPTS="1000000", **UNCONNECTED)  # it makes up passwords
        try:
            server.start("demo")
            server.env["TIEOUT_HOME"] += "/demo"
            return check(server, server.token("everyone", *Role.values), options)
        finally:
            server.kill()


sys.exit(main(sys.argv[1:]))
