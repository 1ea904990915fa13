"""Ranking stored messages, and cutting excerpts from them."""

import uuid
from collections.abc import Iterable, Set
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

import numpy as np
from django.db.models import F, Func, IntegerField, Value

from inference.keywords import extract_keywords
from memories.index import Index, Positions, Scores, select_eligible
from memories.index_segment import IndexEntry
from memories.index_source import IndexSource
from memories.models import Message
from memories.passages import (
    build_mask,
    find_sentence_spans,
    find_spans,
    remove_masked,
    remove_sentences,
    remove_substrings,
)
from owners.models import Owner
from retrieval.filters import NO_FILTER, SearchFilter, match_period
from retrieval.memories import compute_neighbor_boost, subtract_owner_centroid
from retrieval.provenance import Provenance, load_provenance
from retrieval.query import Query, build_query

KEYWORD_WEIGHT = 0.7
QUERY_EXPANSION_WEIGHT = 0.15
LENGTH_WEIGHT = 0.05
NEIGHBOR_BOOST, NEIGHBOR_WINDOW_ROWS = 0.35, 1
MAX_EXCERPT_LENGTH, MAX_SEARCH_RESULT_LENGTH = 600, 2_000  # characters
MAX_CONTEXT_LENGTH = 300
MIN_REMAINDER_KEYWORDS = 4
SPARE_CANDIDATE_COUNT = 20  # replaces the candidates whose text is withheld


def prepare_entry(entry: IndexEntry) -> IndexEntry:
    """Index only the person's own words. `weight` is the logarithm of their length."""
    content = remove_substrings(entry.content, entry.details.pop("excluded"))
    # An answer often lacks the words of its question. Of a long reply, only the last question is relevant.
    if len(context := entry.details.pop("prompted_by")) > MAX_CONTEXT_LENGTH:
        context = next(
            (
                context[start:end]
                for start, end in find_sentence_spans(context)[::-1]
                if context[end - 1] == "?"
            ),
            "",
        )
    return replace(entry, content=content, context=context, weight=np.log1p(len(content)))


def count_bytes(field_name: str) -> Func:
    return Func(field_name, function="octet_length", output_field=IntegerField())


def build_index_source(name: str, is_read: bool) -> IndexSource:
    rows = Message.objects.filter(deleted_at=None, read_at__isnull=not is_read).annotate(
        content=F("text"),
        conversation_id=F("conversation"),
        weight=Value(0),
        text_size=count_bytes("text") + count_bytes("prompted_by"),
    )
    details = ("dated", "conversation_id", "utc_offset", "quotes", "excluded", "prompted_by")
    # Hashing every text after each write would be slow. A text only shrinks, and a reading sets `read_at`.
    hash_fields = ("text_size", "read_at", "quotes", "embedded_with")
    return IndexSource(name, rows, details, prepare_entry=prepare_entry, hash_fields=hash_fields)


# Two indexes, so that storing a message does not rebuild the large one.
READ_MESSAGE_INDEX = build_index_source("messages", is_read=True)
UNREAD_MESSAGE_INDEX = build_index_source("unread_messages", is_read=False)


@dataclass
class FoundMessage:
    id: uuid.UUID
    score: float
    stated_at: datetime
    content: str
    dated: bool
    conversation_id: str


@dataclass
class Candidate:
    """A ranked message, with what decides how much of it can be shown."""

    message: FoundMessage
    quotes: list[str]
    provenance: list[Provenance]

    def get_visible_text(self, query: Query, include_expired: bool) -> str:
        """Omit the sources of memories that are not current. With a category limit, keep only quotes."""
        if not self.quotes and query.search_filter.categories is None:
            return self.message.content

        def is_visible(link: Provenance) -> bool:
            is_expired = not include_expired and link.expires_at is not None and link.expires_at <= query.now
            return (
                link.is_current and not is_expired and query.search_filter.allows_category(link.sure_category)
            )

        visible = {link.quote for link in self.provenance if is_visible(link)}
        visible -= {link.quote for link in self.provenance if not is_visible(link)}
        text = remove_sentences(self.message.content, set(self.quotes) - visible, visible)
        if text != self.message.content and query.keywords.isdisjoint(extract_keywords(text)):
            return ""  # it matched through the withheld part
        if query.search_filter.categories is not None:
            return remove_masked(text, ~build_mask(text, find_spans(text, visible)))
        return text

    def build_excerpt(
        self, query: Query, max_length: int, include_expired: bool, shown_ids: Set[uuid.UUID] = frozenset()
    ) -> FoundMessage | None:
        """Return the visible text without the sources of the memories and truths in `shown_ids`."""
        text = self.get_visible_text(query, include_expired)
        if shown_quotes := [
            link.quote
            for link in self.provenance
            if not shown_ids.isdisjoint([link.memory_id, *link.truth_ids])
        ]:
            keywords = extract_keywords(text := remove_substrings(text, shown_quotes))
            if len(keywords) < MIN_REMAINDER_KEYWORDS and query.keywords.isdisjoint(keywords):
                return None
        if (text := select_window(text, query.keywords, max_length)) == self.message.content:
            return self.message if text else None
        return replace(self.message, content=text) if text else None


