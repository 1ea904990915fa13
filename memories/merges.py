"""Merging and unmerging memories. Call these inside `lock_owner`."""

from collections.abc import Sequence

from django.conf import settings
from django.utils import timezone

from memories.changes import find_active_duplicate
from memories.models import Access, Change, Memory, Statement
from owners.changes import update_row


def merge_memories(inputs: Sequence[Memory]) -> Memory:
    """The result takes the text of the most recently edited or stated input."""
    newest = max(
        inputs, key=lambda memory: (memory.edited_at is not None, memory.dated, memory.as_of, memory.pk)
    )
    dates = [memory.stated_at for memory in inputs if memory.dated]
    rows = Memory.objects.filter(pk__in=[memory.pk for memory in inputs])
    rows.update(status=Memory.Status.RETIRED, same_as=None, due_at=None)
    copied_fields = [
        "content",
        "digest",
        "embedding",
        "embedded_with",
        "topics",
        "type",
        "category",
        "is_category_set",
        "utc_offset",
    ]
    max_fields = [
        "importance",
        "is_instruction",
        "edited_at",
        "restored_at",
        "carried_accessed_at",
        "due_at",
        "pending",
    ]
    judged = max(inputs, key=lambda memory: memory.verdict)
    result = Memory.objects.create(
        owner_id=newest.owner_id,
        generation=min(max(memory.generation for memory in inputs) + 1, settings.IRIS_MAX_GENERATION),
        stated_at=max(dates, default=newest.stated_at),
        dated=bool(dates),
        earlier_dates=newest.select_earlier_dates(
            [*dates, *(date for memory in inputs for date in memory.earlier_dates)],
            max(dates, default=newest.stated_at),
        ),
        expires_at=newest.expires_at,
        # Imported counts name no conversations, and duplicates are recalled together: a sum counts twice.
        carried_accesses=max(memory.carried_accesses for memory in inputs),
        verdict=judged.verdict if judged.as_of >= newest.as_of else "",
        verdict_reason=judged.verdict_reason,
        **{name: getattr(newest, name) for name in copied_fields},
        **{name: get_max_value(inputs, name) for name in max_fields},
    )
    rows.update(merged_into=result)
    copy_statements(inputs, result)
    copy_accesses(inputs, result)
    transfer_links(inputs, [result])
    result.corroborations.set(Memory.objects.active().filter(pk__in=rows.values("corroborations")))
    Change.objects.create(owner_id=result.owner_id, kind=Change.Kind.MERGED, memory=result)
    return result


def get_max_value(memories: Sequence[Memory], field: str) -> object:
    return max((value for memory in memories if (value := getattr(memory, field)) is not None), default=None)


def copy_statements(sources: Sequence[Memory], target: Memory) -> None:
    """Each conversation after the first also counts as an access, as it does for an exact repeat."""
    first_by_conversation: dict[str, Statement] = {}
    for statement in Statement.objects.filter(memory__in=sources):
        statement.pk, statement.memory = None, target
        first_by_conversation.setdefault(statement.conversation, statement)
    statements = Statement.objects.bulk_create(first_by_conversation.values())
    Access.objects.bulk_create(
        Access(
            memory=target,
            owner_id=target.owner_id,
            conversation=statement.conversation,
            accessed_at=statement.stated_at,
        )
        for statement in statements[1:]
    )


def copy_accesses(sources: Sequence[Memory], target: Memory) -> None:
    latest_by_conversation: dict[str, Access] = {}
    for access in Access.objects.filter(memory__in=sources).order_by("accessed_at"):
        access.pk, access.memory = None, target
        latest_by_conversation[access.conversation] = access
    Access.objects.bulk_create(
        latest_by_conversation.values(),
        update_conflicts=True,
        update_fields=["accessed_at"],
        unique_fields=["memory", "conversation"],
    )


def transfer_links(sources: Sequence[Memory], targets: Sequence[Memory]) -> None:
    """Replace `sources` with `targets` wherever they are evidence or a cause."""
    for source in sources:
        for relation in ("truths", "conflicts", "revisions", "displacements"):
            if linked := list(getattr(source, relation).values_list("pk", flat=True)):
                getattr(source, relation).clear()
                for target in targets:
                    getattr(target, relation).add(*linked)
    Change.objects.filter(cause__in=sources).update(cause=targets[0])


def unmerge_memory(result: Memory, *, permanent: bool) -> list[Memory]:
    """Delete `result` and reactivate its inputs with its status and links.

    Unless `permanent`, they are weighed again and may merge again.
    """
    if result.merged_into:
        unmerge_memory(result.merged_into, permanent=permanent)
        result.refresh_from_db()
    inputs = list(result.inputs.all())
    transfer_links([result], inputs)
    primary_input = next((memory for memory in inputs if memory.digest == result.digest), inputs[0])
    new_accesses = result.accesses.filter(accessed_at__gt=result.created_at)
    new_accesses.exclude(conversation__in=primary_input.accesses.values("conversation")).update(
        memory=primary_input
    )
    supersessions = list(result.changes.filter(kind=Change.Kind.SUPERSEDED, undone_at=None))
    Memory.objects.filter(pk=result.pk).delete()
    for memory in inputs:
        if result.status == Memory.Status.ACTIVE and (duplicate := find_active_duplicate(memory)):
            transfer_links([memory], [duplicate])
            update_row(memory, merged_into=None, deleted_at=timezone.now())
            continue
        update_row(
            memory,
            status=result.status,
            deleted_at=result.deleted_at,
            verdict=result.verdict,
            merged_into=None,
            restored_at=timezone.now() if permanent else result.restored_at,
        )
        for change in supersessions:
            Change.objects.create(
                owner_id=change.owner_id, kind=change.kind, memory=memory, cause=change.cause
            )
    if result.pending or not permanent:
        Memory.objects.active().filter(pk__in=[memory.pk for memory in inputs]).requeue()
    return inputs
