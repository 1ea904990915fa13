"""Which truths should shape the answer to a message."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Exists, IntegerField, OuterRef
from django.db.models.functions import Cast, JSONObject
from numpy.typing import NDArray

from inference.embedder import Vectors
from inference.judge import Category
from inference.regression import get_tables_version
from inference.situations import ALWAYS_COLUMN
from memories.index import Index, Positions, Scores, select_eligible
from memories.index_segment import IndexEntry
from memories.index_source import IndexSource
from memories.local_time import to_local_time
from memories.models import Memory
from owners.models import Owner
from retrieval.filters import NO_FILTER, SearchFilter
from retrieval.memories import MAX_STANDING_INSTRUCTIONS
from retrieval.query import Query, build_query, record_accesses
from retrieval.situations import compute_situation_features, score_situation
from truths.models import Truth

KEYWORD_WEIGHT = 0.25
SIMILARITY_BASELINE = 0.1  # unrelated texts are often this alike
SIMILARITY_WEIGHT = 2.2
STANDING_INSTRUCTION_WEIGHT = 128  # of 255; it differs from the weights that `predict_truth_situations` gives
SATURATION_RATE = 1.65


@dataclass
class Proposal:
    content: str  # empty when the proposal is that the truth no longer holds
    stated_at: datetime


@dataclass
class FoundTruth:
    id: uuid.UUID
    score: float
    stated_at: datetime
    content: str
    type: str
    category: str
    source: str
    pinned: bool
    disputed: bool
    proposals: list[Proposal]


def compute_truth_features(entries: Sequence[IndexEntry], vectors: Vectors) -> NDArray[np.uint8]:
    features = compute_situation_features(entries, vectors)
    features[[entry.details["is_standing"] for entry in entries], ALWAYS_COLUMN] = STANDING_INSTRUCTION_WEIGHT
    return features


disputes = (
    Truth.objects.filter(pk=OuterRef("pk"), conflicts__status="open")
    .order_by("conflicts__stated_at", "conflicts")
    .values_list(JSONObject(content="conflicts__proposed_content", at="conflicts__stated_at"))
)
# As for memories, an instruction in another category is a fact that the person asked to have remembered.
instructions = Memory.objects.active().filter(
    truths=OuterRef("pk"), is_instruction=True, category=Category.PREFERENCES
)
TRUTH_INDEX = IndexSource(
    "truths",
    Truth.objects.active()
    .with_sure_category()
    .annotate(
        weight=Cast("pinned", IntegerField()),
        disputes=ArraySubquery(disputes),
        is_standing=Exists(instructions),
    ),
    ("type", "category", "source", "pinned", "disputes", "sure_category", "is_standing"),
    compute_truth_features,
    get_tables_version(),
)


def search_truths(
    owner: Owner,
    text: str,
    limit: int = 5,
    conversation_id: str | None = None,
    count_access: bool = True,
    version: int | None = None,
    search_filter: SearchFilter = NO_FILTER,
) -> list[FoundTruth]:
    """Return the best matches, pinned or not."""
    query = build_query(owner, text, [TRUTH_INDEX], conversation_id, version, search_filter)
    index = query.get_index(TRUTH_INDEX)
    scores = score_relevance(index, query)
    truths = build_truth_results(
        index, query, select_eligible(scores, query.match_filter(index), limit), scores
    )
    if count_access:
        record_accesses(query, truths=truths)
    return truths


def select_truths(query: Query, limit: int, floor: float) -> list[FoundTruth]:
    """Return the pinned truths, then the standing instructions, then the `limit` most relevant others."""
    if not len(index := query.get_index(TRUTH_INDEX)):
        return []
    always_weights = index.map_segments(lambda segment: segment.features[:, ALWAYS_COLUMN])
    scores = np.maximum(score_relevance(index, query), always_weights / np.float32(255))
    is_allowed, is_pinned = query.match_filter(index), index.rows["weight"] > 0
    is_standing = ~is_pinned & (always_weights == STANDING_INSTRUCTION_WEIGHT)
    positions = [
        np.flatnonzero(is_allowed & is_pinned),
        select_eligible(scores, is_allowed & is_standing, MAX_STANDING_INSTRUCTIONS),
        select_eligible(scores, is_allowed & ~is_pinned & ~is_standing & (scores >= floor), limit),
    ]
    return build_truth_results(index, query, np.concatenate(positions), scores)


def score_relevance(index: Index, query: Query) -> Scores:
    """Return scores from 0 to 1 that combine situation, similarity and keywords."""
    similarities = index.compute_similarities(query.features.centered_vector) - SIMILARITY_BASELINE
    similarities += KEYWORD_WEIGHT * index.score_keyword_overlap(query.keyword_hashes)
    similarity_weight = SIMILARITY_WEIGHT * (1 + query.features.personal) / 2
    total = score_situation(index, query) + similarity_weight * np.maximum(similarities, 0)
    scores: Scores = 1 - np.exp(-SATURATION_RATE * total)
    return scores


def build_truth_results(index: Index, query: Query, positions: Positions, scores: Scores) -> list[FoundTruth]:
    """`scores` has one value for each row of `index`."""
    truths = []
    for fields in index.get_results(positions, scores[positions], query.zone):
        del fields["is_standing"]
        proposals = [
            Proposal(
                dispute["content"], to_local_time(datetime.fromisoformat(dispute["at"]), None, query.zone)
            )
            for dispute in fields.pop("disputes", ())
        ]
        truths.append(FoundTruth(**fields, disputed=bool(proposals), proposals=proposals))
    return truths
