"""Listing everything that is stored about one subject, for the person to review before it is forgotten."""

import re
import uuid
from collections.abc import Collection, Set
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from django.db.models import F, IntegerField, Q, QuerySet, Value

from inference.keywords import extract_keywords
from memories.local_time import to_local_time
from memories.models import Memory, Message
from owners.errors import InvalidRequestError
from owners.models import Owner
from retrieval.aliases import find_words, get_role_words, resolve_aliases
from retrieval.memories import MEMORY_HISTORY_INDEX
from retrieval.messages import READ_MESSAGE_INDEX, UNREAD_MESSAGE_INDEX, select_window
from retrieval.query import Query, build_query
from retrieval.truths import TRUTH_INDEX
from truths.models import Truth

MAX_TOPIC_LENGTH = 300
MAX_ITEMS = 100  # of each kind
MAX_SHOWN_LENGTH = 300
MAX_SCANNED_TEXTS = 2_000  # of each kind, when links between names and roles are sought
# With no shared keyword, and with some but not all. Texts about different people are similar, so a person
# is matched by name and role alone.
MIN_SIMILARITY, MIN_PARTIAL_MATCH_SIMILARITY = 0.36, 0.25
REQUEST_PATTERN = re.compile(r"^\W*(?:please )?(?:forget|delete|erase|remove)\b", re.IGNORECASE)
INDEXES = (TRUTH_INDEX, MEMORY_HISTORY_INDEX, READ_MESSAGE_INDEX, UNREAD_MESSAGE_INDEX)


@dataclass
class TopicItem:
    id: uuid.UUID
    content: str
    stated_at: datetime
    # The name, role or keyword that it contains, or "meaning".
    matched_by: str


@dataclass
class TopicItems:
    truths: list[TopicItem] = field(default_factory=list)
    memories: list[TopicItem] = field(default_factory=list)
    messages: list[TopicItem] = field(default_factory=list)
    omitted_count: int = 0


def get_forgettable_rows(owner: Owner, categories: Collection[str] | None) -> list[tuple[QuerySet[Any], str]]:
    """Return the truths, memories and messages, each with its text field. Messages have no sure category."""
    scope = Q(owner=owner, deleted_at=None)
    return [
        (Truth.objects.filter(scope).filter_categories(categories), "content"),
        (Memory.objects.filter(scope, merged_into=None).filter_categories(categories), "content"),
        (Message.objects.filter(scope) if categories is None else Message.objects.none(), "text"),
    ]


def find_topic_items(owner: Owner, topic: str, categories: Collection[str] | None = None) -> TopicItems:
    """Includes what is superseded or disputed. It changes nothing and counts no access."""
    topic = REQUEST_PATTERN.sub("", topic)
    if len(topic) > MAX_TOPIC_LENGTH or not extract_keywords(topic):
        raise InvalidRequestError(
            f"`query` takes a name or a subject, of at most {MAX_TOPIC_LENGTH} characters."
        )
    tables = get_forgettable_rows(owner, categories)

    def load_texts(words: Set[str]) -> list[tuple[str, datetime]]:
        return [
            pair
            for rows, name in tables
            for pair in rows.filter(build_word_filter(name, words)).values_list(name, "stated_at")[
                :MAX_SCANNED_TEXTS
            ]
        ]

    aliases = resolve_aliases(topic, load_texts)
    query = build_query(owner, topic, INDEXES)
    alias_words = aliases.names | get_role_words(aliases.roles)
    # "My sister's wedding" is about the wedding: its texts must have that keyword too.
    subject_keywords = query.keywords - extract_keywords(" ".join(alias_words))
    similarities = {} if alias_words else compute_similarities(query)

    def get_match_reason(row_id: uuid.UUID, text: str) -> str | None:
        shared = subject_keywords and subject_keywords & extract_keywords(text)
        if alias_words:
            return aliases.find_mention(text) if shared == subject_keywords else None
        similarity = similarities.get(row_id, 0)
        if shared and (shared == subject_keywords or similarity):
            return next(
                (word for word in sorted(find_words(text)) if extract_keywords(word) & shared), min(shared)
            )
        return "meaning" if similarity >= MIN_SIMILARITY else None

    # A stem can end in a letter that the word lacks, as "happi" does.
    prefixes = {keyword[:-1] if len(keyword) > 3 else keyword for keyword in subject_keywords}
    unfolded_words = {word for word in find_words(topic) if not word.isascii()}
    result = TopicItems()
    for (rows, name), items in zip(tables, (result.truths, result.memories, result.messages), strict=True):
        condition = build_word_filter(name, alias_words or prefixes | unfolded_words) | Q(pk__in=similarities)
        offset = Value(None, IntegerField()) if rows.model is Truth else F("utc_offset")
        candidates = (
            rows.filter(condition).order_by("-stated_at").values_list("pk", name, "stated_at", offset)
        )
        matches = [(reason, row) for row in candidates if (reason := get_match_reason(row[0], row[1]))]
        matches.sort(key=lambda match: match[0] == "meaning")
        result.omitted_count += len(matches[MAX_ITEMS:])
        for reason, (pk, text, stated_at, utc_offset) in matches[:MAX_ITEMS]:
            content = select_window(text, extract_keywords(reason), MAX_SHOWN_LENGTH)
            items.append(TopicItem(pk, content, to_local_time(stated_at, utc_offset, query.zone), reason))
    return result


def build_word_filter(field_name: str, prefixes: Set[str]) -> Q:
    """Match texts with a word that starts with one of `prefixes`. Other scripts may have no word breaks."""
    alternatives = [
        rf"\m{re.escape(word)}" if word.isascii() else re.escape(word) for word in sorted(prefixes)
    ]
    return Q(**{f"{field_name}__iregex": "|".join(alternatives)}) if prefixes else Q(pk=None)


def compute_similarities(query: Query) -> dict[uuid.UUID, float]:
    """Return the similarity of each row that reaches MIN_PARTIAL_MATCH_SIMILARITY."""
    similarities = {}
    for index in map(query.get_index, INDEXES):
        scores = index.compute_similarities(query.features.centered_vector)
        for position in np.flatnonzero(scores >= MIN_PARTIAL_MATCH_SIMILARITY):
            similarities[uuid.UUID(bytes=index.rows["id"][position].tobytes())] = float(scores[position])
    return similarities
