"""Stored messages: their searchable text, their embeddings and their retention."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from inference.embedder import load_embedder
from memories.indexing import BATCH_SIZE, get_embedder_id
from memories.models import Message, Statement
from memories.passages import remove_substrings
from owners.changes import lock_owner
from owners.errors import NotFoundError


def build_embedding_fields(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Return `embedding` and `embedded_with` for each message, which may be unsaved."""
    texts = [remove_substrings(message.text, message.excluded) for message in messages]
    if not texts:
        return []
    vectors = load_embedder(settings.IRIS_EMBEDDING_MODEL)(texts)
    return [{"embedding": vector, "embedded_with": get_embedder_id()} for vector in vectors]


def embed_messages(messages: Sequence[Message]) -> None:
    """Set the embedding fields on the instances without saving them."""
    for message, fields in zip(messages, build_embedding_fields(messages), strict=True):
        message.embedding, message.embedded_with = fields["embedding"], fields["embedded_with"]


def reembed_messages(messages: QuerySet[Message], owner_id: uuid.UUID) -> Iterator[int]:
    """Embed the owner's rows of `messages` and yield the size of each batch, which commits by itself."""
    ids = list(messages.filter(owner=owner_id).values_list("pk", flat=True))
    for start in range(0, len(ids), BATCH_SIZE):
        batch = list(messages.filter(pk__in=ids[start : start + BATCH_SIZE]))
        embedding_fields = build_embedding_fields(batch)
        with suppress(NotFoundError), lock_owner(owner_id):
            for message, fields in zip(batch, embedding_fields, strict=True):
                messages.filter(pk=message.pk).update(**fields)  # no match if a change re-embedded it
        yield len(batch)


def link_statements(owner_id: uuid.UUID) -> None:
    """Set `Statement.source` after an import, from the conversation, message id, time and quote."""
    sources = Message.objects.filter(
        owner=owner_id,
        conversation=OuterRef("conversation"),
        message=OuterRef("message"),
        stated_at=OuterRef("stated_at"),
        text__contains=OuterRef("quote"),
    )
    unlinked = Statement.objects.filter(memory__owner=owner_id, source=None).exclude(quote="")
    unlinked.update(source=Subquery(sources.values("pk")[:1]))


def delete_expired_messages(**filters: object) -> None:
    """Delete the read messages that were written more than IRIS_MESSAGE_RETENTION_DAYS ago."""
    if settings.IRIS_MESSAGE_RETENTION_DAYS is None:
        return
    cutoff = timezone.now() - timedelta(days=settings.IRIS_MESSAGE_RETENTION_DAYS)
    expired = Message.objects.filter(pending=0, stated_at__lte=cutoff, **filters)
    for owner_id in list(expired.values_list("owner", flat=True).distinct()):
        with suppress(NotFoundError), lock_owner(owner_id):
            expired.filter(owner=owner_id).delete()
