"""Replays the runs behind a filing on request, and shows how they fared."""
