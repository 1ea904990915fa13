"""Removing text from stored messages. Call these functions inside `lock_owner`."""

import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from django.db.models import F, Q

from inference.keywords import extract_keywords
from memories.messages import embed_messages
from memories.models import Message, PendingReply, Snapshot, Statement
from memories.passages import OMISSION_MARK, find_spans, remove_sentences
from memories.receipts import find_receipts
from owners.changes import lock_owner, record_receipts
from owners.errors import NotFoundError
from owners.models import Owner

REDACTED_FIELDS = ("text", "prompted_by", "excluded", "quotes", "embedding", "embedded_with")
MIN_DISTINCTIVE_WORDS = 3  # a shorter passage, such as "yes", means something else in another message


def erase_source_passages(owner_id: uuid.UUID, memory_ids: Iterable[uuid.UUID]) -> None:
    """Remove the memories' source passages from the stored messages. Call it before deleting the memories.

    A statement with no quote, as a tool makes, is located by the memory's content.
    """
    statements = Statement.objects.filter(memory__in=list(memory_ids))
    for source_id, conversation, quote, content in statements.values_list(
        "source", "conversation", "quote", "memory__content"
    ):
        passage = quote or content
        scope = Q(pk=source_id) | Q(conversation=conversation, quotes__contains=[passage])
        if len(words := passage.rstrip(".!。 ").split()) >= MIN_DISTINCTIVE_WORDS:
            nearby = Q(conversation=conversation) | Q(read_at=None) if quote else Q()
            scope |= nearby & Q(text__icontains=max(words, key=len))
        for message in Message.objects.filter(scope, owner=owner_id).order_by("-stated_at", "-pk"):
            if (text := remove_sentences(message.text, [passage], message.quotes)) != message.text:
                replace_text(message, text, [passage])


def erase_deleted_messages(deleted_before: datetime) -> None:
    """Erase the messages that were deleted before `deleted_before`. It takes each owner's lock itself."""
    expired = Message.objects.filter(deleted_at__lt=deleted_before)
    for pk, owner_id in list(expired.values_list("pk", "owner")):
        with suppress(NotFoundError), lock_owner(owner_id):
            for message in expired.filter(pk=pk):
                replace_text(message, "", [message.text])


def replace_text(message: Message, text: str, removed: Sequence[str]) -> None:
    """Store `text`, which is the message's text without `removed`. An empty `text` deletes the message."""
    clear_assistant_echoes(message, removed)
    Snapshot.objects.filter(owner=message.owner_id).delete()
    Owner.objects.filter(pk=message.owner_id).update(relisting_version=F("version"))  # to purge cached text
    if not text:
        Message.objects.filter(pk=message.pk).delete()
        return
    message.quotes = [quote for quote in message.quotes if find_spans(text, [quote])]
    message.excluded = [
        fragment
        for passage in message.excluded
        for fragment in remove_sentences(passage, removed).split(OMISSION_MARK)
        if find_spans(text, [fragment])
    ]
    message.text, message.prompted_by = text, ""  # the question can reveal its answer
    embed_messages([message])
    message.save(update_fields=REDACTED_FIELDS)


def clear_assistant_echoes(message: Message, removed: Sequence[str]) -> None:
    """Clear the assistant's reply to `message`, and each later one that shares a keyword with `removed`."""
    keywords = extract_keywords(" ".join(removed))
    PendingReply.objects.filter(owner=message.owner_id).delete()
    if not (following := list(Message.objects.following(message).values_list("pk", "prompted_by"))):
        record_receipts(message.owner, [compute_echo_marker(message.owner, message.conversation)])
    echo_ids = [
        pk
        for index, (pk, reply) in enumerate(following)
        if reply and (index == 0 or keywords & extract_keywords(reply))
    ]
    Message.objects.filter(pk__in=echo_ids).update(prompted_by="")


def compute_echo_marker(owner: Owner, conversation_id: str) -> uuid.UUID:
    """The fingerprint of a receipt which says that the assistant's next reply must not be stored."""
    return owner.compute_fingerprint("echo", conversation_id)


def consume_echo_marker(owner: Owner, conversation_id: str) -> bool:
    marker = compute_echo_marker(owner, conversation_id)
    return bool(find_receipts(owner, [marker]) and owner.receipts.filter(fingerprint=marker).delete())
