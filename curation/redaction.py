"""Removing erased text from the rows that stay: other memories, quotes, explanations and messages.

Call these functions inside `lock_for_revision`.
"""

import re
import uuid
from collections import defaultdict
from collections.abc import Sequence, Set
from datetime import UTC, datetime, timedelta

from django.db.models import Q, QuerySet

from conflicts.lifecycle import remove_conflicts
from conflicts.models import Conflict
from curation.erased_text import ErasedText, get_stated_words
from curation.history import replace_wordings
from curation.wording import contains_any
from inference.keywords import extract_keywords
from memories.base_models import DAY_KEY_PREFIX
from memories.changes import find_active_duplicate
from memories.indexing import build_index_fields
from memories.models import Memory, Message, Statement
from memories.passages import SENTENCE_PATTERN, remove_substrings
from memories.redaction import replace_text
from memories.restatements import match_restatements
from memories.text import compute_digest
from owners.changes import update_row
from truths.changes import update_truth
from truths.models import Revision, Truth

# Messages that are compared by meaning even if they share no keyword with the erased text.
MAX_RECENT_MESSAGES = 100
MAX_COMPARED_CLAUSES = 2_000
CLAUSE_BOUNDARY_PATTERN = re.compile(r"[,;] | (?:and|but|so|because|[-–—…]) ")


def redact_memories(erased: ErasedText, stated_before: datetime, *, nearby_only: bool) -> list[Memory]:
    """Remove the erased words from other memories. Return those with nothing left, to be erased too."""
    contents: dict[Memory, str] = {}
    for statement in erased.nearby_statements:
        memory, stated_words = statement.memory, get_stated_words(statement)
        content = remove_substrings(memory.content, erased.contents)
        context_keywords = extract_keywords(content) - extract_keywords(stated_words)
        if context_keywords & erased.exclusive_keywords:
            content = remove_substrings(stated_words, erased.contents)
        contents[memory] = content
    if not nearby_only:
        digests = {compute_digest(content) for content in erased.contents}
        others = Memory.objects.filter(erased.build_filter("content"), owner=erased.owner_id)
        rows = others.exclude(pk__in=erased.memory_ids).values_list("pk", "content", "digest")
        remainders = {}
        for pk, content, digest in rows:
            if digest in digests:
                remainders[pk] = ""
            elif passages := [text for text in erased.find_passages(content) if text in erased.contents]:
                remainders[pk] = remove_substrings(content, passages)
        for memory in Memory.objects.defer_embedding().filter(pk__in=remainders).order_by("pk"):
            contents.setdefault(memory, remainders[memory.pk])
    return [
        memory
        for memory, content in contents.items()
        if content != memory.content
        and memory.stated_at <= stated_before
        and not rewrite_memory(memory, content)
    ]


def rewrite_memory(memory: Memory, content: str) -> bool:
    """Store `content`, also where a truth quotes the memory. False if it is empty or another memory's."""
    if not (content := content.strip(" -–—")):
        return False
    previous_content, [fields] = memory.content, build_index_fields([content])
    duplicate = find_active_duplicate(Memory(owner_id=memory.owner_id, digest=fields["digest"]))
    if duplicate and memory.status == Memory.Status.ACTIVE:
        return False
    update_row(memory, **fields, verdict_reason="")
    remove_conflicts(Conflict.objects.filter(evidence=memory, proposed_content=previous_content))
    quoting = Revision.objects.filter(owner=memory.owner_id, evidence=memory, after=previous_content)
    for truth in Truth.objects.filter(pk__in=quoting.values("truth")):
        if truth.content == previous_content:
            update_truth(truth, content)
        replace_wordings(truth, {previous_content: content})
    return True


