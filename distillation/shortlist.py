"""Choosing what to compare. Cosine similarity alone misses changes, so a shared topic counts too."""

import uuid
from collections.abc import Iterable, Sequence
from typing import Any, Generic, Self, TypeVar

import numpy as np
from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import BigIntegerField, BinaryField, Func, QuerySet
from numpy.typing import NDArray

from inference.local.labels import TOPICS
from inference.topics import RESPONSE_STYLE_TOPIC, get_topics
from memories.base_models import StatedModel
from memories.indexing import decode_vectors, get_embedder_id
from memories.models import Memory

SHARED_TOPIC_BOOST = 0.45  # added to the cosine similarity
CLOSEST_COUNT = 3
MIN_SIMILARITY = 0.3  # below this, two memories are not compared

TOPIC_BITS = {topic: 1 << index for index, topic in enumerate(TOPICS)}
ENTRY_DTYPE = np.dtype([("id", object), ("hash", np.int64), ("topics", np.int64)])
PACKED_VECTOR = Func("embedding", function="halfvec_send", output_field=BinaryField())
ROW_HASH = Func(
    "id",
    "digest",
    "topics",
    template="hash_record_extended((%(expressions)s), 0)",
    output_field=BigIntegerField(),
)

Row = TypeVar("Row", bound=StatedModel)


def assign_topics(rows: Sequence[StatedModel]) -> None:
    """Tag the rows that have no topics yet. This also finds the instructions that a tool stored."""
    untagged = [row for row in rows if row.topics is None]
    for row, topics in zip(untagged, get_topics([row.content for row in untagged]), strict=True):
        row.topics = topics
        fields: dict[str, Any] = {"topics": topics}
        if (
            isinstance(row, Memory)
            and topics == [RESPONSE_STYLE_TOPIC]
            and not row.statements.exclude(quote="").exists()
        ):
            fields["is_instruction"] = True
        type(row)._default_manager.filter(pk=row.pk, content=row.content).update(**fields)


def build_topic_mask(topics: Iterable[str] | None) -> int:
    return sum(TOPIC_BITS.get(topic, 0) for topic in topics or ())


def find_largest(scores: NDArray[np.float32], count: int, minimum: float) -> NDArray[np.intp]:
    """Return the indexes of the `count` largest scores that reach `minimum`, the largest first."""
    if count < len(scores):
        minimum = max(minimum, np.partition(scores, -count)[-count])
    eligible = np.flatnonzero(scores >= minimum)
    return eligible[np.argsort(-scores[eligible], kind="stable")[:count]]


class SimilarityPool(Generic[Row]):
    """Rows to choose from. Each vector is read once, however often the pool is refreshed."""

    rows: QuerySet[Row]

    def __init__(self) -> None:
        self.entries = np.zeros(0, ENTRY_DTYPE)
        self.vectors = np.zeros((0, 0), np.float32)
        self.indexes: dict[uuid.UUID, int] = {}
        self.row_cache: dict[uuid.UUID, Row] = {}

    def refresh(self, rows: QuerySet[Row]) -> Self:
        """Make the pool hold the current `rows`."""
        self.rows, self.row_cache = rows.filter(embedded_with=get_embedder_id()).defer("embedding"), {}
        hashes = np.array(self.rows.aggregate(hashes=ArrayAgg(ROW_HASH))["hashes"] or [], np.int64)
        is_current, missing = (
            np.isin(self.entries["hash"], hashes),
            np.setdiff1d(hashes, self.entries["hash"]),
        )
        if is_current.all() and not len(missing):
            return self
        self.entries, self.vectors = self.entries[is_current], self.vectors[is_current]
        unread = self.rows.annotate(hash=ROW_HASH).order_by("pk")
        if len(self.entries):
            unread = unread.filter(hash__in=missing.tolist())
        if records := list(unread.values_list("pk", "hash", "topics", PACKED_VECTOR)):
            entries = [(pk, row_hash, build_topic_mask(topics)) for pk, row_hash, topics, _ in records]
            vectors = decode_vectors([vector for *_, vector in records])
            self.vectors = np.concatenate([self.vectors, vectors]) if len(self.entries) else vectors
            self.entries = np.concatenate([self.entries, np.array(entries, ENTRY_DTYPE)])
        self.indexes = {pk: index for index, pk in enumerate(self.entries["id"])}
        return self

    def find_nearest(
        self,
        subject: StatedModel,
        limit: int,
        min_similarity: float = -2,
        excluded_ids: Iterable[uuid.UUID] = (),
    ) -> list[Row]:
        if not len(self.entries):
            return []
        scores = self.vectors @ np.asarray(subject.embedding, np.float32)
        scores[[self.indexes[pk] for pk in (subject.pk, *excluded_ids) if pk in self.indexes]] = -np.inf
        shares_topic = self.entries["topics"] & build_topic_mask(subject.topics) != 0
        # The closest rows count as sharing a topic, or a crowded topic would push them off the shortlist.
        shares_topic[find_largest(scores, CLOSEST_COUNT, MIN_SIMILARITY / 2)] = True
        scores[shares_topic] += SHARED_TOPIC_BOOST
        nearest_ids = self.entries["id"][find_largest(scores, limit, min_similarity)].tolist()
        self.row_cache |= self.rows.in_bulk([pk for pk in nearest_ids if pk not in self.row_cache])
        return [self.row_cache[pk] for pk in nearest_ids if pk in self.row_cache]


def compute_similarity(first: StatedModel, second: StatedModel) -> float:
    """The score of `SimilarityPool.find_nearest`, for unsaved rows."""
    shares_topic = not set(first.topics or ()).isdisjoint(second.topics or ())
    return float(np.dot(first.embedding, second.embedding)) + SHARED_TOPIC_BOOST * shares_topic
