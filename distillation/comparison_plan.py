"""Selects the pairs that the judge compares for a pending memory or truth."""

import uuid
from dataclasses import dataclass

from django.db.models import Q

from distillation.job import Job
from distillation.shortlist import MIN_SIMILARITY, SimilarityPool
from inference.judge import Claim, Comparison, Pair, Relation
from memories.models import Memory
from truths.models import Revision, Truth

MEMORIES_PER_MEMORY = 6
MEMORIES_PER_TRUTH = 12
MIN_HISTORY_SIMILARITY = 0.75  # see `is_history`; it includes the boost for a shared topic
IMPLICIT_CONFIRMATION = Comparison(Relation.CONFIRMS)

Subject = Memory | Truth


@dataclass(frozen=True)
class ComparisonPair:
    existing: Subject
    new: Subject
    # `new` is evidence for `existing` and was restated, so the judge is not called.
    is_restatement: bool = False

    @property
    def pair(self) -> Pair:
        return Pair(self.existing.claim, self.new.claim)

    def get_verdict(self, job: Job) -> Comparison:
        return (
            IMPLICIT_CONFIRMATION
            if self.is_restatement
            else job.get_verdict(self.existing.claim, self.new.claim)
        )


def plan_comparisons(job: Job, batch: list[Subject]) -> list[tuple[Subject, list[ComparisonPair]]]:
    """Return the pairs for each subject.

    A pending memory is only shortlisted for the subjects after it in `batch`, so no pair is planned twice.
    """
    readable_truths = Truth.objects.active().filter(owner=job.owner).exclude(abstained_by=job.judge.name)
    failed_truth_ids = list(readable_truths.exclude(attempts=0).values_list("pk", flat=True))
    is_comparable = Q(pending=0) | Q(pk__in=[subject.pk for subject in batch if not subject.attempts])
    truths = job.pools["truths"].refresh(readable_truths)
    memories = job.pools["memories"].refresh(Memory.objects.active().filter(is_comparable, owner=job.owner))
    plan: list[tuple[Subject, list[ComparisonPair]]] = []
    for index, subject in enumerate(batch):
        # A truth that the judge fails on must not block the other subjects.
        excluded_ids = [] if subject.attempts else [*failed_truth_ids]
        excluded_ids += [row.pk for row in batch[index:] if isinstance(row, Memory)]
        if isinstance(subject, Memory):
            plan.append((subject, plan_memory_comparisons(job, subject, truths, memories, excluded_ids)))
        else:
            plan.append((subject, plan_truth_comparisons(job, subject, truths, memories, excluded_ids)))
    return plan


def get_memory_limit(job: Job, subject: Subject) -> int:
    """Return the number of memories to compare with `subject`, which is lower for a short shortlist."""
    if isinstance(subject, Memory):
        return min(MEMORIES_PER_MEMORY, job.judge.shortlist_size)
    return min(MEMORIES_PER_TRUTH, job.judge.shortlist_size * 3 // 2)


def plan_memory_comparisons(
    job: Job,
    memory: Memory,
    truths: SimilarityPool[Truth],
    memories: SimilarityPool[Memory],
    excluded_ids: list[uuid.UUID],
) -> list[ComparisonPair]:
    supported_truths = [
        truth for truth in truths.rows.filter(evidence=memory) if truth.pk not in excluded_ids
    ]
    similar_truths = truths.find_nearest(
        memory,
        job.judge.shortlist_size,
        excluded_ids=[*excluded_ids, *(truth.pk for truth in supported_truths)],
    )
    if memory.due_at is None and job.judge.name == "local":  # part of an import
        close_truths = truths.find_nearest(memory, len(similar_truths) or 1, MIN_HISTORY_SIMILARITY)
        similar_truths = [
            truth for truth in similar_truths if truth in close_truths or not is_history(memory, truth)
        ]
    similar_memories = memories.find_nearest(
        memory, get_memory_limit(job, memory), MIN_SIMILARITY, excluded_ids
    )
    return [
        *(
            ComparisonPair(truth, memory, is_restatement=memory.edited_at is None)
            for truth in supported_truths
        ),
        *(ComparisonPair(truth, memory) for truth in similar_truths),
        *(build_chronological_pair(other, memory) for other in similar_memories),
    ]


def is_history(memory: Memory, truth: Truth) -> bool:
    """Whether `memory` predates the evidence that `truth` was promoted from, and so cannot replace it."""
    return truth.source == Truth.Source.PROMOTED and memory.as_of < truth.stated_at


def plan_truth_comparisons(
    job: Job,
    truth: Truth,
    truths: SimilarityPool[Truth],
    memories: SimilarityPool[Memory],
    excluded_ids: list[uuid.UUID],
) -> list[ComparisonPair]:
    evidence = list(truth.evidence.active().defer_embedding())
    excluded_ids = [
        *excluded_ids,
        *(memory.pk for memory in evidence),
        *truth.kept_with.values_list("pk", flat=True),
    ]
    shortlist = memories.find_nearest(truth, get_memory_limit(job, truth), excluded_ids=excluded_ids)
    last_revision = truth.revisions.last()
    if truth.edited_at or (last_revision and last_revision.cause == Revision.Cause.EDITED):
        shortlist += evidence  # the edited text may no longer match its evidence
    return [
        *(
            ComparisonPair(truth, memory)
            for memory in sorted(shortlist, key=lambda memory: (memory.as_of, memory.pk))
        ),
        *(
            build_chronological_pair(other, truth)
            for other in truths.find_nearest(truth, job.judge.shortlist_size, excluded_ids=excluded_ids)
        ),
    ]


def build_chronological_pair(first: Subject, second: Subject) -> ComparisonPair:
    """Return the pair with the later subject as `new`."""
    existing, new = sorted((first, second), key=lambda subject: (subject.as_of, subject.pk))
    return ComparisonPair(existing, new)


def is_shortlist_saturated(job: Job, subject: Subject, related: list[ComparisonPair]) -> bool:
    """Return whether half or more of the shortlist is related, so it may have omitted others."""
    related_count = sum(
        isinstance(pair.existing, type(subject)) and isinstance(pair.new, Memory) for pair in related
    )
    return 2 * related_count >= get_memory_limit(job, subject)


def request_followup_comparisons(job: Job, planned: list[ComparisonPair]) -> None:
    """Queue comparisons with each truth's proposed text, so chained changes take fewer judge calls."""
    proposals_by_truth: dict[uuid.UUID, list[Claim]] = {}
    for comparison_pair in planned:
        existing, new = comparison_pair.existing, comparison_pair.new
        verdict = job.verdicts.get(comparison_pair.pair)
        if (
            isinstance(existing, Truth)
            and isinstance(verdict, Comparison)
            and verdict.relation != Relation.UNRELATED
        ):
            proposals = proposals_by_truth.setdefault(existing.pk, [])
            job.requested_pairs.update({Pair(claim, new.claim): None for claim in proposals[-2:]})
            if verdict.proposal:
                proposals.append(Claim(verdict.proposal, existing.category, is_truth=True))
