"""A web server or a worker gives back what earlier work left behind, however little each piece left."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Memory is measured through /proc.")

# Each piece leaves a cycle of 8 MB that has outlived the young collections, as a filing's lines and their proofs do.
WORK = """
import gc
from lineage_app.config.garbage_collection import GrowthCollector, relax_gc
from tieout_engine import memory
from tieout_engine.sizes import MB

def work():
    line = {"rows": [bytes([n % 256]) * 4096 for n in range(2048)]}
    line["proof"] = {"line": line}
    gc.collect(1)

def full_collections():
    return gc.get_stats()[2]["collections"]

start, collections = memory.resident(), full_collections()
"""


def printed_by(code):
    """In a process of its own, whose memory no other test has used."""
    done = subprocess.run([sys.executable, "-c", WORK + code], capture_output=True, text=True, check=False, timeout=120)
    assert done.returncode == 0, done.stderr
    return [int(number) for number in done.stdout.split()]


def test_memory_does_not_grow_with_the_work_done():
    most, collections = printed_by("""
collector, most = GrowthCollector(), 0
for _ in range(40):
    work()
    most = max(most, memory.resident() - start)
    collector.check()
print(most // MB, full_collections() - collections)
""")
    assert most < 90
    assert 3 <= collections <= 5


def test_arenas_that_a_few_survivors_hold_do_not_add_up():
    [most] = printed_by("""
gc.set_threshold(0)
collector, most, cache = GrowthCollector(), 0, []
for _ in range(80):
    line = {"rows": [str(n) * 20 for n in range(40_000)]}
    line["proof"] = {"line": line}
    cache += line["rows"][::1000]
    del line
    most = max(most, memory.resident() - start)
    collector.check()
print(most // MB)
""")
    assert most < 90


def test_memory_in_use_is_not_searched_for_garbage_again_and_again():
    assert printed_by("""
collector, in_use = GrowthCollector(), b"x" * (100 * MB)
for _ in range(10):
    collector.check()
print(full_collections() - collections)
""") == [1]


def test_a_process_that_relaxes_the_collector_has_its_garbage_collected_without_asking():
    [left] = printed_by("""
import time
relax_gc()
for _ in range(20):
    work()
while memory.resident() > start + 90 * MB:
    time.sleep(0.05)
print((memory.resident() - start) // MB)
""")
    assert left <= 90
