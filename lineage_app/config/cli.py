"""The `tieout` command: Django's management commands, spelled with hyphens."""

import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import DatabaseError

from lineage_app.config import garbage_collection
from lineage_app.config.environment import switch_to_demo
from tieout_engine.versions import RELEASE

USAGE = """\
usage: tieout COMMAND [--help]
       tieout --version

Tieout proves that a filed number ties to its source rows.

Run it
  demo        Load a demo bank, apart from real data, and serve it.
  serve       Run the web server, the workers and the scheduler.

Run its parts separately
  migrate     Create or update the database. Do this first.
  web         Run the web server alone.
  worker      Run one worker, for the queues that you name.
  scheduler   Run the scheduler alone.

People
  add-user    Add a person, or an account for a pipeline.
  add-token   Print a new API token for a user.
  unlock      Unlock an account that wrong passwords or codes have locked.
  reset-user  Set a new password, and remove the user's authenticator and tokens.
  confirm     Confirm an admin's request for access, in place of a second person.

Evidence
  import      Take in event files, run logs or a dbt target folder.
  verify      Check that the journal, the stored files and the records are unaltered.
  rebuild     Derive the graph again from the journal.
  expire      With --dry-run: list the evidence that is past its retention term.
  backup      Write the database, the files and the keys to one archive.
  restore     Unpack a backup into an empty installation, and verify it.
  rotate-key  Replace the key that signs checkpoints and evidence packs.

Data is kept in TIEOUT_HOME (default: ~/.local/share/tieout), on SQLite unless
DATABASE_URL is set. docs/settings.md lists every setting.
Django's own commands work too; `tieout help` lists them."""


def main() -> None:
    command, *arguments = sys.argv[1:] or ["--help"]
    if command in ("-h", "--help"):
        print(USAGE)
        return
    if command in ("--version", "version"):  # Django would give its own
        print(f"tieout {RELEASE}")
        return
    if command == "demo":
        switch_to_demo()
    # Set outright: another project's settings may be in the environment.
    os.environ["DJANGO_SETTINGS_MODULE"] = "lineage_app.config.settings"
    try:
        with garbage_collection.pause_gc():
            django.setup()
        execute_from_command_line(["tieout", command.replace("-", "_"), *arguments])
    except ImproperlyConfigured as error:
        sys.exit(f"tieout: {error}")
    except DatabaseError as error:
        sys.exit(f"tieout: the database cannot be used: {error}")
