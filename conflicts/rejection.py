"""Rejected evidence. A rejection applies to one truth; the memory may still support another."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet

from conflicts.models import Conflict
from memories.changes import reject_memories
from memories.models import Memory
from truths.models import Revision, Truth


def reject_evidence(truth: Truth, memories: Iterable[Memory]) -> list[Memory]:
    """Retire and return the `memories` that do not support, dispute or end another truth."""
    rejected = [
        memory
        for memory in memories
        if memory.status != Memory.Status.ACTIVE or not is_used_by_other_truths(memory, truth)
    ]
    reject_memories(rejected)
    return rejected


def get_other_truths(truth: Truth) -> QuerySet[Truth]:
    return Truth.objects.active().filter(owner=truth.owner_id).exclude(pk=truth.pk)


def is_used_by_other_truths(memory: Memory, truth: Truth) -> bool:
    disputes = memory.conflicts.open().filter(truth__in=get_other_truths(truth))
    endings = memory.revisions.in_effect().filter(cause=Revision.Cause.ENDED).exclude(truth=truth)
    return get_other_truths(truth).filter(evidence=memory).exists() or disputes.exists() or endings.exists()


def get_rejected_conflicts(truth: Truth) -> QuerySet[Conflict]:
    return truth.conflicts.filter(status=Conflict.Status.REJECTED)


def get_undone_revisions(truth: Truth) -> QuerySet[Revision]:
    return truth.revisions.exclude(before="").filter(undone_at__isnull=False, is_reverted=False)


def is_evidence_rejected(truth: Truth, memory: Memory) -> bool:
    """Return whether its change to `truth` was rejected or undone since it was last stated or restored.

    The record is the rejected conflict or the undone revision, whose evidence survives merges and exports.
    """
    caused, through_rival = Q(evidence=memory), Q(rival__evidence=memory)
    rejections = get_rejected_conflicts(truth).filter(caused | through_rival)
    if get_other_truths(truth).filter(evidence=memory).exists():
        since = memory.as_of  # a restoration was for that other truth, so `restored_at` does not count
        caused |= through_rival & Q(cause=Revision.Cause.ENDED)
    else:
        since = memory.last_asserted_at
    return (
        rejections.filter(resolved_at__gt=since).exists()
        or get_undone_revisions(truth).filter(caused, undone_at__gt=since).exists()
    )


def has_rejected_evidence(rival: Truth, truth: Truth) -> bool:
    """Return whether evidence of `rival` was rejected for `truth` after `rival` was last supported."""
    since, supports_rival = rival.get_last_supported_at() or rival.stated_at, Q(evidence__truths=rival)
    return (
        get_rejected_conflicts(truth)
        .filter(supports_rival | Q(rival__evidence__truths=rival), resolved_at__gt=since)
        .exists()
        or get_undone_revisions(truth).filter(supports_rival, undone_at__gt=since).exists()
    )
