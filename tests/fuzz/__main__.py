"""python -m tests.fuzz [SECONDS [TARGET…]]. An input that fails is kept in .venv/fuzz/, under its target's name."""

import json
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["lineage_app", "tieout_engine"]):
    from tests.fuzz.targets import TARGETS
    from tieout_engine.errors import Refused

FAILURES = Path(".venv/fuzz")
ODD_VALUES = [None, True, 0, -1.5, 10**30, float("nan"), "", "\x00", "\ud800", "0001-01-01T00:00+14:00", [], {}, [[]]]
BY_NAME = {target.__name__: target for target in TARGETS}


def mutated(content, max_size, seed):
    """Half the time, JSON stays JSON and one value in it is swapped: changed bytes seldom get past the parser."""
    chance = random.Random(seed)
    with suppress(ValueError, RecursionError, IndexError):
        if seed % 2:
            holder, key = chance.choice(places := list(places_in(document := json.loads(content))))
            other, other_key = chance.choice(places)
            holder[key] = json.loads(json.dumps(chance.choice([*ODD_VALUES, other[other_key]])))
            return json.dumps(document).encode()[:max_size]
    return atheris.Mutate(content, max_size)


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


def fuzz(name, seconds):
    def attempt(content):
        with suppress(Refused):
            BY_NAME[name](content)

    FAILURES.mkdir(parents=True, exist_ok=True)
    corpus = FAILURES / f"{name}-corpus"
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(TARGETS[BY_NAME[name]]):
        (corpus / str(number)).write_bytes(seed)
    options = [f"-max_total_time={seconds}", "-timeout=10", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup(
        [name, *options, f"-artifact_prefix={FAILURES}/{name}-", str(corpus)], attempt, custom_mutator=mutated
    )
    atheris.Fuzz()


def main(seconds="30", *names):
    if len(names) == 1:
        fuzz(names[0], seconds)
    # A process for each, because libFuzzer ends the one that it runs in.
    failed = [n for n in names or BY_NAME if subprocess.call([sys.executable, "-m", "tests.fuzz", seconds, n])]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
