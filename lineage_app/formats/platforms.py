"""Works out what a dataset's namespace says of the system that holds it."""

from tieout_engine.names import Name

# Not PostgreSQL, MySQL, BigQuery or ClickHouse, where tools often make names that differ in case alone.
_IGNORE_CASE = {
    *("arn", "awsathena", "databricks", "db2", "duckdb", "hive", "mssql", "oracle", "presto", "redshift"),
    *("snowflake", "sqlserver", "teradata", "trino", "unitycatalog"),
}


def ignores_case(namespace: str) -> bool:
    scheme, _, rest = namespace.lower().partition(":")
    return scheme in _IGNORE_CASE and (scheme != "arn" or rest.split(":")[1:2] == ["glue"])


def folded_name(name: Name) -> Name | None:
    """Returns a name in lower case if its platform ignores case, and None if case matters."""
    return Name(name.namespace.lower(), name.name.lower()) if ignores_case(name.namespace) else None


def is_local_name(symlink: Name, dataset: Name) -> bool:
    """Returns whether a symlink is only what one job calls the dataset.

    Flink sends the name of a table in the job's own catalog, and other jobs give that name to other datasets.
    """
    scheme = symlink.namespace.lower().partition(":")[0]
    is_table_on_a_topic = scheme == "kafka" and symlink.namespace == dataset.namespace  # a topic has one name there
    return is_table_on_a_topic or scheme == "flink" or symlink.name.startswith("default_catalog.")
