"""Reverting the resolution of a conflict, so that it can be decided again."""

from django.db import transaction

from conflicts.lifecycle import lock_for_revision, reopen_conflicts
from conflicts.models import Conflict
from curation.deletion import restore_truth
from curation.undo import undo_revision
from memories.changes import reactivate_memory
from memories.models import Memory
from owners.changes import Actor, reload_row
from owners.errors import InvalidStateError
from truths.models import Truth

CHANGED_MESSAGE = "The conflict cannot be reopened, because its truth or evidence has changed since."


@transaction.atomic
def reopen_conflict(conflict: Conflict, by: Actor) -> None:
    """Raise InvalidStateError, and change nothing, if that would also revert a later change."""
    with lock_for_revision(conflict.owner_id):
        reload_row(conflict)
        if conflict.status in (Conflict.Status.OPEN, Conflict.Status.OBSOLETE):
            raise InvalidStateError(f"The conflict is {conflict.status}, so it has no decision to revert.")
        if conflict.status == Conflict.Status.KEPT_BOTH and not conflict.rival:
            undo_added_truth(conflict, by)
        elif conflict.status not in (Conflict.Status.KEPT_BOTH, Conflict.Status.REJECTED):
            undo_applied_proposal(conflict, by)
        restore_challengers(conflict, by)
        reopen_conflicts(Conflict.objects.filter(pk=conflict.pk))
    reload_row(conflict)
    if conflict.status != Conflict.Status.OPEN:  # `lock_for_revision` found it obsolete
        raise InvalidStateError(CHANGED_MESSAGE)


def undo_applied_proposal(conflict: Conflict, by: Actor) -> None:
    revision = conflict.truth.revisions.in_effect().last()
    if not revision or not conflict.resolved_at or revision.created_at > conflict.resolved_at:
        raise InvalidStateError(CHANGED_MESSAGE)
    undo_revision(revision, by)


def undo_added_truth(conflict: Conflict, by: Actor) -> None:
    """Retire the truth that "keep both" created."""
    candidates = conflict.truth.kept_with.filter(
        created_at__range=(conflict.created_at, conflict.resolved_at)
    )
    added = candidates.order_by("created_at").last()
    revisions = list(added.revisions.in_effect()) if added else []
    if not added or len(revisions) != 1:
        raise InvalidStateError(CHANGED_MESSAGE)
    undo_revision(revisions[0], by)
    conflict.truth.kept_with.remove(added)


def restore_challengers(conflict: Conflict, by: Actor) -> None:
    """Reactivate the memories and the rival truth that a rejection or an undo retired. Deleted ones stay."""
    memories = list(conflict.evidence.all())
    if conflict.rival_id and (rival := Truth.objects.filter(pk=conflict.rival_id, deleted_at=None).first()):
        memories += rival.evidence.all()
        conflict.truth.kept_with.remove(rival)
        if rival.status == Truth.Status.RETIRED:
            restore_truth(rival, by)
    for memory in memories:
        if memory.status == Memory.Status.RETIRED and not memory.deleted_at and not memory.merged_into_id:
            reactivate_memory(memory)
    conflict.evidence.filter(verdict=Memory.Verdict.DISMISSED).update(verdict="")
