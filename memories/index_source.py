"""Keeps each owner's index current.

An index is valid for one `Owner.version`. It is loaded from this process's cache, or else from the owner's
snapshot. If it is stale, a listing of row hashes shows which rows to drop and which to read.
"""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from inference.embedder import Vectors
from memories.base_models import VersionedModel
from memories.index import Index
from memories.index_cache import CacheEntry, CacheKey, cache
from memories.index_segment import FORMAT_VERSION, IndexEntry, Segment
from memories.indexing import EmbedderChangedError, decode_vectors, get_embedder_id
from owners.sql import as_sql, format_uuid_array, run_pipelined, run_prepared

FeatureExtractor = Callable[[Sequence[IndexEntry], Vectors], NDArray[np.uint8]]

BATCH_SIZE = 2_000
# A reader compacts the index and saves a snapshot once this many rows, and this share of them, have changed.
SNAPSHOT_SAVE_THRESHOLD, SNAPSHOT_SAVE_SHARE = 50, 0.025
SNAPSHOT_RELOAD_THRESHOLD = 500  # missing rows, above which a reader checks for a newer snapshot
LISTING_DTYPE = np.dtype([("id", "V16"), ("row_hash", ">i8")])

OWNER_VERSION_SQL = "SELECT version FROM owners_owner WHERE id = %(owner)s"
LOAD_SNAPSHOTS_SQL = """
    SELECT owner_id, name, layout, version, data FROM memories_snapshot
    WHERE owner_id = %(owner)s AND name = ANY(string_to_array(%(names)s, ' '))
"""
# Conditional on the owner's version, so that it cannot restore text that a concurrent erasure removed.
SAVE_SNAPSHOT_SQL = """
    INSERT INTO memories_snapshot (owner_id, name, layout, version, data)
    SELECT id, %(name)s, %(layout)s, version, %(data)b FROM owners_owner
    WHERE id = %(owner)s AND version = %(version)s FOR SHARE SKIP LOCKED
    ON CONFLICT (owner_id, name)
    DO UPDATE SET layout = excluded.layout, version = excluded.version, data = excluded.data
"""


def get_owner_version(owner_id: uuid.UUID) -> int:
    """Return -1 for an erased owner, which matches no index."""
    return next((version for (version,) in run_prepared(OWNER_VERSION_SQL, {"owner": owner_id})), -1)


def extract_no_features(entries: Sequence[IndexEntry], vectors: Vectors) -> NDArray[np.uint8]:
    return np.zeros((len(entries), 0), np.uint8)


