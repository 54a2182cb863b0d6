"""Builds a common scene once in each process, and gives later tests a copy of it."""

import shutil
import tempfile
from copy import deepcopy
from functools import cache

from django.conf import settings
from django.db import connection

from lineage_app.accounts.models import User

_scenes = {}


def shared(method):
    """Returns what a method of the bank or the desk returns, as in `line = shared(desk.ready_line)`.

    Call it first in a test, and before any patch or change of settings: only the first test runs the method. The
    others get its rows, its files and its people, with the times at which it made them.
    """
    assert not User.objects.exists(), "A shared scene needs an empty bank. Call the method itself."
    owner = method.__self__
    bank = getattr(owner, "bank", owner)
    helpers = [owner, bank, bank.people]
    if scene := _scenes.get(method.__func__):
        return scene.restore(helpers)
    before = _all_rows()
    result = method()
    _scenes[method.__func__] = _Scene(before, helpers, result)
    return result


class _Scene:
    def __init__(self, before, helpers, result):
        self.rows = {table: rows for table, rows in _all_rows().items() if rows != before[table]}
        self.replaced_tables = {table for table in self.rows if before[table]}
        self.home = shutil.copytree(settings.TIEOUT_HOME, tempfile.mkdtemp(dir=_folder().name), dirs_exist_ok=True)
        self.helpers = helpers
        states = [{name: value for name, value in vars(each).items() if name != "folder"} for each in helpers]
        self.objects = deepcopy((states, result), {id(each): each for each in helpers})

    def restore(self, helpers):
        with connection.cursor() as cursor:
            for table, rows in self.rows.items():
                if table in self.replaced_tables:  # a trigger can refuse a DELETE even where there are no rows
                    cursor.execute(f'DELETE FROM "{table}"')
                for row in rows:
                    cursor.execute(f'INSERT INTO "{table}" VALUES ({", ".join(["%s"] * len(row))})', row)
        shutil.copytree(self.home, settings.TIEOUT_HOME, dirs_exist_ok=True)
        # The copies refer to this test's bank and people wherever the originals refer to the first test's.
        states, result = deepcopy(self.objects, {id(old): new for old, new in zip(self.helpers, helpers, strict=True)})
        for helper, state in zip(helpers, states, strict=True):
            vars(helper).update(state)
        return result


@cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="tieout-scenes-")


def _all_rows():
    rows = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names(cursor):
            cursor.execute(f'SELECT * FROM "{table}"')
            rows[table] = cursor.fetchall()
    return rows
