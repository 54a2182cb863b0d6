"""Probes, metrics, request logs, load shedding and the page of failed work."""
