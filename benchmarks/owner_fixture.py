"""An owner as distillation leaves it, with the training conversations repeated to reach a given size."""

import random
from datetime import timedelta
from functools import cache
from itertools import cycle, islice
from typing import Any

from django.db import connection
from django.db.models import F
from django.utils import timezone

from conflicts.lifecycle import open_conflict
from conflicts.models import Conflict
from distillation.models import Run
from distillation.runs import serialize_promotion_settings
from inference.embedder import Vectors, load_embedder
from inference.local.labels import KEPT_LABELS, TOPIC_CATEGORIES
from memories.indexing import get_embedder_id
from memories.models import Access, Memory, Message, Statement
from memories.text import compute_digest
from owners.changes import create_owner, lock_owner
from owners.models import Owner
from retrieval.recall import update_snapshots
from training.dataset import LabelledMessage, LabelledSpan, read_conversations
from truths.changes import ChangeCause, create_truth, replace_truth

MESSAGES_PER_CONVERSATION, MEMORIES_PER_TRUTH = 10, 40
MIN_TRUTH_COUNT, CONFLICT_COUNT, REPLACED_TRUTH_COUNT = 60, 15, 5
HISTORY_DURATION = timedelta(days=700)
BATCH_SIZE = 1_000


@cache
def load_messages() -> list[LabelledMessage]:
    conversations = list(read_conversations())
    random.Random(1).shuffle(conversations)
    return [message for conversation in conversations for message in conversation]


def embed_distinct(texts: list[str]) -> dict[str, Vectors]:
    distinct_texts = list(set(texts))
    return dict(zip(distinct_texts, load_embedder()(distinct_texts), strict=True))


def populate_owner(name: str, memory_count: int, message_count: int) -> Owner:
    owner, now, rng = create_owner(name), timezone.now(), random.Random(1)
    shared: dict[str, Any] = {"owner": owner, "pending": 0, "embedded_with": get_embedder_id()}
    examples = list(islice(cycle(load_messages()), message_count))
    vectors = embed_distinct([example.text for example in examples])
    messages = [
        Message(
            conversation=f"c{index // MESSAGES_PER_CONVERSATION}",
            text=example.text,
            prompted_by=example.prompted_by,
            excluded=[example.text[s.start : s.end] for s in example.spans if s.label not in KEPT_LABELS],
            embedding=vectors[example.text],
            stated_at=now - HISTORY_DURATION * (1 - index / message_count),
            read_at=now,
            **shared,
        )
        for index, example in enumerate(examples)
    ]
    spans = [
        (message, span)
        for message, example in zip(messages, examples, strict=True)
        for span in example.spans
        if span.label in KEPT_LABELS
    ]
    spans = rng.sample(spans, memory_count)
    vectors = embed_distinct([span.statement for _, span in spans])
    memories: dict[object, Memory] = {}
    statements = []
    for index, (message, span) in enumerate(spans):
        is_repeat = compute_digest(span.statement) in memories
        content = f"{span.statement} ({index})" if is_repeat else span.statement
        digest, quote = compute_digest(content), message.text[span.start : span.end]
        memories[digest] = Memory(
            content=content,
            digest=digest,
            category=TOPIC_CATEGORIES.get(span.topic or "", "personal"),
            embedding=vectors[span.statement],
            stated_at=message.stated_at,
            **shared,
        )
        message.quotes.append(quote)
        location = {"conversation": message.conversation, "stated_at": message.stated_at}
        statements.append(Statement(memory=memories[digest], source=message, quote=quote, **location))
    with lock_owner(owner.pk):
        Message.objects.bulk_create(messages, BATCH_SIZE)
        Memory.objects.bulk_create(memories.values(), BATCH_SIZE)
        Statement.objects.bulk_create(statements, BATCH_SIZE)
        accessed = list(memories.values())[::10]
        Access.objects.bulk_create(
            (Access(memory=row, owner=owner, conversation=f"a{n}") for row in accessed for n in range(10)),
            BATCH_SIZE,
        )
        create_truths(owner, list(zip(memories.values(), (span for _, span in spans), strict=True)))
    mark_distilled(owner)
    Run.objects.create(owner=owner, trigger="manual", due_at=now, started_at=now, finished_at=now)
    update_snapshots(owner.pk)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
    return owner


def create_truths(owner: Owner, sources: list[tuple[Memory, LabelledSpan]]) -> None:
    """Create truths with one memory of evidence each. The oldest are disputed or have been replaced."""
    evidence_by_fact = {span.facts[0]: memory for memory, span in sources if span.facts}
    truth_count = max(MIN_TRUTH_COUNT, len(sources) // MEMORIES_PER_TRUTH)
    truths = [
        create_truth(owner.pk, fact, ChangeCause(evidence=[memory]), category=memory.category)
        for fact, memory in islice(evidence_by_fact.items(), truth_count)
    ]
    challengers = Memory.objects.filter(owner=owner, truths=None).order_by("-pk")
    for index, memory in enumerate(challengers[: CONFLICT_COUNT + REPLACED_TRUTH_COUNT]):
        content, change_cause = f"No longer: {truths[index].content}", ChangeCause(evidence=[memory])
        if index < CONFLICT_COUNT:
            open_conflict(truths[index], content, change_cause, Conflict.Reason.UNSURE)
        else:
            replace_truth(truths[index], content, change_cause)


def mark_distilled(owner: Owner) -> None:
    for rows in (owner.memory_set, owner.truth_set):
        rows.filter(pending__gt=0).update(pending=0, due_at=None)
    Owner.objects.filter(pk=owner.pk).update(
        distilled_at=timezone.now(),
        distilled_version=F("version"),
        distilled_rules=serialize_promotion_settings(),
    )
