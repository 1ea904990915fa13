"""Weighs a batch: builds shortlists, calls the judge once, and applies the verdicts chronologically."""

import uuid

from django.conf import settings
from django.db.models import Q

from conflicts.lifecycle import lock_for_revision
from distillation.comparison_plan import (
    ComparisonPair,
    Subject,
    is_shortlist_saturated,
    plan_comparisons,
    request_followup_comparisons,
)
from distillation.decision import AGREEING_RELATIONS
from distillation.job import (
    BATCH_SIZE,
    Event,
    Job,
    VerdictFailedError,
    VerdictPendingError,
    update_work_state,
)
from distillation.outcomes.memories import apply_memory_comparison
from distillation.outcomes.truth_pairs import apply_truth_pair_comparison
from distillation.outcomes.truths import apply_truth_comparison
from distillation.rewording import reword_truths
from distillation.shortlist import assign_topics
from inference.judge import Relation
from memories.models import Memory
from owners.changes import lock_owner
from truths.models import Truth

TRUTHS_PER_BATCH = 20


def weigh_batch(job: Job) -> bool:
    """Weigh the next batch of pending memories and truths. Return False if there is none."""
    if not (subjects := job.select_batch(get_pending_subjects(job))):
        return False
    readable = []
    for subject in subjects:
        if job.judge.can_read(subject.content):
            readable.append(subject)
        else:
            job.record_abstention(subject, subject.content)
    readable = reword_truths(job, readable)
    # After an import or a change of embedder, rows that are already weighed have no topics.
    untagged = Q(owner=job.owner, topics=None)
    weighed = Memory.objects.active().defer_embedding().filter(untagged, pending=0)
    to_tag = [*readable, *weighed, *Truth.objects.defer_embedding().filter(untagged)]
    job.process_isolated(assign_topics, to_tag)
    readable = [subject for subject in readable if subject.pk not in job.failed_ids]
    plan = plan_comparisons(job, readable)
    to_judge = [
        comparison_pair
        for _, planned in plan
        for comparison_pair in planned
        if not comparison_pair.is_restatement
    ]
    job.compare([comparison_pair.pair for comparison_pair in to_judge], readable)
    request_followup_comparisons(job, to_judge)

    deferred_ids: set[uuid.UUID] = set()
    for subject, planned in plan:
        if weigh_subject(job, subject, planned, deferred_ids):
            update_work_state(subject, pending=0, due_at=None, attempts=0, problem="", abstained_by="")
            job.counts["weighed"] += isinstance(subject, Memory)
    return True


def get_pending_subjects(job: Job) -> list[Subject]:
    in_scope = Q(job.scope(), owner=job.owner) & ~Q(pk__in=job.failed_ids.copy())
    judge_name = settings.IRIS_JUDGE
    return [
        *Memory.objects.pending_for(judge_name).filter(in_scope).order_by("stated_at", "id")[:BATCH_SIZE],
        *Truth.objects.pending_for(judge_name)
        .filter(in_scope)
        .order_by("stated_at", "id")[:TRUTHS_PER_BATCH],
    ]


def weigh_subject(
    job: Job, subject: Subject, planned: list[ComparisonPair], deferred_ids: set[uuid.UUID]
) -> bool:
    """Apply the verdicts for `subject`. Return False if it failed or stays pending for the next batch."""
    related, failures = [], []
    for comparison_pair in planned:
        try:
            if comparison_pair.get_verdict(job).relation != Relation.UNRELATED or should_recheck_evidence(
                comparison_pair
            ):
                related.append(comparison_pair)
        except VerdictFailedError as failure:
            other = comparison_pair.new if comparison_pair.existing is subject else comparison_pair.existing
            if failure.culprit != other.claim:
                job.record_failure(subject, str(failure))
                return False
            failures.append((other, str(failure)))
    for other, reason in failures:  # the judge failed on `other`, not on `subject`
        # It may have been marked as weighed since the batch was planned.
        other.pending = type(other).objects.filter(pk=other.pk).values_list("pending", flat=True).first() or 0
        job.record_failure(other, reason)

    involved_ids = {
        row.pk for comparison_pair in related for row in (comparison_pair.existing, comparison_pair.new)
    }
    shortlist_shrank = False
    try:
        if involved_ids & deferred_ids:  # an earlier comparison with one of these rows must be applied first
            raise VerdictPendingError
        for comparison_pair in related:
            events = apply_comparison(job, comparison_pair)
            job.report(events)
            shortlist_shrank |= any(event.kind in ("memories_superseded", "confirmed") for event in events)
    except VerdictPendingError:
        deferred_ids |= involved_ids
        return False
    except VerdictFailedError as failure:
        job.record_failure(subject, str(failure))
        return False
    return not (shortlist_shrank and is_shortlist_saturated(job, subject, related))


def should_recheck_evidence(comparison_pair: ComparisonPair) -> bool:
    """Return whether `new` is edited evidence of `existing`, which an "unrelated" verdict must detach."""
    existing, new = comparison_pair.existing, comparison_pair.new
    edited = isinstance(existing, Truth) and isinstance(new, Memory) and new.edited_at
    return bool(edited) and Truth.objects.filter(pk=existing.pk, evidence=new.pk).exists()


def apply_comparison(job: Job, comparison_pair: ComparisonPair) -> list[Event]:
    """Reload both rows under the lock, so that an edit made during the judge call takes precedence."""
    rows = (comparison_pair.existing, comparison_pair.new)
    # An agreement between memories only links them, so no truth or conflict needs checking afterwards.
    is_link = isinstance(rows[0], Memory) and comparison_pair.get_verdict(job).relation in AGREEING_RELATIONS
    with (lock_owner if is_link else lock_for_revision)(job.owner.pk):
        existing, new = (
            type(row).objects.active().defer_embedding().filter(pk=row.pk).first() for row in rows
        )
        if is_link and [row and row.claim for row in (existing, new)] != [row.claim for row in rows]:
            return []  # an edited memory is pending again
        if isinstance(existing, Memory) and isinstance(new, Memory):
            return apply_memory_comparison(job, existing, new)
        if isinstance(existing, Truth) and isinstance(new, Truth):
            return apply_truth_pair_comparison(job, existing, new)
        if isinstance(existing, Truth) and isinstance(new, Memory):
            unchanged = (existing.content, new.content) == (
                comparison_pair.existing.content,
                comparison_pair.new.content,
            )
            verdict = (
                comparison_pair.get_verdict(job) if unchanged else job.get_verdict(existing.claim, new.claim)
            )
            return apply_truth_comparison(job, existing, new, verdict)
        return []
