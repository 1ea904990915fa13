"""The strength of the evidence for a proposed change, from 0 to 1."""

from collections.abc import Sequence
from datetime import datetime

from memories.models import Access, Memory, Statement
from memories.score import compute_score

STRENGTH_PER_CONVERSATION = 0.3


def compute_strength(
    challengers: Sequence[Memory], stated_at: datetime, last_supported_at: datetime | None
) -> float:
    """Score `challengers` as if they were merged into one memory.

    Statements and accesses before the truth's `last_supported_at` do not count.
    """
    statements = Statement.objects.filter(memory__in=challengers)
    accesses = Access.objects.filter(memory__in=challengers).order_by("accessed_at")
    if last_supported_at:
        statements = statements.filter(stated_at__gte=last_supported_at)
        accesses = accesses.filter(accessed_at__gte=last_supported_at)
    statement_times = dict(statements.values_list("conversation", "stated_at"))
    access_times = dict(list(statement_times.items())[1:])
    access_times.update(accesses.values_list("conversation", "accessed_at"))
    dates = [*access_times.values(), *filter(None, (memory.carried_accessed_at for memory in challengers))]
    score = compute_score(
        accesses=len(access_times) + max((memory.carried_accesses for memory in challengers), default=0),
        last_used=max(dates, default=stated_at),
        generation=max((memory.generation for memory in challengers), default=0),
    )
    return round(min(1, score.total / 100 + STRENGTH_PER_CONVERSATION * max(0, len(statement_times) - 1)), 2)
