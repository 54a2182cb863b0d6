"""tieout-client gate: asks whether a project's SQL may be deployed."""
