"""This app's part of tests/config/test_access.py."""

ALLOWED = {}


def route_arguments(bank, people, line):
    return {}
