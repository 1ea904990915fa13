"""The promotion score, computed from a memory's accesses and generation."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from memories.models import Memory


@dataclass(frozen=True)
class Score:
    frequency: int
    diversity: int
    recency: int
    generation: int

    @property
    def total(self) -> int:
        return self.frequency + self.diversity + self.recency + self.generation


MAX_SCORE = Score(frequency=40, diversity=20, recency=20, generation=20)


def compute_score(accesses: int, last_used: datetime, generation: int) -> Score:
    idle_days = max(0, (timezone.now() - last_used).days)
    return Score(
        frequency=min(MAX_SCORE.frequency, 4 * accesses),
        diversity=min(MAX_SCORE.diversity, 2 * accesses),
        recency=max(0, MAX_SCORE.recency - 2 * idle_days),
        generation=min(MAX_SCORE.generation, 10 * generation),
    )


def score_memory(memory: Memory) -> Score:
    """`memory` must be annotated by `with_access_stats`."""
    return compute_score(memory.access_count, memory.last_accessed_at or memory.stated_at, memory.generation)
