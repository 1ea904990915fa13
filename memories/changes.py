"""Changes to a memory's status and metadata. Call them inside `lock_owner`."""

import uuid
from collections.abc import Iterable

from django.utils import timezone

from memories.base_models import StatedModel
from memories.models import Change, Memory
from owners.changes import update_row


def update_metadata(row: StatedModel, category: str | None, **fields: object) -> None:
    """Update `category` and those of `fields` that are not None, on a memory or a truth."""
    fields |= {"category": category, "is_category_set": True if category else None}
    update_row(row, **{name: value for name, value in fields.items() if value is not None})


def supersede_memory(memory: Memory, cause: Memory | None) -> None:
    update_row(memory, status=Memory.Status.SUPERSEDED, same_as=None)
    Change.objects.create(owner_id=memory.owner_id, kind=Change.Kind.SUPERSEDED, memory=memory, cause=cause)


def find_active_duplicate(memory: Memory) -> Memory | None:
    """Return the active memory that has the same digest, if any."""
    return Memory.objects.active().filter(owner=memory.owner_id, digest=memory.digest).first()


def reactivate_memory(memory: Memory, *, user_confirmed: bool = True) -> Memory:
    """Make `memory` active and return it, or return its active duplicate."""
    now = timezone.now()
    memory.changes.filter(kind=Change.Kind.SUPERSEDED, undone_at=None).update(undone_at=now)
    if duplicate := find_active_duplicate(memory):
        return duplicate
    restored_at = now if user_confirmed else memory.restored_at
    update_row(memory, status=Memory.Status.ACTIVE, deleted_at=None, restored_at=restored_at)
    return memory


def reject_memories(memories: Iterable[Memory]) -> None:
    """Retire memories that the person rejected, and restore those that they superseded."""
    memory_ids = [memory.pk for memory in memories]
    Memory.objects.filter(pk__in=memory_ids).update(status=Memory.Status.RETIRED, same_as=None)
    restore_superseded_by(memory_ids)


def restore_superseded_by(cause_ids: Iterable[uuid.UUID]) -> None:
    """Reactivate and requeue the memories that `cause_ids` superseded."""
    superseded = Memory.objects.filter(
        status=Memory.Status.SUPERSEDED, changes__cause__in=cause_ids, changes__undone_at=None
    )
    restored_ids = [reactivate_memory(memory, user_confirmed=False).pk for memory in superseded.distinct()]
    Memory.objects.filter(pk__in=restored_ids).requeue()