@dataclass(frozen=True)
class IndexSource:
    """The indexes of one kind of row.

    `rows` has `content` and `weight`. `details` are the other fields of a result. `feature_version` changes
    with `extract_features`. A row is read again when `hash_fields` change; by default, any indexed field.
    """

    name: str
    rows: QuerySet[Any]
    details: tuple[str, ...]
    extract_features: FeatureExtractor = extract_no_features
    feature_version: str = ""
    prepare_entry: Callable[[IndexEntry], IndexEntry] = lambda entry: entry
    hash_fields: tuple[str, ...] = ()

    def get_cache_key(self, owner_id: uuid.UUID) -> CacheKey:
        return owner_id, self.name, f"{FORMAT_VERSION} {self.feature_version} {get_embedder_id()}"

    def get_index(self, owner_id: uuid.UUID, version: int) -> Index:
        """The index as of `version` or later. Without `prefetch_snapshots`, it is built from the rows."""
        key = self.get_cache_key(owner_id)
        entry = cache.get(key)
        if entry is None or entry.version != version:
            is_new, entry = entry is None, self.refresh_entry(entry, owner_id, version)
            threshold = max(SNAPSHOT_SAVE_THRESHOLD, SNAPSHOT_SAVE_SHARE * len(entry.index))
            if is_new or entry.unsaved_row_count >= threshold:
                entry = save_snapshot(key, entry)
            cache.put(key, entry)
        return entry.index

    def update_snapshot(self, owner_id: uuid.UUID, version: int) -> None:
        """Refresh the snapshot without adding it to the cache."""
        entry = self.load_snapshot(owner_id)
        if entry is None or entry.version != version:
            save_snapshot(self.get_cache_key(owner_id), self.refresh_entry(entry, owner_id, version))

    def load_snapshot(self, owner_id: uuid.UUID) -> CacheEntry | None:
        key = self.get_cache_key(owner_id)
        return parse_snapshots([key], run_prepared(LOAD_SNAPSHOTS_SQL, build_snapshot_parameters([key]))).get(
            key
        )

    def refresh_entry(self, entry: CacheEntry | None, owner_id: uuid.UUID, version: int) -> CacheEntry:
        # An erased owner or a restored database has a lower version, which says nothing about what changed.
        since = entry.version if entry and entry.version < version else -1
        entry = entry or CacheEntry(Index(self.read_rows([])), since)
        index = entry.index
        parameters, changes = {"owner": owner_id, "since": since}, []
        if since >= 0 and issubclass(self.rows.model, VersionedModel):
            changes = run_prepared(self.changes_sql, parameters)
        [(listing,)] = changes or run_prepared(self.listing_sql, parameters)
        rows = np.frombuffer(listing or b"", LISTING_DTYPE)
        row_hashes = rows["row_hash"].astype(np.int64)
        # In this order, a short listing needs no sort of the index's hashes.
        is_listed = np.isin(index.rows["row_hash"], row_hashes)
        is_changed = ~np.isin(row_hashes, index.rows["row_hash"][is_listed])
        new_ids = rows["id"][is_changed & (row_hashes != 0)].tolist()
        if (
            len(new_ids) > SNAPSHOT_RELOAD_THRESHOLD
            and (snapshot := self.load_snapshot(owner_id))
            and snapshot.version > entry.version
        ):
            return self.refresh_entry(snapshot, owner_id, version)
        stale_ids = rows["id"][is_changed] if changes else index.rows["id"][~is_listed]
        if new_ids or index.contains_any(stale_ids):
            # A row that changed again after the listing has a newer hash, and is kept as it was read.
            starts = range(0, max(1, len(new_ids)), BATCH_SIZE)
            parts = [self.read_rows(new_ids[start : start + BATCH_SIZE]) for start in starts]
            index = index.replace_rows(stale_ids, parts)
        # A full listing follows an erasure, whose text must leave this process too.
        return CacheEntry(
            index if changes else index.compact(), version, entry.unsaved_row_count + len(new_ids)
        )

    def read_rows(self, ids: list[bytes]) -> Segment:
        rows = run_prepared(self.read_sql, {"ids": format_uuid_array(ids)}) if ids else []
        if any(vector and model != get_embedder_id() for *_, vector, model in rows):
            raise EmbedderChangedError
        entries = [self.prepare_entry(IndexEntry(*row[:-2])) for row in rows]
        vectors = decode_vectors([vector for *_, vector, _ in rows])
        return Segment.from_entries(entries, vectors, self.extract_features(entries, vectors))

    @cached_property
    def source_sql(self) -> str:
        columns = ("id", "owner_id", "content", "stated_at", "weight", "embedding", "embedded_with")
        names = dict.fromkeys([*columns, *self.details, *self.hash_fields])
        return f"({as_sql(self.rows.values(*names))}) AS rows"

    @cached_property
    def row_hash_sql(self) -> str:
        columns = self.hash_fields or ("content", "stated_at", "embedded_with", *self.details)
        return f"hash_record_extended((id, {', '.join(columns)}), 0)"

    @cached_property
    def listing_sql(self) -> str:
        aggregate = f"string_agg(uuid_send(id) || int8send({self.row_hash_sql}), '')"
        return f"SELECT {aggregate} FROM {self.source_sql} WHERE owner_id = %(owner)s"

    @cached_property
    def changes_sql(self) -> str:
        """List the rows written since a version, with hash 0 for one that does not belong in the index.

        It returns no row if only a full listing can show the changes. The subqueries hide the parameters'
        values, or PostgreSQL would plan the statement again for each call.
        """
        row_hash = f"SELECT {self.row_hash_sql} FROM {self.source_sql} WHERE id = changed.id"
        return f"""
            SELECT (
                SELECT string_agg(uuid_send(id) || int8send(coalesce(({row_hash}), 0)), '')
                FROM {self.rows.model._meta.db_table} AS changed
                WHERE owner_id = (SELECT %(owner)s::uuid) AND owner_version >= (SELECT %(since)s::bigint)
            ) FROM owners_owner WHERE id = %(owner)s AND relisting_version < %(since)s
        """

    @cached_property
    def read_sql(self) -> str:
        details = ", ".join(f"'{name}', {name}" for name in self.details)
        return f"""
            SELECT uuid_send(id), {self.row_hash_sql}, content, stated_at, weight,
                json_build_object({details}), halfvec_send(embedding), embedded_with
            FROM {self.source_sql} WHERE id = ANY((SELECT %(ids)s::uuid[])::uuid[])
        """


@contextmanager
def prefetch_snapshots(owner_id: uuid.UUID, sources: Sequence[IndexSource]) -> Iterator[None]:
    """Load the uncached snapshots in a pipelined query while the block runs."""
    if missing := [key for source in sources if (key := source.get_cache_key(owner_id)) not in cache]:
        with run_pipelined(LOAD_SNAPSHOTS_SQL, build_snapshot_parameters(missing)) as rows:
            yield
        for key, entry in parse_snapshots(missing, rows).items():
            cache.put(key, entry)
    else:
        yield


def build_snapshot_parameters(keys: Sequence[CacheKey]) -> dict[str, object]:
    return {"owner": keys[0][0], "names": " ".join(name for _, name, _ in keys)}


def parse_snapshots(keys: Sequence[CacheKey], rows: list[Any]) -> dict[CacheKey, CacheEntry]:
    """Skip snapshots whose layout differs, such as those of another embedder or release."""
    snapshots = {(owner, name, layout): (version, data) for owner, name, layout, version, data in rows}
    return {
        key: CacheEntry(Index(Segment.load(snapshots[key][1])), snapshots[key][0])
        for key in keys
        if key in snapshots
    }


def save_snapshot(key: CacheKey, entry: CacheEntry) -> CacheEntry:
    key_parameters = dict(zip(("owner", "name", "layout"), key, strict=True))
    index = entry.index.compact()
    run_prepared(SAVE_SNAPSHOT_SQL, {**key_parameters, "version": entry.version, "data": index.base.dump()})
    return CacheEntry(index, entry.version)
