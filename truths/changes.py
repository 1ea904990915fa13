"""Every change to a truth, each with its revision. Call these inside `lock_for_revision`."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import Count
from django.utils import timezone

from memories.changes import reactivate_memory
from memories.indexing import build_index_fields
from memories.models import Memory
from owners.changes import SYSTEM, Actor, Role, update_row
from truths.models import Revision, Truth

Cause = Revision.Cause


@dataclass(frozen=True)
class ChangeCause:
    """The actor of a change, and the memories or the truth that caused it."""

    by: Actor = SYSTEM
    evidence: Sequence[Memory] = ()
    rival: Truth | None = None
    explanation: str = ""

    def get_date_fields(self) -> dict[str, Any]:
        """Return the newest date of `evidence` and `rival`. A person's change with neither is dated now."""
        dates: list[datetime] = [memory.as_of for memory in self.evidence if memory.dated]
        if self.rival:
            dates.append(self.rival.get_last_supported_at() or self.rival.stated_at)
        if dates or not self.evidence or self.by.role == Role.PERSON:
            return {"stated_at": max(dates, default=timezone.now()), "dated": True}
        return {"stated_at": max(memory.as_of for memory in self.evidence), "dated": False}


def create_truth(owner_id: uuid.UUID, content: str, change_cause: ChangeCause, **fields: Any) -> Truth:
    truth = Truth.objects.create(
        owner_id=owner_id,
        due_at=timezone.now(),
        **change_cause.get_date_fields(),
        **build_index_fields([content])[0],
        **fields,
    )
    truth.evidence.set(change_cause.evidence)
    cause = Cause.PROMOTED if truth.source == Truth.Source.PROMOTED else Cause.CREATED
    create_revision(truth, cause, change_cause)
    return truth


def update_truth(truth: Truth, content: str = "", **fields: Any) -> None:
    """Write `content` and `fields` without a revision, and queue the truth for weighing."""
    if content and content != truth.content:
        fields |= build_index_fields([content])[0]
    update_row(truth, **fields)
    Truth.objects.filter(pk=truth.pk).active().requeue()


def revise_truth(
    truth: Truth, cause: Cause, change_cause: ChangeCause, content: str = "", **fields: Any
) -> Revision:
    """Call `update_truth`, and record the previous state in a revision."""
    previous_state = {
        "before": get_active_content(truth),
        "generation_before": truth.generation,
        "stated_at_before": truth.stated_at,
        "dated_before": truth.dated,
    }
    update_truth(truth, content, **fields)
    return create_revision(truth, cause, change_cause, **previous_state)


def get_active_content(truth: Truth) -> str:
    return truth.content if truth.status == Truth.Status.ACTIVE else ""


def create_revision(truth: Truth, cause: Cause, change_cause: ChangeCause, **previous_state: Any) -> Revision:
    revision = Revision.objects.create(
        owner_id=truth.owner_id,
        truth=truth,
        cause=cause,
        after=get_active_content(truth),
        explanation=change_cause.explanation,
        role=change_cause.by.role,
        actor=change_cause.by.name,
        rival=change_cause.rival,
        **previous_state,
    )
    revision.evidence.set(change_cause.evidence)
    return revision


def get_next_generation(truth: Truth) -> int:
    return int(min(truth.generation + 1, settings.IRIS_MAX_GENERATION))


def refine_truth(truth: Truth, content: str, change_cause: ChangeCause) -> None:
    revise_truth(truth, Cause.REFINED, change_cause, content, generation=get_next_generation(truth))
    truth.evidence.add(*change_cause.evidence)


def replace_truth(truth: Truth, content: str, change_cause: ChangeCause) -> None:
    """Replace the text and supersede its evidence. An empty `content` retires the truth."""
    fields = change_cause.get_date_fields()
    if content:
        revision = revise_truth(truth, Cause.REPLACED, change_cause, content, generation=0, **fields)
    else:
        revision = revise_truth(truth, Cause.ENDED, change_cause, status=Truth.Status.RETIRED, **fields)
    displace_evidence(truth, revision)
    truth.evidence.set(change_cause.evidence if content else [])


def displace_evidence(truth: Truth, revision: Revision) -> None:
    """Move the evidence of the previous text to `revision.displaced`, and supersede it."""
    previous_evidence = truth.evidence.exclude(revisions=revision).defer_embedding()
    displaced = list(previous_evidence)
    revision.displaced.set(displaced)
    previous_evidence.active().update(status=Memory.Status.SUPERSEDED, same_as=None)
    truth.evidence.remove(*displaced)


