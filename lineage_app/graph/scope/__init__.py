"""Regulatory scope: which datasets, jobs and runs are in it, and why."""
