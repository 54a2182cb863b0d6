"""Lake tables: a folder of Parquet files, a Delta version or an Iceberg snapshot, each stored as a list of parts."""
