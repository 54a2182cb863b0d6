"""Migrates the database before a command uses it, or says why it cannot be used."""

import fcntl
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError, call_command
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from django.db.migrations.state import ModelState, ProjectState


def has_database() -> bool:
    name = connection.settings_dict["NAME"]
    # Connecting would make SQLite's file, and a restore would then refuse the folder.
    return not (isinstance(name, Path) and not name.exists()) and MigrationRecorder(connection).has_table()


def open_existing_database() -> None:
    """Does as `open_database`, but raises CommandError if there is none, so that an empty journal passes no check."""
    if not has_database():
        raise CommandError(f"There is no journal in {describe_database()}. Look at TIEOUT_HOME and DATABASE_URL.")
    open_database()


def open_database() -> None:
    """Creates or migrates the database, so that any command can be the first that someone runs.

    Others may be using a PostgreSQL database, so only `migrate` and `serve` update that.
    """
    if connection.vendor == "sqlite" or not connection.introspection.table_names():
        migrate()
    else:
        require_migrated()


def migrate() -> None:
    with (settings.TIEOUT_HOME / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not MigrationRecorder(connection).has_table():
            _migrate_from_nothing()
        elif not _is_migrated():
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


class _IncrementalState(ProjectState):
    """Renders only the model that is added. Django renders all related ones again, which slows a first start."""

    def add_model(self, model_state: ModelState) -> None:
        self.models[model_state.app_label, model_state.name_lower] = model_state
        self.apps.render_multiple([model_state])


def _migrate_from_nothing() -> None:
    executor = MigrationExecutor(connection)
    state = _IncrementalState(real_apps=executor.loader.unmigrated_apps)
    executor.migrate(executor.loader.graph.leaf_nodes(), state=state)
    emit_post_migrate_signal(verbosity=0, interactive=False, db=connection.alias)


def require_migrated() -> None:
    if not _is_migrated():
        raise CommandError(f"Run `tieout migrate` first: {describe_database()} is not up to date.")


def describe_database() -> str:
    given = connection.settings_dict
    if connection.vendor == "sqlite":
        return f"the SQLite database at {given['NAME']}"
    return f"the PostgreSQL database {given['NAME']} on {given['HOST'] or 'this machine'}"


def _is_migrated() -> bool:
    executor = MigrationExecutor(connection)
    applied, known = executor.loader.applied_migrations, executor.loader.graph.nodes
    if any(app in executor.loader.migrated_apps for app, _ in applied.keys() - known.keys()):
        raise CommandError(f"A later release of Tieout has updated {describe_database()}. Use that release.")
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())
