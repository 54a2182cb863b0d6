import pytest

from tests.client.streams.support import TABLE, TOPIC


@pytest.fixture
def start(offline):
    streams = []

    def started(job="consume", **options):
        streams.append(offline.stream("finance", job, **{"reads": TOPIC, "writes": TABLE, "version": "1"} | options))
        return streams[-1]

    yield started
    for stream in streams:
        stream._closed.set()
