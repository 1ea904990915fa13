"""Erasing is immediate and permanent, and removes whatever was derived from the erased row."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from django.contrib.admin.models import LogEntry
from django.db import connection
from django.db.models import OuterRef, Q, QuerySet
from django.utils import timezone

from conflicts.lifecycle import lock_for_revision
from conflicts.models import Conflict
from curation.deletion import RESTORE_PERIOD
from curation.derivation import Retraction, RetractionKind
from curation.erased_text import ErasedText, collect_erased_text
from curation.erasure_report import ErasureReport, preview_owner_erasure, run_erasure
from curation.history import remove_truth
from curation.reconciliation import Reconciliation, revert_truth_effects
from curation.redaction import (
    redact_annotations,
    redact_memories,
    redact_messages,
)
from memories.merges import unmerge_memory
from memories.messages import delete_expired_messages
from memories.models import Access, Memory, Message, Snapshot, Statement
from memories.redaction import erase_deleted_messages, erase_source_passages
from memories.replies import delete_expired_replies
from memories.tombstones import record_memory_tombstones
from owners.changes import SYSTEM, Actor, Role, lock_owner, reload_row, update_row
from owners.errors import NotFoundError
from owners.models import Owner
from truths.accesses import flush_accesses
from truths.models import Truth, TruthAccess

PERSON = Actor(Role.PERSON)


class UnknownConversationError(NotFoundError):
    def __init__(self, conversation_id: str) -> None:
        super().__init__(f"No conversation with the id {conversation_id!r} is stored. Nothing was erased.")


def erase_truth(truth: Truth, with_memories: bool = False) -> ErasureReport:
    return run_erasure(truth.owner_id, lambda: apply_truth_erasure(truth, with_memories))


def apply_truth_erasure(truth: Truth, with_memories: bool = False) -> None:
    """Call it inside `lock_for_revision`."""
    reload_row(truth)
    memories = find_related_memories(truth) if with_memories else []
    if with_memories:
        truth.evidence.clear()
    if truth.status == Truth.Status.ACTIVE:
        revert_truth_effects(truth, PERSON)
    erase_truth_row(truth, memories)


def find_related_memories(truth: Truth) -> list[Memory]:
    """Return the memories that support, supported or dispute the truth, and those that they superseded."""
    querysets = (
        truth.evidence.all(),
        Memory.objects.filter(revisions__truth=truth),
        Memory.objects.filter(displacements__truth=truth),
        Memory.objects.filter(conflicts__in=truth.conflicts.exclude(status=Conflict.Status.KEPT_BOTH)),
    )
    memories = {memory for rows in querysets for memory in rows}
    superseded = Memory.objects.filter(
        status=Memory.Status.SUPERSEDED, changes__cause__in=memories, changes__undone_at=None
    )
    return list(memories.union(superseded))


def erase_truth_row(truth: Truth, memories: list[Memory]) -> None:
    """Unless evidence for the truth stays, its fact is also removed from the stored messages."""
    erased_at, has_evidence = truth.deleted_at or timezone.now(), truth.evidence.exists()
    remove_truth(truth, erased_at)
    erase_memories(truth.owner, memories, PERSON)
    if not has_evidence:
        erased = ErasedText(truth.owner_id, [truth.content])
        redact_annotations(erased)
        redact_messages(erased, erased_at)


def erase_memory(memory: Memory) -> ErasureReport:
    return run_erasure(memory.owner_id, lambda: apply_memory_erasure(memory))


def apply_memory_erasure(memory: Memory) -> None:
    """Call it inside `lock_for_revision`."""
    reload_row(memory)
    erase_memories(memory.owner, [memory], PERSON, memory.deleted_at)


def erase_memories(
    owner: Owner, memories: list[Memory], by: Actor, deleted_at: datetime | None = None
) -> None:
    """Erase `memories`, and their words from every other row that was stated before `deleted_at` or now."""
    if not memories:
        return
    stated_before = deleted_at or timezone.now()
    erased = collect_erased_text(owner.pk, get_contents_with_ancestors(memories))
    unmerge_results(erased.memory_ids)
    record_memory_tombstones(owner, memories)
    erase_source_passages(owner.pk, erased.memory_ids)
    redact_messages(erased, stated_before)
    emptied = redact_memories(erased, stated_before, nearby_only=by == SYSTEM)
    remove_memories(owner.pk, [*memories, *emptied], RetractionKind.ERASE, by)
    redact_annotations(erased)


def get_contents_with_ancestors(memories: Iterable[Memory]) -> dict[uuid.UUID, str]:
    contents = generation = {memory.pk: memory.content for memory in memories}
    while generation := dict(Memory.objects.filter(merged_into__in=generation).values_list("pk", "content")):
        contents |= generation
    return contents


def unmerge_results(memory_ids: frozenset[uuid.UUID]) -> None:
    """Remove each merge that has one of the memories as an input, which restores its other inputs."""
    inputs = (
        Memory.objects.filter(pk__in=memory_ids).exclude(merged_into=None).exclude(merged_into__in=memory_ids)
    )
    while memory := inputs.first():
        unmerge_memory(Memory.objects.get(inputs=memory), permanent=False)


def remove_memories(owner_id: uuid.UUID, memories: Iterable[Memory], kind: RetractionKind, by: Actor) -> None:
    """Revert what the memories caused, and delete them with the inputs that were merged into them."""
    texts = get_contents_with_ancestors(memories)
    unmerge_results(frozenset(texts))
    Reconciliation(Retraction(kind, by, texts)).retract_memories(owner_id)
    Memory.objects.filter(pk__in=texts).delete()
    Snapshot.objects.filter(owner=owner_id).delete()


def erase_conversation(owner: Owner, conversation_id: str) -> ErasureReport:
    def erase() -> None:
        flush_accesses(owner.pk)
        statements = Statement.objects.filter(memory__owner=owner, conversation=conversation_id)
        querysets = [
            Message.objects.filter(owner=owner, conversation=conversation_id),
            Access.objects.filter(owner=owner, conversation=conversation_id),
            TruthAccess.objects.filter(truth__owner=owner, conversation=conversation_id),
        ]
        if not sum(rows.delete()[0] for rows in querysets) and not statements.exists():
            raise UnknownConversationError(conversation_id)
        remove_statements(owner.pk, statements)

    return run_erasure(owner.pk, erase)


def remove_statements(owner_id: uuid.UUID, statements: QuerySet[Statement]) -> None:
    """Delete `statements` and each memory that has no other. The other memories get their earlier date."""
    memories = Memory.objects.filter(pk__in=list(statements.values_list("memory", flat=True)))
    statements.delete()
    if unsourced := list(memories.defer_embedding().filter(statements=None)):
        remove_memories(owner_id, unsourced, RetractionKind.FORGET, PERSON)
        redact_annotations(ErasedText(owner_id, [memory.content for memory in unsourced]))
    latest_statements = Statement.objects.filter(memory=OuterRef("pk")).order_by("-stated_at")
    memories.update(stated_at=latest_statements.values("stated_at")[:1])
    for memory in memories.defer_embedding().exclude(earlier_dates=[]):
        dates = memory.statements.values_list("stated_at", flat=True)
        update_row(memory, earlier_dates=memory.select_earlier_dates(dates, memory.stated_at))
    memories.active().filter(conflicts__status=Conflict.Status.OPEN).requeue()  # to update the strength
    truth_ids = Truth.objects.active().filter(evidence__in=memories).values_list("pk", flat=True)
    Reconciliation(Retraction(RetractionKind.DELETE, SYSTEM)).reconcile_truths(set(truth_ids))


def erase_owner(owner: Owner) -> ErasureReport:
    with lock_owner(owner.pk):
        report = preview_owner_erasure(owner.pk)
        LogEntry.objects.filter(object_id=str(owner.pk)).delete()
        delete_memories_and_messages(owner.pk)
        Owner.objects.filter(pk=owner.pk).delete()
    return report


def delete_memories_and_messages(owner_id: uuid.UUID) -> None:
    """Delete the largest tables' rows in SQL, because Django's cascade would load each of them.

    Foreign keys are checked on commit, so the owner's other rows must be deleted in the same transaction.
    """
    Statement.objects.filter(memory__owner=owner_id).delete()
    Access.objects.filter(memory__owner=owner_id).delete()
    Memory.corroborations.through.objects.filter(from_memory__owner=owner_id).delete()
    with connection.cursor() as cursor:
        for model in (Message, Memory):
            cursor.execute(f"DELETE FROM {model._meta.db_table} WHERE owner_id = %s", [owner_id])


def erase_expired() -> None:
    """Erase the truths and memories that were deleted more than `RESTORE_PERIOD` ago."""
    delete_expired_messages()
    erase_deleted_messages(timezone.now() - RESTORE_PERIOD)
    delete_expired_replies()
    is_expired = Q(deleted_at__lt=timezone.now() - RESTORE_PERIOD)
    for pk, owner_id in Truth.objects.filter(is_expired).values_list("pk", "owner"):
        with suppress(NotFoundError), lock_for_revision(owner_id):
            for truth in Truth.objects.filter(is_expired, pk=pk):
                erase_truth_row(truth, [])
    for owner_id, deleted_at in (
        Memory.objects.filter(is_expired).values_list("owner", "deleted_at").distinct()
    ):
        with suppress(NotFoundError), lock_for_revision(owner_id):
            memories = list(Memory.objects.defer_embedding().filter(owner=owner_id, deleted_at=deleted_at))
            erase_memories(Owner.objects.get(pk=owner_id), memories, SYSTEM, deleted_at)
