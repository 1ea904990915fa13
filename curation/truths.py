"""Adding, editing and pinning a truth."""

from typing import Any

from django.utils import timezone

from conflicts.lifecycle import close_outdated_conflicts, lock_for_revision, open_conflict
from conflicts.models import Conflict
from inference.judge import Category, MemoryType
from memories.changes import update_metadata
from memories.text import clean_content, compute_digest
from owners.changes import Actor, Role, lock_owner, reload_row, update_row
from owners.errors import InvalidStateError
from owners.models import Owner
from owners.queue import WEIGH_TASK, enqueue_task
from truths import changes
from truths.changes import Cause, ChangeCause
from truths.models import MAX_TRUTH_LENGTH, Truth


def add_truth(
    owner: Owner,
    content: str,
    by: Actor,
    *,
    category: str | None = None,
    type: str = MemoryType.FACT,
    pinned: bool = False,
) -> Truth:
    """If an active truth has the same text, confirm and protect that one instead."""
    content = clean_content(content, MAX_TRUTH_LENGTH)
    source = Truth.Source.USER_CREATED if by.role == Role.PERSON else Truth.Source.AGENT
    with lock_for_revision(owner.pk):
        if truth := Truth.objects.active().filter(owner=owner, digest=compute_digest(content)).first():
            source = Truth.Source(truth.source) if truth.source == Truth.Source.USER_CREATED else source
            fields = {
                "source": source,
                "pinned": pinned or truth.pinned,
                "stated_at": timezone.now(),
                "dated": True,
            }
            confirm_truth(truth, by, **fields)
            close_outdated_conflicts(truth, truth.stated_at)
        else:
            truth = changes.create_truth(
                owner.pk,
                content,
                ChangeCause(by),
                source=source,
                category=category or Category.PERSONAL,
                is_category_set=bool(category),
                type=type,
                pinned=pinned,
            )
        enqueue_task(WEIGH_TASK, owner.pk)
    return truth


def confirm_truth(truth: Truth, by: Actor, **fields: Any) -> None:
    """Write `fields`. A revision records who confirmed the text, which then needs no evidence."""
    last = truth.revisions.in_effect().last()
    is_repeat = last and last.cause in (Cause.CREATED, Cause.EDITED, Cause.CONFIRMED)
    if last and is_repeat and last.role in (by.role, Role.PERSON) and not last.evidence.exists():
        update_row(truth, **fields)
    else:
        changes.revise_truth(truth, Cause.CONFIRMED, ChangeCause(by), **fields)


def require_unique_text(truth: Truth, content: str) -> None:
    others = Truth.objects.active().filter(owner=truth.owner_id).exclude(pk=truth.pk)
    if duplicate := others.filter(digest=compute_digest(content)).first():
        raise InvalidStateError(f"The truth {duplicate.pk} has that text already. Keep one of the two.")


def require_active(truth: Truth) -> None:
    reload_row(truth)
    if truth.status != Truth.Status.ACTIVE:
        raise InvalidStateError("This truth is retired. The person can restore it in the admin.")


def request_review(truth: Truth, content: str, by: Actor) -> Conflict:
    existing = truth.conflicts.open().filter(reason=Conflict.Reason.TOOL, proposed_content=content).first()
    explanation = f"An assistant asked to {'change' if content else 'delete'} this truth."
    return existing or open_conflict(
        truth, content, ChangeCause(by, explanation=explanation), Conflict.Reason.TOOL
    )


def edit_truth(truth: Truth, content: str, by: Actor) -> Conflict | None:
    """Change `truth` in place, or return the conflict that asks the person first."""
    content = clean_content(content, MAX_TRUTH_LENGTH)
    with lock_for_revision(truth.owner_id):
        require_active(truth)
        if content == truth.content:
            return None
        require_unique_text(truth, content)
        if by.role != Role.PERSON and truth.is_user_confirmed:
            return request_review(truth, content, by)
        now = timezone.now()
        edited_at = now if by.role == Role.PERSON else None
        changes.revise_truth(
            truth, Cause.EDITED, ChangeCause(by), content, stated_at=now, dated=True, edited_at=edited_at
        )
        enqueue_task(WEIGH_TASK, truth.owner_id)
    return None


def update_truth_metadata(
    truth: Truth, *, pinned: bool | None = None, category: str | None = None, type: str | None = None
) -> None:
    """Update the fields that are not None. Writes no revision."""
    with lock_owner(truth.owner_id):
        require_active(truth)
        update_metadata(truth, category, pinned=pinned, type=type)
