"""Deleting or erasing a selection of truths, memories and messages, such as all those on one subject."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, field

from django.utils import timezone

from conflicts.lifecycle import lock_for_revision
from conflicts.models import Conflict
from curation.deletion import delete_memory, delete_truth
from curation.erasure import apply_memory_erasure, apply_truth_erasure
from curation.erasure_report import ErasureReport, run_erasure
from memories.models import Memory, Message
from memories.redaction import replace_text
from owners.changes import Actor, lock_owner, update_row
from owners.errors import NotFoundError
from owners.models import Owner
from retrieval.topics import MAX_ITEMS
from truths.models import Truth

MAX_IDS = 3 * MAX_ITEMS


@dataclass
class Selection:
    truths: list[Truth]
    memories: list[Memory]
    messages: list[Message]
    # Opened for the truths that only the person can delete.
    conflicts: list[Conflict] = field(default_factory=list)


def load_selection(
    owner: Owner, ids: Collection[uuid.UUID], categories: Collection[str] | None = None
) -> Selection:
    """Raise NotFoundError if one of `ids` is not the owner's or is outside `categories`."""
    selection = Selection(
        list(Truth.objects.filter(owner=owner, pk__in=ids).filter_categories(categories)),
        list(
            Memory.objects.filter(owner=owner, pk__in=ids).filter_categories(categories).order_by("stated_at")
        ),
        list(Message.objects.filter(owner=owner, pk__in=ids if categories is None else [])),
    )
    if unknown := set(ids) - {row.pk for rows in vars(selection).values() for row in rows}:
        raise NotFoundError(
            f"`ids` has {min(unknown)}, which is no truth, memory or message. Nothing was changed."
        )
    return selection


def delete_selection(
    owner: Owner, ids: Collection[uuid.UUID], by: Actor, categories: Collection[str] | None = None
) -> Selection:
    """Return what was deleted, which can be restored for RESTORE_PERIOD."""
    with lock_for_revision(owner.pk):
        selection = load_selection(owner, ids, categories)
        # Truths are deleted before their evidence, whose deletion would revert them to an earlier text,
        # and again after it, because that deletion can reactivate a truth that had ended.
        for truth in selection.truths:
            delete_truth(truth, by)
        for memory in selection.memories:
            delete_memory(memory, by)
        for truth in selection.truths:
            if conflict := delete_truth(truth, by).conflict:
                selection.conflicts.append(conflict)
            elif not truth.deleted_at:  # it was retired already, and its history was still searchable
                update_row(truth, deleted_at=timezone.now())
        selection.truths = [truth for truth in selection.truths if truth.deleted_at]
        Message.objects.filter(owner=owner, pk__in=ids, deleted_at=None).update(deleted_at=timezone.now())
    return selection


def erase_selection(owner: Owner, ids: Collection[uuid.UUID]) -> ErasureReport:
    def erase() -> None:
        load_selection(owner, ids)
        # Each erasure can remove other rows of the selection, so the next row is read after it.
        while message := Message.objects.filter(owner=owner, pk__in=ids).first():
            replace_text(message, "", [message.text])
        while truth := Truth.objects.filter(owner=owner, pk__in=ids).first():
            with lock_for_revision(owner.pk):
                apply_truth_erasure(truth)
        while memory := Memory.objects.filter(owner=owner, pk__in=ids).order_by("stated_at").first():
            with lock_for_revision(owner.pk):
                apply_memory_erasure(memory)

    return run_erasure(owner.pk, erase)


def restore_messages(owner: Owner, ids: Collection[uuid.UUID]) -> int:
    """Return how many deleted messages were restored."""
    with lock_owner(owner.pk):
        return (
            Message.objects.filter(owner=owner, pk__in=ids).exclude(deleted_at=None).update(deleted_at=None)
        )
