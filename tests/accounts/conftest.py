import time

import pytest


@pytest.fixture
def wait(monkeypatch):
    """Moves `time.time` on by so many seconds."""

    def move_on(seconds):
        earlier = time.time
        monkeypatch.setattr(time, "time", lambda: earlier() + seconds)

    return move_on
