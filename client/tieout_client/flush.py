"""Implements `tieout-client flush`, which sends what waits in the spool."""

import argparse
import sys
import time

from tieout_client.emit import batches
from tieout_client.emit.outbox import Destination
from tieout_client.emit.spool import Spool

ABOUT = (
    "Send the events and snapshots that wait in the spool. "
    "It exits 0 once the spool is empty, 1 if part of it is refused or has to stay, "
    "and 3 if the server cannot be reached."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--wait",
        type=int,
        default=0,
        metavar="SECONDS",
        help="how long to keep trying a server that is down (default: %(default)s)",
    )


def run(asked: argparse.Namespace) -> int:
    outbox, deadline = Destination().outbox, time.monotonic() + asked.wait
    in_doubt = batches.recover(outbox)
    waiting, refused = len(outbox.spool.entries()), _refused(outbox.spool)
    while outbox.spool.entries():
        if not outbox.sender.flush(None) and (problem := outbox.sender.problem):
            if time.monotonic() >= deadline:
                raise problem
            time.sleep(1)
    newly_refused = _refused(outbox.spool) - refused
    sent = max(0, waiting - newly_refused)
    print(f"Sent {sent:,} from {outbox.spool.folder}." if waiting else f"Nothing is waiting in {outbox.spool.folder}.")
    if refused + newly_refused:
        print(f"{refused + newly_refused:,} refused, each with its reason, in {outbox.spool.refused}.", file=sys.stderr)
    if in_doubt:
        print(f"{in_doubt:,} in {outbox.spool.batches} can be sent only by starting the stream again.", file=sys.stderr)
    return 1 if newly_refused or in_doubt else 0


def _refused(spool: Spool) -> int:
    return len(list(spool.refused.glob("*.txt")))
