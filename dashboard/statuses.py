"""Why a memory or truth is not active, and the current outcome of a run's failures."""

import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db.models import Count, Min, Q, prefetch_related_objects
from django.urls import reverse
from django.utils import timezone

from distillation.models import Run
from memories.models import Change, Memory, Message
from truths.models import Revision, Truth


@dataclass(frozen=True)
class InactiveStatus:
    label: str
    explanation: str
    # The text that `explanation` ends with, and its page.
    successor: str = ""
    successor_url: str = ""


def get_change_url(row: Memory | Truth) -> str:
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])


def prefetch_successors(memories: Iterable[Memory]) -> None:
    """Load what `get_memory_status` reads, in a constant number of queries."""
    inactive = [memory for memory in memories if memory.status != Memory.Status.ACTIVE]
    prefetch_related_objects(inactive, "merged_into", "changes__cause", "displacements__rival")


def get_memory_status(memory: Memory) -> InactiveStatus | None:
    if memory.status == Memory.Status.ACTIVE:
        return None
    if memory.deleted_at:
        return InactiveStatus("Deleted", "It was deleted.")
    if result := memory.merged_into:
        return InactiveStatus("Merged", "It was merged into", result.content, get_change_url(result))
    if memory.status == Memory.Status.RETIRED:
        return InactiveStatus("Rejected", "The change that it proposed was rejected or undone.")
    for change in memory.changes.all():
        if change.kind == Change.Kind.SUPERSEDED and not change.undone_at and (cause := change.cause):
            return InactiveStatus("Superseded", "It was superseded by", cause.content, get_change_url(cause))
    for revision in reversed(list(memory.displacements.all())):
        if not revision.undone_at:
            url = reverse("admin:truths_truth_change", args=[revision.truth_id])
            if successor := revision.after or (revision.rival and revision.rival.content):
                return InactiveStatus("Superseded", "It was superseded by the truth", successor, url)
            return InactiveStatus("Superseded", "It was superseded when this ended:", revision.before, url)
    return InactiveStatus("Superseded", "It was superseded by something later, of which there is no record.")


def get_truth_status(truth: Truth) -> InactiveStatus | None:
    if truth.status == Truth.Status.ACTIVE:
        return None
    if truth.deleted_at:
        return InactiveStatus("Deleted", "It was deleted.")
    revision = truth.revisions.last()
    if revision and (rival := revision.rival):
        if revision.cause == Revision.Cause.DUPLICATE:
            return InactiveStatus("Merged", "It was merged into", rival.content, get_change_url(rival))
        return InactiveStatus("Superseded", "It was superseded by", rival.content, get_change_url(rival))
    if revision and revision.cause == Revision.Cause.ENDED:
        return InactiveStatus("Ended", "It is no longer true.")
    return InactiveStatus("Retired", "It was undone, or nothing backs it any more.")


@dataclass(frozen=True)
class RunOutcome:
    # Rows that existed during the run and still fail. `Run.failed` counts attempts and never decreases.
    failing_count: int = 0
    has_recovered: bool = False


def get_run_outcomes(runs: Sequence[Run]) -> list[tuple[Run, RunOutcome]]:
    owner_ids = {run.owner_id for run in runs if run.failed or run.error}
    failing_counts: Counter[uuid.UUID | None] = Counter()
    oldest_pending: dict[uuid.UUID | None, datetime] = {}
    oldest_failed: dict[uuid.UUID | None, datetime] = {}
    is_failed, now = ~Q(problem=""), timezone.now()
    for model in (Memory, Truth, Message):
        groups = model.objects.pending_for(settings.IRIS_JUDGE).filter(owner__in=owner_ids).values("owner")
        for group in groups.annotate(
            count=Count("pk", filter=is_failed),
            pending_at=Min("created_at"),
            failed_at=Min("created_at", filter=is_failed, default=now),
        ):
            owner_id = group["owner"]
            failing_counts[owner_id] += group["count"]
            oldest_pending[owner_id] = min(group["pending_at"], oldest_pending.get(owner_id, now))
            oldest_failed[owner_id] = min(group["failed_at"], oldest_failed.get(owner_id, now))

    def get_outcome(run: Run) -> RunOutcome:
        if not run.failed and not run.error:
            return RunOutcome()
        ended_at = run.finished_at or now
        if oldest_failed.get(run.owner_id, now) < ended_at:
            return RunOutcome(failing_counts[run.owner_id])
        has_pending = oldest_pending.get(run.owner_id, now) < ended_at
        return RunOutcome(has_recovered=bool(run.finished_at) and not has_pending)

    return [(run, get_outcome(run)) for run in runs]
