"""This process's cache of search indexes.

A large index that is evicted from memory moves to an unnamed temporary file in the data directory. Mapping
its pages again costs a tenth of loading the snapshot from the database.
"""

import mmap
import resource
import tempfile
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from cachetools import LRUCache
from django.conf import settings

from memories.index import Index
from memories.index_segment import Segment

CacheKey = tuple[uuid.UUID, str, str]  # owner id, IndexSource.name, layout

ENTRY_OVERHEAD_BYTES = 2_000  # bytes of Python objects around an index
MIN_LARGE_BYTES = 256_000
SMALL_SHARE = 0.25  # of the memory capacity
FILE_CAPACITY_FACTOR = 8  # the capacity of the files, relative to that of memory
MAX_FILE_COUNT = 1_000  # per tier


@dataclass(frozen=True)
class CacheEntry:
    index: Index
    version: int
    unsaved_row_count: int = 0


class SizedCache(LRUCache[CacheKey, CacheEntry]):
    """An oversized index is still cached, because loading it for each request would use as much memory."""

    def __init__(
        self,
        capacity: float,
        min_entry_size: float = 0,
        on_eviction: Callable[[CacheKey, CacheEntry], None] = lambda key, entry: None,
    ) -> None:
        def get_size(entry: CacheEntry) -> float:
            return min(max(entry.index.size + ENTRY_OVERHEAD_BYTES, min_entry_size), 0.75 * capacity)

        super().__init__(capacity, get_size)
        self.on_eviction = on_eviction

    def popitem(self) -> tuple[CacheKey, CacheEntry]:
        item = super().popitem()
        self.on_eviction(*item)
        return item


class IndexCache:
    def __init__(self, capacity: int) -> None:
        self.capacity, self.lock = capacity, threading.Lock()
        self.clear()

    def clear(self) -> None:
        # Each mapping holds a file descriptor, and connections need most of those.
        file_count = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4, MAX_FILE_COUNT)
        file_capacity = FILE_CAPACITY_FACTOR * self.capacity
        self.small = SizedCache(SMALL_SHARE * self.capacity)
        large_capacity = (1 - SMALL_SHARE) * self.capacity
        self.large = SizedCache(large_capacity, large_capacity / file_count, self.move_to_file)
        self.in_files = SizedCache(file_capacity, file_capacity / file_count)

    def __contains__(self, key: CacheKey) -> bool:
        return key in self.small or key in self.large or key in self.in_files

    def get(self, key: CacheKey) -> CacheEntry | None:
        with self.lock:
            if entry := self.in_files.pop(key, None):
                self.large[key] = entry
            return entry or self.large.get(key) or self.small.get(key)

    def put(self, key: CacheKey, entry: CacheEntry) -> None:
        with self.lock:
            for tier in (self.small, self.large, self.in_files):
                tier.pop(key, None)
            (self.large if entry.index.size >= MIN_LARGE_BYTES else self.small)[key] = entry

    def move_to_file(self, key: CacheKey, entry: CacheEntry) -> None:
        """If the directory is missing or full, the index is dropped, and loaded again when it is needed."""
        base = entry.index.base
        with suppress(OSError):
            if base.mapping:
                base.mapping.madvise(mmap.MADV_DONTNEED)
            mapping = base.mapping or map_temporary_file(base.dump())
            # The new objects have none of the arrays that were derived from the old ones.
            base = replace(base) if base.mapping else Segment.load(mapping)
            self.in_files[key] = replace(entry, index=replace(entry.index, base=base))


def map_temporary_file(data: bytes) -> mmap.mmap:
    with tempfile.TemporaryFile(dir=settings.IRIS_DATA_DIR) as file:
        file.write(data)
        file.flush()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


cache = IndexCache(settings.IRIS_INDEX_CACHE_MB * 2**20)