def search_messages(
    owner: Owner,
    text: str,
    limit: int = 10,
    version: int | None = None,
    search_filter: SearchFilter = NO_FILTER,
) -> list[FoundMessage]:
    """Return the best matches among read and unread messages, whatever their scores."""
    sources = (READ_MESSAGE_INDEX, UNREAD_MESSAGE_INDEX)
    query = build_query(owner, text, sources, version=version, search_filter=search_filter)
    candidates = [
        candidate
        for source in sources
        for candidate in find_candidates(query, limit + SPARE_CANDIDATE_COUNT, source)
    ]
    with load_provenance(get_provenance_lists(candidates)):
        candidates.sort(key=lambda candidate: -candidate.message.score)
    excerpts = (
        candidate.build_excerpt(query, MAX_SEARCH_RESULT_LENGTH, include_expired=True)
        for candidate in candidates
    )
    return list(islice(filter(None, excerpts), limit))


def find_candidates(query: Query, limit: int, source: IndexSource = READ_MESSAGE_INDEX) -> list[Candidate]:
    """Return the `limit` best matches, whatever their scores. They show no quote until `load_provenance`."""
    if not limit or not len(index := query.get_index(source)):
        return []
    return [
        Candidate(quotes=fields.pop("quotes", []), message=FoundMessage(**fields), provenance=[])
        for fields in index.get_results(*rank_messages(index, query, limit), query.zone)
    ]


def get_provenance_lists(candidates: Iterable[Candidate]) -> dict[uuid.UUID, list[Provenance]]:
    return {candidate.message.id: candidate.provenance for candidate in candidates if candidate.quotes}


def rank_messages(index: Index, query: Query, limit: int) -> tuple[Positions, Scores]:
    """Order rows with the owner's centroid removed and a boost from neighbors; score each by itself."""
    expansion = QUERY_EXPANSION_WEIGHT * query.features.expansion_vector
    bonus = KEYWORD_WEIGHT * index.score_keyword_overlap(query.keyword_hashes)
    base_scores = index.compute_similarities(subtract_owner_centroid(index, query) + expansion) + bonus
    period_bonus = query.score_period(index, base_scores)
    boosts = NEIGHBOR_BOOST * compute_neighbor_boost(
        base_scores, index.rows["stated_at"], NEIGHBOR_WINDOW_ROWS
    )
    log_lengths = index.rows["weight"]
    boosts += period_bonus + LENGTH_WEIGHT * np.minimum(log_lengths, np.log1p(MAX_EXCERPT_LENGTH / 2))
    is_eligible = log_lengths > 0
    if period := query.search_filter.period:
        is_eligible &= match_period(index, period, query.zone)
    selected = select_eligible(base_scores + boosts, is_eligible, limit)
    similarities = index.compute_similarities_at(query.features.centered_vector + expansion, selected)
    return selected, similarities + bonus[selected] + period_bonus[selected]


def select_window(text: str, keywords: Set[str], max_length: int) -> str:
    """Return about `max_length` characters, from the sentence that shares most of `keywords`."""
    if len(text) <= max_length:
        return text
    step = max_length // 2  # for text with no sentence breaks
    spans = [
        (offset, min(end, offset + step))
        for start, end in find_sentence_spans(text)
        for offset in range(start, end, step)
    ]
    best_start, _ = max(spans, key=lambda span: len(keywords & extract_keywords(text[slice(*span)])))
    earliest_start = min(best_start - max_length // 4, len(text) - max_length)
    start = next(start for start, _ in spans if start >= earliest_start)
    end = max(end for _, end in spans if end <= start + max_length)
    return f"{'… ' if start else ''}{text[start:end].strip()}{' …' if end < len(text) else ''}"
