"""Makes correlation ids, and chooses which of them are tracked."""

from collections.abc import Callable
from random import Random
from uuid import uuid4
from zlib import crc32

from tieout_client.items.options import Options

_random = Random().random  # its own generator, so that tracking leaves a pipeline's seeded numbers alone


def correlation_id(key: object) -> str:
    return "|".join(map(str, key)) if isinstance(key, tuple) else str(key)


def sampler(options: Options) -> Callable[[object], str | None]:
    """Returns a function that takes an item's key, or NO_KEY, and gives its correlation id if it is to be tracked."""
    every, by_hash = options.sample_every, options.deterministic_sampling

    def sample(key: object) -> str | None:
        if key is NO_KEY:  # the hash of a fresh UUID is as good as chance, and chance is cheaper
            return str(uuid4()) if _random() * every < 1 else None
        if not by_hash:
            return correlation_id(key) if _random() * every < 1 else None
        text = key if type(key) is str else correlation_id(key)
        return None if crc32(text.encode("utf-8", "surrogatepass")) % every else text

    return sample


NO_KEY = object()
