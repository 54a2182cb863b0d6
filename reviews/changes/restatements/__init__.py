"""Runs a version over every filing that rests on its job, and finds what a revocation puts in doubt."""
