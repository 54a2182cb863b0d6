import asyncio

import pytest


@pytest.fixture(params=["run", "run_async"])
def run(request):
    return lambda flow: flow.run() if request.param == "run" else asyncio.run(flow.run_async())
