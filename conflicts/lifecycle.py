"""Opening conflicts, adding evidence to them, and closing those that no longer apply."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db.models import Exists, F, Max, OuterRef, Q
from django.utils import timezone

from conflicts.models import Conflict, ConflictQuerySet
from conflicts.rejection import get_rejected_conflicts
from conflicts.strength import compute_strength
from memories.models import Memory
from owners.changes import SYSTEM, Actor, lock_owner, update_row
from truths.changes import ChangeCause, merge_identical_truths
from truths.models import Revision, Truth


@contextmanager
def lock_for_revision(owner_id: uuid.UUID) -> Iterator[None]:
    """Take `lock_owner`. On exit, merge identical truths and close conflicts that no longer apply."""
    with lock_owner(owner_id):
        yield
        merge_identical_truths(owner_id)
        evidence = Memory.objects.filter(conflicts=OuterRef("pk"))
        is_outdated = (
            Q(truth__status=Truth.Status.RETIRED)
            | ~Q(truth__content=F("existing_content"))
            | Q(rival__status=Truth.Status.RETIRED)
            | Q(rival__isnull=False) & ~Q(rival__content=F("proposed_content"))
            | Exists(evidence) & ~Exists(evidence.active())
        )
        mark_obsolete(Conflict.objects.filter(is_outdated, owner=owner_id))


def mark_obsolete(conflicts: ConflictQuerySet) -> None:
    """Close the open `conflicts` as obsolete, and queue their evidence for weighing."""
    if ids := list(conflicts.open().values_list("pk", flat=True)):
        Conflict.objects.filter(pk__in=ids).update(
            status=Conflict.Status.OBSOLETE, resolved_at=timezone.now()
        )
        Memory.objects.active().filter(conflicts__in=ids).requeue()
        Truth.objects.active().filter(challenges__in=ids).requeue()


def remove_conflicts(conflicts: ConflictQuerySet) -> None:
    mark_obsolete(conflicts)
    conflicts.delete()


def reopen_conflicts(conflicts: ConflictQuerySet) -> int:
    """Return the row count. `lock_for_revision` closes again any that no longer applies."""
    return conflicts.update(status=Conflict.Status.OPEN, resolved_at=None, resolved_by="")


def reclassify_applied_conflicts(
    revisions: Iterable[Revision], status: Conflict.Status, by: Actor = SYSTEM
) -> None:
    """Give `status` to the conflicts whose resolution produced one of the undone `revisions`."""
    for revision in revisions:
        Conflict.objects.filter(
            truth=revision.truth_id,
            status__in=(Conflict.Status.ACCEPTED, Conflict.Status.MERGED, Conflict.Status.AUTO_RESOLVED),
            existing_content=revision.before,
            resolved_at__gte=revision.created_at,
        ).update(status=status, resolved_at=timezone.now(), resolved_by=by.name or by.role)


def close_outdated_conflicts(truth: Truth, confirmed_at: datetime) -> None:
    """Close the truth's conflicts that were stated before its confirmation at `confirmed_at`."""
    earlier = Q(stated_at__lt=confirmed_at) | Q(
        evidence__stated_at__lt=confirmed_at, evidence__edited_at=None
    )
    mark_obsolete(Conflict.objects.filter(earlier, truth=truth))


def open_conflict(
    truth: Truth, content: str, change_cause: ChangeCause, reason: str, refines: bool = False
) -> Conflict:
    conflict = Conflict.objects.create(
        owner_id=truth.owner_id,
        truth=truth,
        existing_content=truth.content,
        proposed_content=content,
        refines=refines,
        explanation=change_cause.explanation,
        rival=change_cause.rival,
        stated_at=change_cause.get_date_fields()["stated_at"],
    )
    add_conflict_evidence(conflict, change_cause, reason)
    return conflict


def add_conflict_evidence(conflict: Conflict, change_cause: ChangeCause, reason: str) -> None:
    """Add evidence for the same change."""
    conflict.evidence.add(*change_cause.evidence)
    stated_at = max(conflict.stated_at, change_cause.get_date_fields()["stated_at"])
    challengers = [*conflict.evidence.active(), *(conflict.rival.evidence.active() if conflict.rival else [])]
    rejections = get_rejected_conflicts(conflict.truth).filter(evidence__in=challengers)
    support_times = (
        conflict.truth.get_last_supported_at(),
        rejections.aggregate(last=Max("resolved_at"))["last"],
    )
    strength = compute_strength(challengers, stated_at, max(filter(None, support_times), default=None))
    update_row(conflict, stated_at=stated_at, reason=reason, strength=strength)
