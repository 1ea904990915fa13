"""Removing statements that a later reading of their message shows to be insincere or private."""

from collections.abc import Sequence

from django.db.models import Q

from conflicts.models import Conflict
from curation.erasure import remove_statements
from memories.models import Access, Memory, Statement
from owners.models import Owner

PERSON_DECIDED_STATUSES = (
    Conflict.Status.ACCEPTED,
    Conflict.Status.REJECTED,
    Conflict.Status.MERGED,
    Conflict.Status.KEPT_BOTH,
)
IS_REVIEWED = (
    Q(edited_at__isnull=False)
    | Q(restored_at__isnull=False)
    | Q(status=Memory.Status.RETIRED, merged_into=None)
    | Q(conflicts__status__in=PERSON_DECIDED_STATUSES)
    | Q(truths__pinned=True)
    | Q(truths__edited_at__isnull=False)
)


def retract_statements(owner: Owner, statement_ids: Sequence[int], *, keep_reviewed: bool) -> None:
    """Delete the statements, and each memory that has no other. Call it inside `lock_for_revision`.

    With `keep_reviewed`, a memory that the person has made a decision about keeps its statements.
    """
    if not statement_ids:
        return
    statements = Statement.objects.filter(pk__in=statement_ids)
    if keep_reviewed:
        reviewed = statements.filter(memory__in=Memory.objects.filter(IS_REVIEWED, owner=owner))
        statements = statements.exclude(source__in=reviewed.values("source"))
    for memory_id, conversation in statements.values_list("memory", "conversation"):
        Access.objects.filter(memory=memory_id, conversation=conversation).delete()
    remove_statements(owner.pk, statements)
