"""What a job's SQL says: its fingerprint, its column lineage and a plan for tracing its rows."""
