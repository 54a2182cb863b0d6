"""Implements `tieout-client dbt`, which runs dbt with snapshots around it."""
