"""Stores memories, and records exact repeats on the existing memory."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from django.utils import timezone

from inference.judge import Category, MemoryType
from memories.base_models import get_conversation_key
from memories.fast_insert import store_if_new
from memories.indexing import build_index_fields
from memories.local_time import get_utc_offset
from memories.models import BACKS_A_TRUTH, Access, Memory, Statement
from memories.text import check_date, clamp_to_now, clean_content, clean_id, normalize_text
from owners.changes import lock_owner, record_receipts, update_row
from owners.errors import InvalidRequestError, InvalidStateError
from owners.models import Owner, Receipt
from owners.queue import WEIGH_TASK, enqueue_task


def validate_importance(importance: float) -> None:
    if not 0 <= importance <= 1:
        raise InvalidRequestError(f"`importance` is {importance}; it must be from 0 to 1.")


@dataclass(frozen=True)
class MemoryInput:
    content: str
    type: str = MemoryType.FACT
    category: str | None = None  # None stores the default, as not sure
    importance: float = 0.5
    stated_at: datetime | None = None
    conversation_id: str | None = None
    message: str = ""
    quote: str = ""
    is_instruction: bool = False
    source_id: uuid.UUID | None = None  # of the Message
    expires_at: datetime | None = None

    def clean(self) -> "MemoryInput":
        validate_importance(self.importance)
        return replace(
            self,
            content=clean_content(self.content),
            stated_at=self.stated_at and check_date(self.stated_at),
            conversation_id=clean_id(self.conversation_id or ""),
        )

    def build_statement(self, memory: Memory, stated_at: datetime) -> Statement:
        conversation = get_conversation_key(self.conversation_id, stated_at)
        return Statement(
            memory=memory,
            conversation=conversation,
            message=self.message,
            source_id=self.source_id,
            quote=self.quote,
            stated_at=stated_at,
        )

    def get_identity(self) -> tuple[str, ...]:
        """Return the parts of the receipt fingerprint: normalized text, conversation and time."""
        timestamp = str(self.stated_at.timestamp()) if self.stated_at else ""
        return "memory", normalize_text(self.content), self.conversation_id or "", timestamp


def store_memory(owner: Owner, memory_input: MemoryInput) -> Memory:
    """Store one memory and enqueue its weighing. `stated_at` defaults to now."""
    memory_input = memory_input.clean()
    [row] = build_memories(
        owner, [replace(memory_input, stated_at=clamp_to_now(memory_input.stated_at or timezone.now()))]
    )
    row.due_at = timezone.now()
    receipt = (
        Receipt(owner=owner, fingerprint=owner.compute_fingerprint(*memory_input.get_identity()))
        if memory_input.stated_at
        else None
    )
    if store_if_new(row, memory_input.build_statement(row, row.stated_at), receipt):
        enqueue_task(WEIGH_TASK, owner.pk)
        return row
    with lock_owner(owner.pk):
        if receipt and not record_receipts(owner, [receipt.fingerprint]):
            return get_previously_stored(owner, row.digest)
        [memory] = save_memories(owner, [memory_input], [row])
        enqueue_task(WEIGH_TASK, owner.pk)
    return memory


def get_previously_stored(owner: Owner, digest: uuid.UUID) -> Memory:
    if memory := Memory.objects.filter(owner=owner, digest=digest).order_by("status", "-id").first():
        return memory.get_merge_result()
    raise InvalidStateError(
        "A memory with this `content` and `stated_at` was stored before, then edited or erased. "
        "To store a new statement of it, omit `stated_at`."
    )


def build_memories(owner: Owner, memory_inputs: Sequence[MemoryInput]) -> list[Memory]:
    """Return unsaved rows for cleaned inputs. Call before taking the lock, because embedding is slow."""
    now = timezone.now()
    return [
        Memory(
            owner=owner,
            type=memory_input.type,
            category=memory_input.category or Category.PERSONAL,
            is_category_set=bool(memory_input.category),
            expires_at=memory_input.expires_at,
            utc_offset=get_utc_offset(memory_input.stated_at) if memory_input.stated_at else None,
            importance=memory_input.importance,
            is_instruction=memory_input.is_instruction,
            stated_at=memory_input.stated_at or now,
            dated=memory_input.stated_at is not None,
            **fields,
        )
        for memory_input, fields in zip(
            memory_inputs, build_index_fields([item.content for item in memory_inputs]), strict=True
        )
    ]


def save_memories(owner: Owner, memory_inputs: Sequence[MemoryInput], rows: Sequence[Memory]) -> list[Memory]:
    """Save the `rows` from `build_memories`, inside `lock_owner`. A repeat returns the existing memory."""
    chains = get_merge_chains(owner, {row.digest for row in rows})
    new_rows, repeats = [], []
    statements: dict[tuple[uuid.UUID, str], Statement] = {}
    for memory_input, row in zip(memory_inputs, rows, strict=True):
        conversation = get_conversation_key(memory_input.conversation_id, row.stated_at)
        if row.digest in chains:
            repeats.append((row, conversation))
        else:
            chains[row.digest] = [row]
            new_rows.append(row)
        for memory in chains[row.digest]:
            statements.setdefault(
                (memory.pk, conversation), memory_input.build_statement(memory, row.stated_at)
            )
    Memory.objects.bulk_create(new_rows)
    Statement.objects.bulk_create(statements.values(), ignore_conflicts=True)
    for row, conversation in repeats:
        for memory in chains[row.digest]:
            record_repeat(memory, row, conversation)
    return [chains[row.digest][-1] for row in rows]


def get_merge_chains(owner: Owner, digests: set[uuid.UUID]) -> dict[uuid.UUID, list[Memory]]:
    """Return, for each stored digest, its memory followed by its merge results, ending in the active one.

    A repeat is recorded on the whole chain, so that unmerging or erasing a conversation loses no statement.
    """
    chains: dict[uuid.UUID, list[Memory]] = {}
    for memory in Memory.objects.defer_embedding().filter(owner=owner, digest__in=digests):
        chain = [memory]
        while chain[-1].merged_into:
            chain.append(chain[-1].merged_into)
        if chain[-1].status == Memory.Status.ACTIVE and len(chain) > len(chains.get(memory.digest, [])):
            chains[memory.digest] = chain
    return chains


def record_repeat(memory: Memory, repeat: Memory, conversation: str) -> None:
    if not repeat.dated:
        return  # an undated repeat may be a copy of the same statement
    queryset = Memory.objects.filter(pk=memory.pk)
    if not queryset.filter(BACKS_A_TRUTH).exists():
        access = Access(
            memory=memory, owner_id=memory.owner_id, conversation=conversation, accessed_at=repeat.stated_at
        )
        Access.objects.bulk_create([access], ignore_conflicts=True)
    dates = [*memory.earlier_dates, repeat.stated_at, *([memory.stated_at] if memory.dated else [])]
    fields: dict[str, object] = {"earlier_dates": memory.select_earlier_dates(dates, max(dates))}
    if repeat.stated_at > memory.stated_at or not memory.dated:
        verdict = "" if memory.verdict == Memory.Verdict.DISMISSED else memory.verdict
        fields |= {
            "stated_at": repeat.stated_at,
            "utc_offset": repeat.utc_offset,
            "dated": True,
            "verdict": verdict,
        }
        # A repeat with no expiry of its own keeps an expiry that is still in the future.
        if repeat.expires_at or (memory.expires_at and memory.expires_at <= repeat.stated_at):
            fields["expires_at"] = repeat.expires_at
    if repeat.is_category_set and not memory.is_category_set and memory.category == Category.PERSONAL:
        fields |= {"category": repeat.category, "is_category_set": True}
    update_row(memory, **fields)
    queryset.requeue()
