"""Applying the comparison of two memories: duplicate, corroboration or supersession."""

from distillation.decision import AGREEING_RELATIONS
from distillation.job import Event, Job
from inference.judge import Comparison, MemoryType, Relation
from memories.changes import supersede_memory
from memories.models import Memory
from owners.changes import update_row


def apply_memory_comparison(job: Job, first: Memory, second: Memory) -> list[Event]:
    earlier, later = sorted((first, second), key=lambda memory: (memory.as_of, memory.pk))
    verdict = job.get_verdict(earlier.claim, later.claim)
    if not verdict.sure or (earlier.restored_at and later.as_of <= earlier.restored_at):
        return []
    if verdict.relation == Relation.CONFIRMS and verdict.same:
        mark_duplicates(earlier, later)
    elif verdict.relation in AGREEING_RELATIONS:
        link_corroboration(earlier, later)
    elif should_supersede(later, earlier, verdict):
        supersede_memory(earlier, later)
        return [Event("memories_superseded", earlier.content, reason=f"Said before “{later.content}”.")]
    return []


def mark_duplicates(earlier: Memory, later: Memory) -> None:
    """Link them for the next distillation to merge, so that an id just returned by a tool stays valid."""
    if earlier.restored_at and later.restored_at:  # the person undid their merge
        return
    if later.same_as_id is None:
        update_row(later, same_as=earlier)
    elif earlier.same_as_id is None and later.same_as_id != earlier.pk:
        update_row(earlier, same_as=later)


def link_corroboration(earlier: Memory, later: Memory) -> None:
    """Make each count as a statement of the other, unless it adds no conversation."""
    for memory, other in ((earlier, later), (later, earlier)):
        adds_conversation = other.statements.exclude(
            conversation__in=memory.statements.values("conversation")
        )
        if not memory.verdict and adds_conversation.exists():
            memory.corroborations.add(other)


def should_supersede(later: Memory, earlier: Memory, verdict: Comparison) -> bool:
    is_change = verdict.relation == Relation.SUPERSEDES or (
        verdict.relation == Relation.CONTRADICTS and earlier.as_of < later.as_of
    )
    is_event = verdict.existing_is_event or earlier.type == MemoryType.EVENT
    return (
        is_change
        and earlier.dated
        and later.dated
        and not (is_event or verdict.partial)
        and not earlier.truths.active().exists()  # evidence is superseded only together with its truth
    )