def retire_truth(truth: Truth, cause: Cause, change_cause: ChangeCause, **fields: Any) -> None:
    revise_truth(truth, cause, change_cause, status=Truth.Status.RETIRED, **fields)


def dismiss_truth(truth: Truth, cause: Cause, by: Actor, **fields: Any) -> None:
    """Retire the truth on request. Its evidence stays active, and is excluded from promotion."""
    retire_truth(truth, cause, ChangeCause(by), **fields)
    truth.evidence.update(verdict=Memory.Verdict.DISMISSED, verdict_reason="")


def merge_duplicate(truth: Truth, duplicate: Truth, explanation: str) -> None:
    """Retire `duplicate`, and give `truth` its evidence, date, pin and protection."""
    truth.evidence.add(*duplicate.evidence.defer_embedding())
    if duplicate.dated and duplicate.stated_at > truth.stated_at:
        update_row(truth, stated_at=duplicate.stated_at, dated=True)
    if duplicate.protected:
        takes_source = truth.source == Truth.Source.PROMOTED or duplicate.source == Truth.Source.USER_CREATED
        update_row(
            truth,
            pinned=truth.pinned or duplicate.pinned,
            edited_at=truth.edited_at or duplicate.edited_at,
            source=duplicate.source if takes_source else truth.source,
        )
    retire_truth(duplicate, Cause.DUPLICATE, ChangeCause(rival=truth, explanation=explanation))


def merge_identical_truths(owner_id: uuid.UUID) -> None:
    """Merge active truths with equal digests into the one a person just changed, or the most protected."""
    active_truths = Truth.objects.active().defer_embedding().filter(owner=owner_id)
    repeated = active_truths.values("digest").annotate(row_count=Count("pk")).filter(row_count__gt=1)
    for digest in repeated.values_list("digest", flat=True):
        truths = list(active_truths.filter(digest=digest).order_by("pk"))
        latest = Revision.objects.filter(truth__in=truths).last()
        changed_id = latest.truth_id if latest and latest.role == Role.PERSON else None
        survivor, *duplicates = sorted(
            truths,
            key=lambda truth: (truth.pk != changed_id, not truth.is_user_confirmed, not truth.protected),
        )
        for duplicate in duplicates:
            merge_duplicate(survivor, duplicate, "Another truth has the same text.")


def restore_displaced(revision: Revision, *, user_confirmed: bool) -> list[Memory]:
    """Reactivate the superseded memories in `revision.displaced`, and return all of them."""
    memories = [
        reactivate_memory(memory, user_confirmed=user_confirmed)
        if memory.status == Memory.Status.SUPERSEDED
        else memory
        for memory in Memory.objects.filter(displacements=revision)
    ]
    if not user_confirmed:
        Memory.objects.active().filter(pk__in=[memory.pk for memory in memories]).requeue()
    return memories


def rewind_revisions(truth: Truth, revisions: Sequence[Revision], *, is_reverted: bool) -> dict[str, Any]:
    """Mark `revisions` (oldest first) as undone, and restore the evidence that the truth had before them.

    Return the truth's field values from before them. Detached memories are queued for weighing.
    """
    Revision.objects.filter(pk__in=[revision.pk for revision in revisions]).update(
        undone_at=timezone.now(), is_reverted=is_reverted
    )
    for revision in reversed(revisions):
        if revision.changes_claim:
            is_replacement = revision.cause in (Cause.REPLACED, Cause.ENDED)
            detached = [*revision.evidence.all(), *(truth.evidence.all() if is_replacement else [])]
            truth.evidence.remove(*detached)
            Memory.objects.active().filter(pk__in=[memory.pk for memory in detached]).requeue()
            truth.evidence.add(*restore_displaced(revision, user_confirmed=not is_reverted))
    first = revisions[0]
    fields: dict[str, Any] = {"generation": first.generation_before}
    if first.stated_at_before:
        return fields | {"stated_at": first.stated_at_before, "dated": first.dated_before}
    dates = truth.evidence.filter(dated=True).values_list("stated_at", flat=True)
    return fields | {"stated_at": max(dates, default=min(truth.created_at, truth.stated_at))}
