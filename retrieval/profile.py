"""An overview of the person, with no query: every current truth, then the most lasting memories."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from django.db.models import Q

from inference.judge import Category
from memories.index import select_eligible
from memories.models import BACKS_A_TRUTH, Memory
from owners.models import Owner
from retrieval.filters import NO_FILTER, Mask, SearchFilter
from retrieval.memories import ACTIVE_MEMORY_INDEX, FoundMemory, build_memory_results
from retrieval.prompt import MEMORIES_HEADING, PromptBuilder, format_block, format_memory, format_truth
from retrieval.query import Query, build_query
from retrieval.situations import compute_peak_weights
from retrieval.truths import TRUTH_INDEX, FoundTruth, build_truth_results

DEFAULT_PROFILE_TOKENS = 2_000
MAX_PROFILE_MEMORIES = 100
REPEAT_WEIGHT, IMPORTANCE_WEIGHT, AGE_PENALTY, DECLINED_PENALTY = 0.3, 0.5, 0.1, 0.5


@dataclass
class Profile:
    truths: dict[str, list[FoundTruth]] = field(default_factory=dict)  # by category
    memories: list[FoundMemory] = field(default_factory=list)
    omitted_truth_count: int = 0
    prompt: str = ""


def build_profile(
    owner: Owner,
    max_tokens: int = DEFAULT_PROFILE_TOKENS,
    version: int | None = None,
    search_filter: SearchFilter = NO_FILTER,
) -> Profile:
    """It counts no access. If the truths exceed `max_tokens`, pinned and then vital ones are kept."""
    query = build_query(owner, "", [TRUTH_INDEX, ACTIVE_MEMORY_INDEX], None, version, search_filter)
    index = query.get_index(TRUTH_INDEX)
    scores = compute_peak_weights(index, query)
    positions = select_eligible(scores + index.rows["weight"], query.match_filter(index), len(index))
    truths = build_truth_results(index, query, positions, scores)
    builder = PromptBuilder(max_tokens)
    builder.remaining_tokens -= builder.count_tokens(*{format_heading(truth.category) for truth in truths})
    builder.add_truths(truths)
    builder.add_memories(find_lasting_memories(query))
    by_category = defaultdict(list)
    for truth in sorted(
        builder.result.truths, key=lambda truth: list(Category).index(Category(truth.category))
    ):
        by_category[truth.category].append(truth)
    profile = Profile(dict(by_category), builder.result.memories, len(truths) - len(builder.result.truths))
    sections = {format_heading(name): list(map(format_truth, group)) for name, group in by_category.items()}
    profile.prompt = format_block({**sections, MEMORIES_HEADING: list(map(format_memory, profile.memories))})
    return profile


def format_heading(category: str) -> str:
    return f"{category.title()}:"


def find_lasting_memories(query: Query) -> list[FoundMemory]:
    """Rank the lasting memories that back no truth by how much they matter and whether they were repeated."""
    index = query.get_index(ACTIVE_MEMORY_INDEX)
    rows = index.rows

    def match_memories(condition: Q) -> Mask:
        ids = Memory.objects.filter(condition, owner=query.owner_id).values_list("pk", flat=True)
        return np.isin(
            np.ascontiguousarray(rows["id"]).view("S16"), np.array([row_id.bytes for row_id in ids], "S16")
        )

    # Features are zero for events and temporary states.
    weights = compute_peak_weights(index, query)
    is_eligible = query.match_filter(index) & (weights > 0) & np.isinf(rows["expiry"])
    is_eligible &= ~match_memories(BACKS_A_TRUTH | Q(verdict=Memory.Verdict.DISMISSED))
    scores = (
        weights
        + REPEAT_WEIGHT * (rows["first_stated_at"] < rows["stated_at"])
        + IMPORTANCE_WEIGHT * (rows["weight"] - 0.5)
        - AGE_PENALTY * index.relative_ages
        - DECLINED_PENALTY * match_memories(Q(verdict=Memory.Verdict.DECLINED))
    ).astype(np.float32)
    positions = select_eligible(scores, is_eligible, MAX_PROFILE_MEMORIES)
    return build_memory_results(index, query, positions, scores[positions])
