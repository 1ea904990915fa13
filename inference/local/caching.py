"""Caches whose keys are users' text, which must not outlive an erasure for long."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar

from cachetools import TTLCache

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

MAX_ENTRIES = 4_000  # enough for the results of one batch
MAX_ENTRIES_PER_RUN = 20_000  # for results that a large run needs again in later batches
TTL_SECONDS = 1800
IDLE_SECONDS = 30  # longer than the gap between the tasks of one run

caches: list[TTLCache[Any, Any]] = []
lock = threading.Lock()
idle_timers: list[threading.Timer] = []


def create_cache(max_entries: int = MAX_ENTRIES) -> TTLCache[Any, Any]:
    """Return a cache that `clear_caches` empties. Access it under `lock`."""
    caches.append(TTLCache(max_entries, TTL_SECONDS))
    return caches[-1]


def clear_caches() -> None:
    with lock:
        for cache in caches:
            cache.clear()


@contextmanager
def clear_caches_when_idle() -> Iterator[None]:
    """Clear the caches IDLE_SECONDS after the block, unless another such block has started by then.

    A TTLCache drops its expired entries only when it is used.
    """
    with lock:
        while idle_timers:
            idle_timers.pop().cancel()
    try:
        yield
    finally:
        timer = threading.Timer(IDLE_SECONDS, clear_caches)
        timer.daemon = True
        with lock:
            idle_timers.append(timer)
        timer.start()


def cache_batch(
    function: Callable[[Sequence[Key]], list[Value]], max_entries: int = MAX_ENTRIES
) -> Callable[[Sequence[Key]], list[Value]]:
    """Call `function` only with the distinct keys that are not cached."""
    cache: TTLCache[Key, Value] = create_cache(max_entries)

    @wraps(function)
    def get_values(keys: Sequence[Key]) -> list[Value]:
        with lock:
            values = {key: value for key in keys if (value := cache.get(key)) is not None}
        if missing := [key for key in dict.fromkeys(keys) if key not in values]:
            computed = dict(zip(missing, function(missing), strict=True))
            values |= computed
            with lock:
                cache.update(computed)
        return [values[key] for key in keys]

    return get_values


def cache_for_run(function: Callable[[Sequence[Key]], list[Value]]) -> Callable[[Sequence[Key]], list[Value]]:
    return cache_batch(function, MAX_ENTRIES_PER_RUN)
