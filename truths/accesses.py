"""Converts recollections to accesses. Call `flush_accesses` before reading accesses."""

import uuid
from functools import cache

from django.db import transaction

from memories.models import BACKS_A_TRUTH, Memory, Recollection
from owners.models import Owner
from owners.sql import as_sql, run_prepared


@cache
def build_flush_sql() -> str:
    """Erased rows are skipped. An access takes the time of the first recall in its conversation."""
    countable = Memory.objects.exclude(BACKS_A_TRUTH).values("id")
    return f"""
        WITH recollections AS (DELETE FROM memories_recollection WHERE owner_id = %(owner)s RETURNING *),
        truths AS (
            INSERT INTO truths_truthaccess (truth_id, conversation, accessed_at)
            SELECT row_id, conversation, min(made_at) FROM recollections, unnest(truths) AS row_id
            WHERE row_id IN (SELECT id FROM truths_truth) GROUP BY row_id, conversation
            ON CONFLICT DO NOTHING
        )
        INSERT INTO memories_access (memory_id, owner_id, conversation, accessed_at)
        SELECT row_id, %(owner)s, conversation, min(made_at) FROM recollections, unnest(memories) AS row_id
        WHERE row_id IN ({as_sql(countable)}) GROUP BY row_id, conversation
        ON CONFLICT DO NOTHING
    """


def flush_accesses(owner_id: uuid.UUID | None = None, wait: bool = True) -> None:
    """Flush one owner, or all. If `wait` is false, locked owners are skipped."""
    recollections = Recollection.objects.filter(owner=owner_id) if owner_id else Recollection.objects.all()
    for pk in recollections.values_list("owner", flat=True).distinct():
        with transaction.atomic():
            # The row lock of `lock_owner`, without its version increment. It blocks erasure.
            lock = Owner.objects.filter(pk=pk).select_for_update(no_key=True, skip_locked=not wait)
            # A recall that raced its owner's erasure leaves a row with no owner to lock.
            if lock.values_list("pk") or not Owner.objects.filter(pk=pk).exists():
                run_prepared(build_flush_sql(), {"owner": pk})
