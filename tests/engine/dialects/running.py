from tests.support import tables
from tieout_engine.sql.dialects import to_duckdb
from tieout_engine.sql.parser import Relation


def translated(sql, dialect, *inputs, **parameters):
    relations = [Relation(each.name, list(each.fields), list(each.fields.values())) for each in inputs]
    return to_duckdb(sql, dialect, relations, parameters)


def replayed(sql, dialect, *inputs, **parameters):
    """The rows of the translation's last statement."""
    with tables.connect(*inputs) as database:
        database.execute("SET TimeZone = ?", [parameters.get("time_zone", "UTC")])
        for statement in database.extract_statements(translated(sql, dialect, *inputs, **parameters).sql):
            database.execute(statement, {name: parameters[name] for name in statement.named_parameters})
        return database.fetchall()
