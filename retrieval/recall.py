"""What an assistant should know before it answers a message."""

import math
import uuid

from django.conf import settings

from inference.impersonal import load_impersonal_model
from inference.links import load_link_model
from inference.situations import compute_message_features
from memories.index_source import get_owner_version
from owners.models import Owner
from retrieval.filters import NO_FILTER, SearchFilter
from retrieval.memories import ACTIVE_MEMORY_INDEX, FoundMemory, find_memories, find_standing_instructions
from retrieval.messages import READ_MESSAGE_INDEX, Candidate, find_candidates, get_provenance_lists
from retrieval.prompt import DEFAULT_EXCERPT_TOKENS, RecallResult, compose_prompt
from retrieval.provenance import load_evidence_ids, load_provenance
from retrieval.query import build_query, record_accesses
from retrieval.relevance import MIN_ITEM_SCORE, get_match_threshold
from retrieval.truths import TRUTH_INDEX, select_truths

__all__ = ["RecallResult", "find_near_misses", "recall", "update_snapshots", "warm_up"]

FACT_INDEXES = (TRUTH_INDEX, ACTIVE_MEMORY_INDEX)
RECALL_INDEXES = (*FACT_INDEXES, READ_MESSAGE_INDEX)
TOKENS_PER_CANDIDATE, MAX_CANDIDATES = 25, 200


def recall(
    owner: Owner,
    message: str,
    conversation_id: str | None = None,
    max_memories: int = 10,
    max_tokens: int | None = None,
    count_access: bool = True,
    version: int | None = None,
    search_filter: SearchFilter = NO_FILTER,
    include_excerpts: bool = True,
) -> RecallResult:
    sources = RECALL_INDEXES if include_excerpts else FACT_INDEXES
    query = build_query(owner, message, sources, conversation_id, version, search_filter)
    threshold = get_match_threshold(query, owner.name)
    excerpt_tokens = DEFAULT_EXCERPT_TOKENS if max_tokens is None else max_tokens
    max_candidates = min(excerpt_tokens // TOKENS_PER_CANDIDATE, MAX_CANDIDATES) if include_excerpts else 0
    candidates = find_candidates(query, max_candidates) if threshold < math.inf else []
    with load_provenance(get_provenance_lists(candidates)):
        truths = select_truths(query, settings.IRIS_MAX_DYNAMIC_TRUTHS, settings.IRIS_MIN_RELEVANCE)
        memories = find_memories(query, max_memories) if threshold < math.inf else []
    memories, candidates = filter_relevant(memories, candidates, threshold)
    truth_contents = {truth.content for truth in truths}
    memories = [memory for memory in memories if memory.content not in truth_contents]
    if instructions := find_standing_instructions(query) if max_memories else []:
        covered = load_evidence_ids([truth.id for truth in truths])
        covered.update(memory.id for memory in memories)
        memories = [*(memory for memory in instructions if memory.id not in covered), *memories][
            :max_memories
        ]
    recalled = compose_prompt(query, truths, memories, candidates, max_tokens)
    if count_access:
        record_accesses(query, recalled.memories, recalled.truths)
    return recalled


def filter_relevant(
    memories: list[FoundMemory], candidates: list[Candidate], threshold: float
) -> tuple[list[FoundMemory], list[Candidate]]:
    """Drop the weak matches, or all of them if even the best is below `threshold`."""
    scores = [*(memory.score for memory in memories), *(candidate.message.score for candidate in candidates)]
    if max(scores, default=0) < threshold:
        return [], []
    return (
        [memory for memory in memories if memory.score >= MIN_ITEM_SCORE],
        [candidate for candidate in candidates if candidate.message.score >= MIN_ITEM_SCORE],
    )


def find_near_misses(owner: Owner, message: str, recalled: RecallResult, limit: int = 5) -> RecallResult:
    """What came closest to being recalled. It counts no access."""
    query = build_query(owner, message, FACT_INDEXES)
    shown = {truth.id for truth in recalled.truths} | {memory.id for memory in recalled.memories}
    truths = select_truths(query, len(recalled.truths) + limit, floor=0)
    memories = find_memories(query, len(recalled.memories) + limit)
    return RecallResult(
        [truth for truth in truths if truth.id not in shown][:limit],
        [memory for memory in memories if memory.id not in shown][:limit],
    )


def update_snapshots(owner_id: uuid.UUID) -> None:
    """Call it after a bulk change, so that no request has to build the indexes."""
    version = get_owner_version(owner_id)
    for source in RECALL_INDEXES:
        source.update_snapshot(owner_id, version)


def warm_up() -> None:
    """Load the models now, and not during the first request."""
    model = settings.IRIS_EMBEDDING_MODEL
    compute_message_features(model, "")
    load_link_model(model)
    load_impersonal_model(model)
