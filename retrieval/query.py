"""A search request in the form that every index is scanned with, and the accesses that its results earn."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Protocol

import numpy as np
from django.conf import settings
from django.utils import timezone
from numpy.typing import NDArray

from inference.keywords import extract_keywords, extract_months, hash_keywords
from inference.situations import MessageFeatures, compute_message_features
from memories.base_models import get_conversation_key
from memories.index import Index, Scores
from memories.index_source import IndexSource, get_owner_version, prefetch_snapshots
from memories.periods import Period, find_period
from memories.text import clean_id
from owners.errors import InvalidRequestError
from owners.models import Owner
from owners.sql import format_uuid_array, run_prepared
from retrieval.filters import NO_FILTER, Mask, SearchFilter, match_period

MAX_QUERY_LENGTH = 100_000
EPOCH = datetime.fromtimestamp(0, UTC)
# A row in the query's period gains a share of its score, and a bonus that is larger for a shorter period.
PERIOD_WEIGHT, MAX_PERIOD_BASE = 0.8, 0.4
LONG_PERIOD_BONUS, SHORT_PERIOD_BONUS, MAX_SHORT_PERIOD = 0.15, 0.35, timedelta(days=2)

# The commit does not wait for the disk. A crash of the database can lose the last second of access counts.
RECORD_ACCESSES_SQL = """
    INSERT INTO memories_recollection (owner_id, conversation, made_at, memories, truths)
    SELECT %(owner)s, %(conversation)s, %(now)s, %(memories)s::uuid[], %(truths)s::uuid[]
    FROM set_config('synchronous_commit', 'off', true)
"""


@dataclass(frozen=True)
class Query:
    owner_id: uuid.UUID
    indexes: dict[str, Index]  # by IndexSource.name
    conversation_id: str
    text: str
    features: MessageFeatures
    keywords: set[str]
    keyword_hashes: NDArray[np.uint32]
    search_filter: SearchFilter
    zone: tzinfo
    now: datetime
    # The period that `text` mentions, if it has begun.
    period: Period | None

    @property
    def is_period_over(self) -> bool:
        return self.period is not None and not self.period.contains(self.now)

    def match_filter(self, index: Index) -> Mask:
        mask = self.search_filter.match_categories(index)
        return (
            mask & match_period(index, period, self.zone) if (period := self.search_filter.period) else mask
        )

    def score_period(self, index: Index, scores: Scores) -> Scores:
        """Return the bonus for rows that were stated in `period`. "Today" alone makes no row relevant."""
        if not (self.period and self.period.start and self.period.end):
            return np.zeros(len(index), np.float32)
        bonus = PERIOD_WEIGHT * scores.clip(0, MAX_PERIOD_BASE)
        if self.is_period_over:
            bonus += (
                SHORT_PERIOD_BONUS
                if self.period.end - self.period.start <= MAX_SHORT_PERIOD
                else LONG_PERIOD_BONUS
            )
        return np.where(match_period(index, self.period, self.zone), bonus, np.float32(0))

    def get_index(self, source: IndexSource) -> Index:
        return self.indexes[source.name]


class SearchResult(Protocol):
    id: uuid.UUID
    score: float


def build_query(
    owner: Owner,
    text: str,
    sources: Sequence[IndexSource],
    conversation_id: str | None = None,
    version: int | None = None,
    search_filter: SearchFilter = NO_FILTER,
) -> Query:
    """Embed `text` while the snapshots of `sources` load. A `version` that was just read saves a query."""
    if len(text) > MAX_QUERY_LENGTH:
        raise InvalidRequestError(
            f"The query has {len(text):,} characters; the limit is {MAX_QUERY_LENGTH:,}."
        )
    conversation_id = clean_id(conversation_id or "")
    version = get_owner_version(owner.pk) if version is None else version
    with prefetch_snapshots(owner.pk, sources):
        features = compute_message_features(settings.IRIS_EMBEDDING_MODEL, text)
        keywords = extract_keywords(text)
        hashes = np.array(hash_keywords(keywords | extract_months(text)), np.uint32)
        now = timezone.now().astimezone(zone := owner.get_zone())
        period = find_period(text, now)
    if period and not period.overlaps(EPOCH, now):
        period = None
    indexes = {source.name: source.get_index(owner.pk, version) for source in sources}
    return Query(
        owner.pk, indexes, conversation_id, text, features, keywords, hashes, search_filter, zone, now, period
    )


def record_accesses(
    query: Query, memories: Sequence[SearchResult] = (), truths: Sequence[SearchResult] = ()
) -> None:
    """Store the results that score at least IRIS_MIN_RELEVANCE, before the response is sent."""
    memory_ids, truth_ids = (
        [result.id.bytes for result in results if result.score >= settings.IRIS_MIN_RELEVANCE]
        for results in (memories, truths)
    )
    if memory_ids or truth_ids:
        now = timezone.now()
        parameters = {
            "owner": query.owner_id,
            "conversation": get_conversation_key(query.conversation_id, now),
            "now": now,
            "memories": format_uuid_array(memory_ids),
            "truths": format_uuid_array(truth_ids),
        }
        run_prepared(RECORD_ACCESSES_SQL, parameters)