def redact_annotations(erased: ErasedText) -> None:
    """Clear the quotes, the judge's explanations and the assistant's replies that mention the erased text."""
    statements = Statement.objects.filter(memory__owner=erased.owner_id).exclude(memory__in=erased.memory_ids)
    ids = erased.find_mentioning_ids(statements, "quote") + erased.find_nearby_ids(statements, "quote")
    for pk, quote, content in Statement.objects.filter(pk__in=ids).values_list(
        "pk", "quote", "memory__content"
    ):
        if not erased.is_mentioned(content):
            Statement.objects.filter(pk=pk).update(quote=content if content in quote else "")
    for model, field_name in (
        (Revision, "explanation"),
        (Conflict, "explanation"),
        (Memory, "verdict_reason"),
    ):
        rows = model.objects.filter(owner=erased.owner_id)
        rows.filter(pk__in=erased.find_mentioning_ids(rows, field_name)).update(**{field_name: ""})
    messages = Message.objects.filter(owner=erased.owner_id)
    ids = erased.find_mentioning_ids(messages, "prompted_by") + erased.find_nearby_ids(
        messages, "prompted_by"
    )
    messages.filter(pk__in=ids).update(prompted_by="")


def redact_messages(erased: ErasedText, stated_before: datetime) -> None:
    """Remove the clauses that state the erased text, in any words, unless another memory came from them.

    A message that has been read, and is in another conversation, must also have the erased keywords.
    """
    messages = Message.objects.filter(owner=erased.owner_id, stated_at__lte=stated_before)
    recent_ids = set(filter_nearby(messages, erased).values_list("pk", flat=True)[:MAX_RECENT_MESSAGES])
    candidate_ids = recent_ids.union(erased.find_mentioning_ids(messages, "text"))
    claimed_quotes = get_claimed_quotes(candidate_ids, erased)
    removed: dict[Message, list[str]] = {}
    clauses: list[tuple[Message, str]] = []
    for message in messages.filter(pk__in=candidate_ids).defer("embedding").order_by("-stated_at"):
        if erased.find_passages(message.text):
            removed[message] = list(erased.distinctive_passages)
        clauses += [
            (message, clause)
            for clause in split_unclaimed_clauses(message.text, claimed_quotes[message.pk])
            if message.pk in recent_ids or erased.is_mentioned(clause)
        ]
    clauses = clauses[:MAX_COMPARED_CLAUSES]
    matches = match_restatements([clause for _, clause in clauses], erased.contents)
    for (message, clause), row in zip(clauses, matches, strict=True):
        is_nearby = message.conversation in erased.conversations
        if row.any() or (is_nearby and erased.is_mentioned(clause)):
            removed.setdefault(message, []).append(clause)
    for message, passages in removed.items():
        replace_text(message, remove_substrings(message.text, passages), passages)


def filter_nearby(messages: QuerySet[Message], erased: ErasedText) -> QuerySet[Message]:
    """Return the messages that are unread or from the erased text's conversations, newest first."""
    is_nearby = Q(read_at=None) | Q(conversation__in=erased.conversations)
    for key in erased.conversations:
        if start := parse_day_key(key):
            is_nearby |= Q(stated_at__range=(start, start + timedelta(days=1, microseconds=-1)))
    return messages.filter(is_nearby).order_by("-stated_at")


def parse_day_key(conversation: str) -> datetime | None:
    """Return the start of the UTC day that `conversation` is the key of, or None for a caller's id."""
    try:
        return datetime.strptime(conversation, f"{DAY_KEY_PREFIX}%Y-%m-%d").replace(tzinfo=UTC)
    except ValueError:
        return None


def get_claimed_quotes(message_ids: Set[uuid.UUID], erased: ErasedText) -> dict[uuid.UUID, list[str]]:
    """Return, by message id, the quotes of the memories that stay."""
    statements = Statement.objects.filter(source__in=message_ids).exclude(memory__in=erased.memory_ids)
    quotes = defaultdict(list)
    for source_id, quote, content in statements.values_list("source", "quote", "memory__content"):
        quotes[source_id].append(quote or content)
    return quotes


def split_unclaimed_clauses(text: str, claimed: Sequence[str]) -> list[str]:
    """Return the clauses of `text`, except those that overlap one of the `claimed` quotes."""
    clauses = (
        clause.strip()
        for sentence in SENTENCE_PATTERN.findall(text)
        for clause in CLAUSE_BOUNDARY_PATTERN.split(sentence)
    )
    return [
        clause
        for clause in clauses
        if clause and not any(contains_any(quote, [clause]) or quote in clause for quote in claimed)
    ]
