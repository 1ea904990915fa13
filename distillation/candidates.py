"""The thresholds that make a memory a candidate, which the judge then appraises for promotion."""

import math
import uuid
from functools import cached_property

from django.conf import settings
from django.db.models import F, Q

from memories.models import Memory, MemoryQuerySet
from memories.score import score_memory

BY_ACCESS_COUNT = F("access_count").desc()


class CandidateRanking:
    """One owner's active memories by access count. `memory` arguments need `with_usage_status`."""

    def __init__(self, owner_id: uuid.UUID) -> None:
        self.active_memories = Memory.objects.active().filter(owner=owner_id)
        self.memory_count = self.active_memories.count()
        self.slot_count = math.ceil(self.memory_count * settings.IRIS_TOP_PERCENT / 100)

    @cached_property
    def ranked_memories(self) -> list[Memory]:
        return list(self.select_ranked_memories())

    def select_ranked_memories(self) -> MemoryQuerySet:
        unjudged = self.active_memories.defer_embedding().filter(verdict="", abstained_by="")
        ranked = unjudged.with_usage_status().filter(
            Q(access_count__gte=settings.IRIS_MIN_ACCESSES)
            | Q(times_said__gte=settings.IRIS_MIN_STATEMENTS - F("corroboration_count"))
            | Q(is_instruction=True)
        )
        return ranked.order_by(BY_ACCESS_COUNT, "stated_at", "id")

    def drop(self, memory: Memory) -> None:
        self.ranked_memories.remove(memory)

    @property
    def cutoff(self) -> float:
        """The access count of the memory in the last slot. Memories that tie with it qualify."""
        if not self.slot_count:
            return math.inf
        return (
            self.ranked_memories[self.slot_count - 1].access_count
            if self.slot_count <= len(self.ranked_memories)
            else 0
        )

    def get_blocking_reasons(self, memory: Memory) -> list[str]:
        """Return why `memory` is not a candidate, as text for the admin. Empty for a candidate."""
        if reason := get_exclusion_reason(memory):
            return [reason]
        if has_enough_statements(memory):
            return []
        return [*self.check_thresholds(memory), *self.check_rank(memory)]

    def is_candidate_without_corroboration(self, memory: Memory) -> bool:
        by_statements = memory.is_instruction or memory.times_said >= settings.IRIS_MIN_STATEMENTS
        by_accesses = not self.check_thresholds(memory) and not self.check_rank(memory)
        return not memory.backs_truth and (by_statements or by_accesses)

    def get_eligible_memories(self) -> list[Memory]:
        """Return the candidates, followed by the memories that only their rank excludes."""
        eligible = [
            memory
            for memory in self.ranked_memories
            if not get_exclusion_reason(memory)
            and (has_enough_statements(memory) or not self.check_thresholds(memory))
        ]
        return sorted(eligible, key=lambda memory: bool(self.get_blocking_reasons(memory)))

    def check_thresholds(self, memory: Memory) -> list[str]:
        template = "Its owner has {} of the {} memories needed."
        threshold = (self.memory_count, settings.IRIS_MIN_TOTAL_MEMORIES, template)
        return [*describe_unmet_thresholds(threshold), *check_usage_thresholds(memory)]

    def check_rank(self, memory: Memory) -> list[str]:
        if memory.access_count >= self.cutoff:
            return []
        return [f"It is not in the top {settings.IRIS_TOP_PERCENT:g}%, which takes {self.cutoff} accesses."]


def describe_unmet_thresholds(*thresholds: tuple[int, float, str]) -> list[str]:
    return [
        template.format(actual, f"{minimum:g}")
        for actual, minimum, template in thresholds
        if actual < minimum
    ]


def check_usage_thresholds(memory: Memory) -> list[str]:
    return describe_unmet_thresholds(
        (memory.access_count, settings.IRIS_MIN_ACCESSES, "It has {} of the {} accesses needed."),
        (score_memory(memory).total, settings.IRIS_MIN_SCORE, "It scores {} of the {} needed."),
    )


def has_enough_statements(memory: Memory) -> bool:
    """A standing instruction needs to be stated only once."""
    return (
        memory.is_instruction
        or memory.times_said + memory.corroboration_count >= settings.IRIS_MIN_STATEMENTS
    )


def get_exclusion_reason(memory: Memory) -> str:
    """Return why `memory` cannot be a candidate at any access count, or an empty string."""
    if memory.status != Memory.Status.ACTIVE:
        return f"It is {memory.status}."
    # A memory can hold several facts, and a corroboration may concern one that is not a truth yet.
    if memory.backs_truth and not (memory.corroboration_count and has_enough_statements(memory)):
        return "It backs a truth already."
    if memory.challenges_truth:
        return "It is evidence in an open conflict."
    if memory.verdict:
        return f"{memory.get_verdict_display()}. {memory.verdict_reason}".strip()
    if memory.abstained_by:
        return f"The {memory.abstained_by} judge does not read its language."
    return "It is waiting to be weighed." if memory.pending else ""


def find_near_misses(owner_id: uuid.UUID, limit: int) -> list[tuple[Memory, list[str]]]:
    """Return the most accessed unjudged memories that are not candidates, with the reasons."""
    ranking = CandidateRanking(owner_id)
    unjudged = (
        Memory.objects.active().defer_embedding().filter(owner=owner_id, verdict="").with_usage_status()
    )
    accessed = unjudged.filter(Q(backs_truth=False, access_count__gt=0)).order_by(BY_ACCESS_COUNT, "id")
    return [
        (memory, reasons) for memory in accessed[:limit] if (reasons := ranking.get_blocking_reasons(memory))
    ]
