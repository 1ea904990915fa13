"""Claiming conversations with advisory locks, so that several workers extract from one owner's messages."""

import hashlib
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection
from django.db.models import QuerySet

from memories.models import Message


def compute_lock_key(owner_id: uuid.UUID, conversation: str) -> int:
    digest = hashlib.blake2b(owner_id.bytes + conversation.encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


@contextmanager
def claim_messages(owner_id: uuid.UUID, pending: QuerySet[Message], limit: int) -> Iterator[list[Message]]:
    """Yield the first `limit` of `pending` in conversations that no other process has claimed.

    If other processes hold all of them, wait for one, so that the list is empty only if nothing is pending.
    """
    held_keys: list[int] = []
    with connection.cursor() as cursor:

        def claim_batch() -> list[Message]:
            claimed: list[str] = []
            busy: list[str] = []
            message_count = 0
            while message_count < limit:
                unseen = pending.exclude(conversation__in=[*claimed, *busy])
                counts = Counter(unseen.values_list("conversation", flat=True)[: limit - message_count])
                if not counts:
                    break
                keys = [compute_lock_key(owner_id, conversation) for conversation in counts]
                cursor.execute("SELECT pg_try_advisory_lock(key) FROM unnest(%s::bigint[]) AS key", [keys])
                for conversation, key, (is_locked,) in zip(counts, keys, cursor.fetchall(), strict=True):
                    (claimed if is_locked else busy).append(conversation)
                    if is_locked:
                        held_keys.append(key)
                        message_count += counts[conversation]
            if busy and not claimed:
                held_keys.append(compute_lock_key(owner_id, busy[0]))
                cursor.execute("SELECT pg_advisory_lock(%s)", held_keys)
                claimed = busy[:1]
            # Read under the locks, because their previous holders may have processed these messages.
            batch = list(pending.filter(conversation__in=claimed)[:limit])
            if claimed and not batch:
                release_locks()
                return claim_batch()
            return batch

        def release_locks() -> None:
            if held_keys:
                cursor.execute("SELECT pg_advisory_unlock(key) FROM unnest(%s::bigint[]) AS key", [held_keys])
                held_keys.clear()

        try:
            yield claim_batch()
        finally:
            release_locks()
