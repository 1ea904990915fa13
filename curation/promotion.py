"""Promoting a memory on the person's request. The truth has the memory's text until a judge rewords it."""

from dataclasses import asdict

from django.db.models import F

from conflicts.lifecycle import lock_for_revision
from memories.models import Memory
from memories.score import score_memory
from owners.changes import Actor, Role, reload_row, update_row
from owners.errors import InvalidRequestError, InvalidStateError
from owners.queue import WEIGH_TASK, enqueue_task
from truths import changes
from truths.changes import Cause, ChangeCause
from truths.models import MAX_TRUTH_LENGTH, Truth, TruthQuerySet


def promote_memory(memory: Memory, by: Actor) -> Truth:
    """Create a truth with `memory` as its evidence, or add it to an active truth with the same text."""
    with lock_for_revision(memory.owner_id):
        reload_row(memory)
        memory = Memory.objects.with_usage_status().get(pk=memory.get_merge_result().pk)
        if memory.status != Memory.Status.ACTIVE:
            raise InvalidStateError(f"The memory is {memory.status}.")
        if memory.backs_truth:
            raise InvalidStateError("The memory backs a truth already.")
        if memory.challenges_truth:
            raise InvalidStateError("The memory is evidence in an open conflict. Decide that under Review.")
        if len(memory.content) > MAX_TRUTH_LENGTH:
            raise InvalidRequestError(
                f"The memory has {len(memory.content):,} characters; the limit is {MAX_TRUTH_LENGTH:,}."
            )
        update_row(memory, verdict="", verdict_reason="")
        enqueue_task(WEIGH_TASK, memory.owner_id)
        if truth := Truth.objects.active().filter(owner=memory.owner_id, digest=memory.digest).first():
            truth.evidence.add(memory)
            return truth
        score = score_memory(memory)
        return changes.create_truth(
            memory.owner_id,
            memory.content,
            ChangeCause(by, [memory]),
            source=Truth.Source.PROMOTED,
            type=memory.type,
            category=memory.category,
            score=score.total,
            score_parts=asdict(score),
        )


def filter_unworded(truths: TruthQuerySet) -> TruthQuerySet:
    """Filter to the pending truths from `promote_memory` that still have their memory's text."""
    return truths.pending().filter(
        edited_at=None,
        revisions__cause=Cause.PROMOTED,
        revisions__role=Role.PERSON,
        revisions__after=F("content"),
        revisions__evidence__content=F("content"),
    )
