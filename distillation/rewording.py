"""Deriving a truth's text again after its evidence was edited or partly removed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from django.db.models import OuterRef, Q, QuerySet, Subquery

from conflicts.lifecycle import lock_for_revision
from distillation.job import Event, Job
from distillation.shortlist import MIN_SIMILARITY
from inference.judge import Appraisal, Failure
from memories.base_models import StatedModel
from memories.indexing import build_index_fields
from memories.models import Memory
from owners.changes import update_row
from truths import changes
from truths.changes import Cause, ChangeCause
from truths.models import Revision, Truth

Subject = TypeVar("Subject", bound=StatedModel)


def find_truths_to_reword(memories: Sequence[Memory]) -> dict[Memory, list[Truth]]:
    """By memory: the truths that its edit retired, and those that have its text as a placeholder."""
    last_revision = Revision.objects.in_effect().filter(truth=OuterRef("pk")).reverse()
    truths: QuerySet[Truth] = Truth.objects.alias(
        last_cause=Subquery(last_revision.values("cause")[:1])
    ).filter(
        Q(last_cause=Cause.UNSUPPORTED, status=Truth.Status.RETIRED)
        | Q(last_cause=Cause.CORRECTED, status=Truth.Status.ACTIVE),
        deleted_at=None,
        evidence__in=memories,
    )
    result = defaultdict(list)
    for truth in truths.distinct().order_by("pk"):
        for memory in truth.evidence.active().filter(pk__in=[memory.pk for memory in memories]):
            is_placeholder = truth.content == memory.content and not truth.protected
            if truth.status == Truth.Status.RETIRED or is_placeholder:
                result[memory].append(truth)
    return result


def reword_truths(job: Job, subjects: Sequence[Subject]) -> list[Subject]:
    """Reword the truths that depend on the pending memories. Return the subjects that can be weighed now."""
    pending = {subject.pk: subject for subject in subjects if isinstance(subject, Memory)}
    memories = [pending[memory.pk] for memory in find_truths_to_reword(list(pending.values()))]
    if not memories:
        return list(subjects)
    appraisals = job.call_judge(job.judge.appraise, [memory.claim for memory in memories], memories)
    for memory, appraisal in zip(memories, appraisals, strict=True):
        if isinstance(appraisal, Failure):
            job.record_failure(memory, appraisal.reason)
        elif isinstance(appraisal, Appraisal) and appraisal.lasting:
            with lock_for_revision(job.owner.pk):
                events = apply_wordings(memory, appraisal)
            job.report(events)
    return [subject for subject in subjects if subject.pk not in job.failed_ids]


def apply_wordings(memory: Memory, appraisal: Appraisal) -> list[Event]:
    """Give each truth the most similar of the appraisal's wordings. A truth with none stays as it is."""
    unchanged = list(Memory.objects.filter(pk=memory.pk, content=memory.content))
    truths = find_truths_to_reword(unchanged).get(memory, [])
    if not truths:
        return []
    texts = [*(truth.content for truth in truths), *appraisal.truths]
    vectors = np.array([fields["embedding"] for fields in build_index_fields(texts)])
    similarities = vectors[: len(truths)] @ vectors[len(truths) :].T
    events = []
    while similarities.max() >= MIN_SIMILARITY:
        row, column = map(int, np.unravel_index(similarities.argmax(), similarities.shape))
        similarities[row, :] = similarities[:, column] = -1
        truth, previous_content = truths[row], truths[row].content
        set_wording(truth, appraisal.truths[column], memory)
        events.append(Event("refined", previous_content, truth.content, "Its evidence was corrected."))
    return events


def set_wording(truth: Truth, content: str, memory: Memory) -> None:
    """Replace the provisional last revision, so that the history shows one correction."""
    provisional = truth.revisions.in_effect().reverse()[0]
    if provisional.cause == Cause.CORRECTED:
        update_row(provisional, after=content)
        changes.update_truth(truth, content)
        return
    provisional.delete()
    changes.update_truth(truth, status=Truth.Status.ACTIVE)
    if content != truth.content:
        memory.revisions.remove(*truth.revisions.all())  # they were caused by its previous text
        changes.revise_truth(truth, Cause.CORRECTED, ChangeCause(evidence=[memory]), content)
