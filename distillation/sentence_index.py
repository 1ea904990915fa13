"""Keyword search over the sentences of kept messages."""

import math
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import Max

from inference.keywords import extract_keywords
from inference.local.caching import create_cache, lock
from memories.models import Memory, Message, Statement
from memories.passages import find_sentence_spans, find_spans, split_unmasked
from owners.models import Receipt

SENTENCES_PER_FACT = 3
MAX_SENTENCE_LENGTH = 400
# A keyword that is in more sentences than both of these limits identifies no fact.
MAX_KEYWORD_COUNT, MAX_KEYWORD_SHARE = 6, 0.01

# By owner id. A large run searches one index in many tasks.
recent_indexes = create_cache(max_entries=2)


@dataclass(frozen=True, eq=False, slots=True)
class Sentence:
    text: str
    message_id: uuid.UUID
    conversation: str
    read_at: datetime


class SentenceIndex:
    """An inverted index of the person's own sentences, except the sources of outdated memories."""

    def __init__(self, owner_id: uuid.UUID) -> None:
        self.owner_id = owner_id
        self.messages = Message.objects.filter(owner=owner_id, deleted_at=None, pending=0).exclude(
            read_at=None
        )
        self.last_read_at: datetime | None = self.messages.aggregate(last=Max("read_at"))["last"]
        last_receipt_at = Receipt.objects.filter(owner=owner_id).aggregate(last=Max("created_at"))["last"]
        last_deleted_at = Memory.objects.filter(owner=owner_id).aggregate(last=Max("deleted_at"))["last"]
        # It changes when a message is read, and when the person deletes or erases something.
        self.version = (self.last_read_at, self.messages.count(), last_receipt_at, last_deleted_at)

    def iter_sentences(self) -> Iterator[Sentence]:
        statements = Statement.objects.filter(
            memory__in=Memory.objects.recallable().filter(owner=self.owner_id)
        )
        current_quotes = set(statements.values_list("source", "quote"))
        for message in self.messages.defer("embedding", "prompted_by").order_by("stated_at", "id").iterator():
            outdated = [quote for quote in message.quotes if (message.pk, quote) not in current_quotes]
            for part in split_unmasked(
                message.text, find_spans(message.text, [*message.excluded, *outdated])
            ):
                for start, end in find_sentence_spans(part):
                    if message.read_at and end - start <= MAX_SENTENCE_LENGTH:
                        yield Sentence(part[start:end], message.pk, message.conversation, message.read_at)

    @cached_property
    def postings(self) -> dict[str, list[Sentence]]:
        sentences = list(self.iter_sentences())
        postings = defaultdict(list)
        for sentence in sentences:
            for keyword in extract_keywords(sentence.text):
                postings[keyword].append(sentence)
        limit = max(MAX_KEYWORD_COUNT, MAX_KEYWORD_SHARE * len(sentences))
        return {keyword: matches for keyword, matches in postings.items() if len(matches) <= limit}

    def search(self, text: str, memory: Memory) -> list[Sentence]:
        """Return the best matches for `text` in other conversations, among those new to `memory`."""
        conversations = {statement.conversation for statement in memory.statements.all()}
        since = memory.mentions_searched_at
        scores: Counter[Sentence] = Counter()
        for keyword in sorted(extract_keywords(text)):
            if not (sentences := self.postings.get(keyword)):
                continue
            weight = round(1000 / math.log2(1 + len(sentences)))
            for sentence in sentences:
                if sentence.conversation not in conversations and (since is None or sentence.read_at > since):
                    scores[sentence] += weight
        return [sentence for sentence, _ in scores.most_common(SENTENCES_PER_FACT)]


def load_sentence_index(owner_id: uuid.UUID) -> SentenceIndex:
    index = SentenceIndex(owner_id)
    with lock:
        cached: SentenceIndex | None = recent_indexes.get(owner_id)
        if cached and cached.version == index.version:
            return cached
        recent_indexes[owner_id] = index
    return index
