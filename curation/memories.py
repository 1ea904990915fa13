"""Editing a memory."""

from django.db.models import Q
from django.utils import timezone

from conflicts.lifecycle import lock_for_revision
from curation.derivation import Retraction, RetractionKind
from curation.reconciliation import Reconciliation
from memories.changes import update_metadata
from memories.indexing import build_index_fields
from memories.models import Memory
from memories.storage import validate_importance
from memories.text import clean_content
from owners.changes import ASSISTANT, Actor, lock_owner, reload_row, update_row
from owners.errors import InvalidStateError
from owners.queue import WEIGH_TASK, enqueue_task


def edit_memory(memory: Memory, content: str, by: Actor = ASSISTANT) -> Memory:
    """Edit and return the memory, or the result of its merge, and revert what its old text caused."""
    [fields] = build_index_fields([clean_content(content)])
    with lock_for_revision(memory.owner_id):
        reload_row(memory)
        memory = memory.get_merge_result()
        if memory.status != Memory.Status.ACTIVE:
            raise InvalidStateError(
                f"This memory is {memory.status}. Store what is true now as a new memory."
            )
        if fields["content"] == memory.content:
            return memory
        others = Memory.objects.filter(owner=memory.owner_id).exclude(pk=memory.pk)
        if duplicate := others.active().filter(digest=fields["digest"]).first():
            raise InvalidStateError(f"The memory {duplicate.pk} says that already. Delete this one instead.")
        retraction = Retraction(RetractionKind.EDIT, by, {memory.pk: memory.content})
        is_same_statement = fields["digest"] == memory.digest
        update_row(
            memory,
            **fields,
            edited_at=timezone.now(),
            dated=True,
            verdict="",
            verdict_reason="",
            same_as=None,
        )
        others.filter(same_as=memory).update(same_as=None)
        Memory.corroborations.through.objects.filter(Q(from_memory=memory) | Q(to_memory=memory)).delete()
        # The inputs of a merge hold the previous wording.
        others.filter(pk__in=[ancestor.pk for ancestor in memory.get_ancestors()]).delete()
        memory.changes.all().delete()
        if not is_same_statement:
            Reconciliation(retraction).retract_memories(memory.owner_id)
        Memory.objects.filter(pk=memory.pk).requeue()
        enqueue_task(WEIGH_TASK, memory.owner_id)
    return memory


def update_memory_metadata(
    memory: Memory, *, importance: float | None = None, category: str | None = None, type: str | None = None
) -> None:
    if importance is not None:
        validate_importance(importance)
    with lock_owner(memory.owner_id):
        reload_row(memory)
        update_metadata(memory, category, importance=importance, type=type)
