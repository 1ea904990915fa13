"""Ranking memories by similarity, keywords and situation."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from django.db.models import F
from numpy.typing import NDArray

from inference.embedder import Vectors
from inference.judge import Category, MemoryType
from inference.regression import get_tables_version
from inference.situations import ALWAYS_COLUMN
from memories.index import Index, Positions, Scores, select_eligible, select_top_k
from memories.index_segment import IndexEntry
from memories.index_source import IndexSource
from memories.models import CHALLENGES_A_TRUTH, Memory
from owners.models import Owner
from retrieval.filters import NO_FILTER, Mask, SearchFilter, match_period
from retrieval.query import Query, build_query, record_accesses
from retrieval.situations import compute_situation_features, score_situation

KEYWORD_WEIGHT = 0.7
QUERY_EXPANSION_WEIGHT = 0.6
SITUATION_WEIGHT = 0.6
RESERVED_SHARE, MIN_RESERVED_SCORE = 0.34, 0.45
IMPORTANCE_WEIGHT = 0.2  # relative gain from importance 0 to 1
AGE_PENALTY = 0.1  # relative loss from the newest row to the oldest
CENTROID_WEIGHT = 0.75
NEIGHBOR_BOOST, NEIGHBOR_WINDOW_ROWS, NEIGHBOR_WINDOW_SECONDS = 0.35, 3, 3600

TRANSIENT_TYPES = (MemoryType.EVENT, MemoryType.CONTEXT)
DETAIL_FIELDS = (
    *("dated", "type", "category", "importance", "status", "is_instruction"),
    *("sure_category", "utc_offset", "expires_at", "earlier_dates"),
)
EXPIRED_STATUS = "expired"  # shown in results; the stored status stays active
MAX_STANDING_INSTRUCTIONS = 5


def compute_memory_features(entries: Sequence[IndexEntry], vectors: Vectors) -> NDArray[np.uint8]:
    """Situation features for lasting memories, and zeros for the others."""
    features = compute_situation_features(entries, vectors)
    for row, entry in zip(features, entries, strict=True):
        details = entry.details
        # `is_instruction` also marks "remember that...", which is not relevant to every message.
        is_standing = details["is_instruction"] and (
            row[ALWAYS_COLUMN] or details["category"] == Category.PREFERENCES
        )
        row[ALWAYS_COLUMN] = 255 if is_standing else 0
        if details["type"] in TRANSIENT_TYPES:
            row[:] = 0
    return features


weighted_memories = Memory.objects.with_sure_category().annotate(weight=F("importance"))
ACTIVE_MEMORY_INDEX = IndexSource(
    "memories", weighted_memories.recallable(), DETAIL_FIELDS, compute_memory_features, get_tables_version()
)
MEMORY_HISTORY_INDEX = IndexSource(
    "history",
    weighted_memories.exclude(CHALLENGES_A_TRUTH).exclude(status=Memory.Status.RETIRED),
    DETAIL_FIELDS,
    compute_memory_features,
    get_tables_version(),
)


@dataclass
class FoundMemory:
    id: uuid.UUID
    score: float
    stated_at: datetime
    content: str
    dated: bool
    type: str
    category: str
    importance: float
    status: str
    is_instruction: bool
    expires_at: datetime | None = None
    earlier_dates: list[datetime] = field(default_factory=list)


def search_memories(
    owner: Owner,
    text: str,
    limit: int = 10,
    include_past: bool = False,
    conversation_id: str | None = None,
    count_access: bool = True,
    version: int | None = None,
    search_filter: SearchFilter = NO_FILTER,
) -> list[FoundMemory]:
    source = MEMORY_HISTORY_INDEX if include_past else ACTIVE_MEMORY_INDEX
    query = build_query(owner, text, [source], conversation_id, version, search_filter)
    memories = find_memories(query, limit, source)
    if count_access:
        record_accesses(query, [memory for memory in memories if memory.status == Memory.Status.ACTIVE])
    return memories


def find_memories(query: Query, limit: int, source: IndexSource = ACTIVE_MEMORY_INDEX) -> list[FoundMemory]:
    """Return the `limit` best matches, whatever their scores."""
    if limit < 1 or not len(index := query.get_index(source)):
        return []
    is_eligible = query.match_filter(index)
    if source is ACTIVE_MEMORY_INDEX and not query.search_filter.period:
        is_current = index.rows["expiry"] > query.now.timestamp()
        if query.period and query.is_period_over:
            is_current |= match_period(index, query.period, query.zone)
        is_eligible &= is_current
    positions, scores = rank_memories(index, query, is_eligible, limit)
    return build_memory_results(index, query, positions, scores)


def find_standing_instructions(query: Query) -> list[FoundMemory]:
    """Return the latest memories that tell the assistant how to answer, which apply to every message."""
    index = query.get_index(ACTIVE_MEMORY_INDEX)
    if not (is_standing := index.rows["is_standing"]).any():
        return []
    is_standing = is_standing & query.match_filter(index) & (index.rows["expiry"] > query.now.timestamp())
    positions = np.flatnonzero(is_standing)[: -MAX_STANDING_INSTRUCTIONS - 1 : -1]
    return build_memory_results(index, query, positions, np.zeros(len(positions), np.float32))


def build_memory_results(
    index: Index, query: Query, positions: Positions, scores: Scores
) -> list[FoundMemory]:
    memories = [FoundMemory(**fields) for fields in index.get_results(positions, scores, query.zone)]
    for memory in memories:
        if memory.expires_at and memory.expires_at <= query.now and memory.status == Memory.Status.ACTIVE:
            memory.status = EXPIRED_STATUS
    return memories


def rank_memories(index: Index, query: Query, is_eligible: Mask, limit: int) -> tuple[Positions, Scores]:
    """Select rows with the owner's centroid removed and a boost from neighbors, then score each by itself."""
    features = query.features
    expansion = QUERY_EXPANSION_WEIGHT * features.expansion_vector
    situation_scores = np.tanh(score_situation(index, query))
    bonus = (
        KEYWORD_WEIGHT * index.score_keyword_overlap(query.keyword_hashes)
        + SITUATION_WEIGHT * situation_scores
    )
    weights = 1 + IMPORTANCE_WEIGHT * (index.rows["weight"] - 0.5) - AGE_PENALTY * index.relative_ages
    base_scores = (
        index.compute_similarities(subtract_owner_centroid(index, query) + expansion) + bonus
    ) * weights
    period_bonus = query.score_period(index, base_scores)
    boosts = period_bonus + NEIGHBOR_BOOST * compute_neighbor_boost(base_scores, index.rows["stated_at"])
    # Direct matches must not crowd out an allergy, so the best rows by situation have reserved positions.
    is_situational = is_eligible & (situation_scores >= MIN_RESERVED_SCORE)
    boosts[select_eligible(situation_scores, is_situational, int(limit * RESERVED_SHARE))] = np.inf
    selected = np.sort(select_eligible(base_scores + boosts, is_eligible, limit))
    similarities = index.compute_similarities_at(features.centered_vector + expansion, selected)
    scores = (similarities + bonus[selected]) * weights[selected] + period_bonus[selected]
    order = select_top_k(scores, limit)
    return selected[order], scores[order]


def subtract_owner_centroid(index: Index, query: Query) -> Vectors:
    """The query vector without the component that all rows share. The mean of a few rows counts less."""
    return query.features.subtract_centroid(CENTROID_WEIGHT * len(index) / (len(index) + 20) * index.centroid)


def compute_neighbor_boost(
    scores: Scores, timestamps: NDArray[np.float64], window_rows: int = NEIGHBOR_WINDOW_ROWS
) -> Scores:
    """For each row, the highest score within `window_rows` of it, not crossing a long gap in time."""
    is_gap = timestamps[1:] - timestamps[:-1] > NEIGHBOR_WINDOW_SECONDS
    barriers = np.where(is_gap, np.float32(-np.inf), np.float32(0))
    maxima = scores.copy()
    for _ in range(window_rows):
        from_previous, from_next = maxima[:-1] + barriers, maxima[1:] + barriers
        np.maximum(maxima[1:], from_previous, out=maxima[1:])
        np.maximum(maxima[:-1], from_next, out=maxima[:-1])
    return maxima
