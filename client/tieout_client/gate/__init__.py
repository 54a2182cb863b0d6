"""Implements `tieout-client gate`, which asks whether a project's SQL may be deployed."""
