"""Deleting removes a memory or truth from recall at once. It can be restored for `RESTORE_PERIOD`."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from conflicts.lifecycle import lock_for_revision, reopen_conflicts
from conflicts.models import Conflict
from conflicts.rejection import is_used_by_other_truths
from curation.derivation import Retraction, RetractionKind
from curation.reconciliation import Reconciliation, revert_truth_effects
from curation.truths import request_review
from memories.changes import reactivate_memory
from memories.models import Change, Memory, Statement
from memories.restatements import match_restatements
from owners.changes import Actor, Role, reload_row, update_row
from owners.errors import InvalidStateError
from owners.queue import WEIGH_TASK, enqueue_task
from truths import changes
from truths.changes import Cause, ChangeCause
from truths.models import Truth

RESTORE_PERIOD = timedelta(days=30)


@dataclass
class Deletion:
    truths: list[Truth] = field(default_factory=list)
    memories: list[Memory] = field(default_factory=list)
    # Evidence of the deleted truth that is still recalled.
    remaining: list[Memory] = field(default_factory=list)
    # Truths that returned to an earlier state or lost a detail.
    changed_truths: list[Truth] = field(default_factory=list)
    # Set, with nothing retired, when the deletion needs the person's review.
    conflict: Conflict | None = None


def delete_truth(truth: Truth, by: Actor, with_memories: bool = False) -> Deletion:
    """`with_memories` also deletes its evidence and the memories that dispute it."""
    with lock_for_revision(truth.owner_id):
        reload_row(truth)
        evidence = list(truth.evidence.active())
        is_active = truth.status == Truth.Status.ACTIVE
        if is_active and by.role != Role.PERSON and truth.is_user_confirmed:
            return Deletion(remaining=evidence, conflict=request_review(truth, "", by))
        if is_active:
            changes.dismiss_truth(truth, Cause.DELETED, by, deleted_at=timezone.now())
        deletion = Deletion(remaining=evidence)
        if with_memories:
            challengers = Memory.objects.active().filter(conflicts__in=truth.conflicts.open()).distinct()
            memories = [
                *evidence,
                *(other for other in challengers if not is_used_by_other_truths(other, truth)),
            ]
            # What these superseded concerns the same fact, so it must not return to recall.
            Change.objects.filter(cause__in=memories).update(cause=None)
            deletion = retire_memories(memories, by, truth.deleted_at or timezone.now())
        if is_active:
            deletion.truths.insert(0, truth)
            deletion.changed_truths += revert_truth_effects(truth, by)
        enqueue_task(WEIGH_TASK, truth.owner_id)
    return deletion


def delete_memory(memory: Memory, by: Actor) -> Deletion:
    """Delete the memory, or the result that it was merged into, and revert what it caused."""
    with lock_for_revision(memory.owner_id):
        reload_row(memory)
        memory = memory.get_merge_result()
        return Deletion() if memory.deleted_at else retire_memories([memory], by, timezone.now())


def retire_memories(memories: Sequence[Memory], by: Actor, deleted_at: datetime) -> Deletion:
    if not memories:
        return Deletion()
    for memory in memories:
        update_row(memory, status=Memory.Status.RETIRED, deleted_at=deleted_at, same_as=None)
    retraction = Retraction(RetractionKind.DELETE, by, {memory.pk: memory.content for memory in memories})
    reconciliation = Reconciliation(retraction, deleted_at)
    reconciliation.retract_memories(memories[0].owner_id)
    changed_truths = list(reconciliation.changed_truths.values())
    return Deletion(reconciliation.retired_truths, list(memories), changed_truths=changed_truths)


def delete_restatements(owner_id: uuid.UUID, extracted: Sequence[Memory]) -> None:
    """Delete each newly extracted memory that restates one deleted while its message was waiting."""
    statements = Statement.objects.filter(memory__in=extracted, source__isnull=False)
    received_at = dict(statements.values_list("memory", "source__created_at"))
    memories = [memory for memory in extracted if memory.pk in received_at]
    deleted = Memory.objects.filter(
        owner=owner_id, deleted_at__gt=min(received_at.values(), default=timezone.now())
    )
    deletions = list(deleted.order_by("deleted_at").values_list("content", "deleted_at"))
    matches = match_restatements(
        [memory.content for memory in memories], [content for content, _ in deletions]
    )
    for row, column in zip(*matches.nonzero(), strict=True):
        memory, deleted_at = memories[row], deletions[column][1]
        if deleted_at and deleted_at > received_at[memory.pk]:
            update_row(memory, status=Memory.Status.RETIRED, deleted_at=deleted_at)


def restore_memory(memory: Memory, by: Actor) -> Memory:
    """Reactivate a deleted, rejected or superseded memory, and the truths that were deleted with it."""
    with lock_for_revision(memory.owner_id):
        reload_row(memory)
        if memory.merged_into:
            raise InvalidStateError("This memory was merged into another. Undo the merge to restore it.")
        if memory.status == Memory.Status.ACTIVE:
            raise InvalidStateError("This memory is active already.")
        deleted_at, was_superseded = memory.deleted_at, memory.status == Memory.Status.SUPERSEDED
        truths = list(memory.truths.filter(deleted_at__isnull=False))
        memory = reactivate_memory(memory)
        for truth in truths:
            last_revision = truth.revisions.in_effect().last()
            if last_revision and last_revision.cause == Cause.UNSUPPORTED:
                truth.evidence.add(memory)
                activate_truth(truth, Cause.RESTORED, ChangeCause(by, [memory]))
                Reconciliation(Retraction(RetractionKind.DELETE, by)).reconcile_truth(truth)
            elif truth.deleted_at == deleted_at:
                reactivate_truth(truth, Cause.RESTORED, by)
        if not was_superseded:
            Memory.objects.filter(pk=memory.pk).requeue()
            enqueue_task(WEIGH_TASK, memory.owner_id)
    return memory


def restore_truth(truth: Truth, by: Actor) -> None:
    """Reactivate a retired truth, and the evidence that was retired with it."""
    with lock_for_revision(truth.owner_id):
        reload_row(truth)
        if truth.status == Truth.Status.ACTIVE:
            raise InvalidStateError("This truth is in force already.")
        last_revision = truth.revisions.in_effect().last()
        if last_revision and last_revision.cause == Cause.ENDED:
            truth.evidence.add(*changes.restore_displaced(last_revision, user_confirmed=True))
        reactivate_truth(truth, Cause.RESTORED, by)


def reactivate_truth(truth: Truth, cause: Cause, by: Actor, content: str = "", **fields: Any) -> None:
    """Activate and protect the truth on the person's request, with the memories that were deleted with it."""
    restored: list[Memory] = []
    edited_at = timezone.now()
    if truth.deleted_at:
        if content in ("", truth.content):  # not a new statement, so it settles no dispute
            edited_at = truth.as_of
        is_deleted = Q(deleted_at=truth.deleted_at)
        is_superseded = Q(status=Memory.Status.SUPERSEDED, changes__created_at__gte=truth.deleted_at)
        truth.evidence.add(*map(reactivate_memory, truth.evidence.filter(is_superseded).distinct()))
        restored = [reactivate_memory(memory) for memory in truth.evidence.filter(is_deleted)]
        truth.evidence.add(*restored)
        challengers = Memory.objects.filter(is_deleted, conflicts__truth=truth).distinct()
        restored += map(reactivate_memory, challengers)
    activate_truth(truth, cause, ChangeCause(by, restored), content, **{"edited_at": edited_at, **fields})


def activate_truth(
    truth: Truth, cause: Cause, change_cause: ChangeCause, content: str = "", **fields: Any
) -> None:
    """Set the status to active, and reopen the conflicts that the truth's deletion made obsolete."""
    deleted_at = truth.deleted_at
    changes.revise_truth(
        truth, cause, change_cause, content, status=Truth.Status.ACTIVE, deleted_at=None, **fields
    )
    truth.evidence.filter(verdict=Memory.Verdict.DISMISSED).update(verdict="")
    if deleted_at:
        conflicts = Conflict.objects.filter(Q(truth=truth) | Q(rival=truth), resolved_at__gte=deleted_at)
        reopen_conflicts(conflicts.filter(status=Conflict.Status.OBSOLETE))
    enqueue_task(WEIGH_TASK, truth.owner_id)
