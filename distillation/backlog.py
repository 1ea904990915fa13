"""Statistics on the rows that are pending for a judge."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import Count, Min, Q, QuerySet

from memories.models import Memory, Message
from truths.models import Truth


@dataclass
class Backlog:
    pending: int = 0
    oldest: datetime | None = None
    # The number of rows whose last attempt failed, by reason.
    problems: Counter[str] = field(default_factory=Counter)
    # Rows that the configured judge cannot read. They are not counted in `pending`.
    abstained: int = 0


def get_backlog(filter_by_owner: Callable[[QuerySet[Any]], QuerySet[Any]]) -> Backlog:
    """`filter_by_owner` restricts each queryset to the requested owners."""
    backlog, is_abstained = Backlog(), Q(abstained_by=settings.IRIS_JUDGE)
    for model in (Memory, Truth, Message):
        groups = (
            filter_by_owner(model.objects.pending())
            .annotate(is_abstained=is_abstained)
            .values_list("is_abstained", "problem")
        )
        for abstained, problem, count, oldest in groups.annotate(Count("pk"), Min("created_at")):
            if abstained:
                backlog.abstained += count
                continue
            backlog.pending += count
            backlog.oldest = min(oldest, backlog.oldest or oldest)
            if problem:
                backlog.problems[problem] += count
    return backlog
