"""tieout-client dbt: runs dbt, with snapshots around it."""
