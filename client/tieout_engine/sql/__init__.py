"""Analyses a job's SQL for its fingerprint, its column lineage and a plan for tracing its rows."""
