"""Applying the comparison of a memory with a truth."""

from dataclasses import replace

from django.conf import settings

from conflicts.lifecycle import close_outdated_conflicts
from conflicts.rejection import is_evidence_rejected, reject_evidence
from distillation.decision import (
    AGREEING_RELATIONS,
    CONFLICTING_RELATIONS,
    Decision,
    Order,
    decide,
    get_order,
)
from distillation.job import Event, Job
from distillation.outcomes.conflicts import apply_conflict, is_change_rejected
from inference.judge import Comparison, Relation
from memories.changes import supersede_memory
from memories.models import Memory
from memories.text import normalize_text
from truths import changes
from truths.changes import Cause, ChangeCause
from truths.models import Truth, TruthAccess

MODIFYING_DECISIONS = (Decision.REFINE, Decision.REPLACE, Decision.DISPUTE, Decision.REVIEW)


def apply_truth_comparison(job: Job, truth: Truth, memory: Memory, verdict: Comparison) -> list[Event]:
    """Apply the decision table, after accounting for the person's earlier rejections and edits."""
    if verdict.relation in CONFLICTING_RELATIONS and any(
        is_supporting_evidence(job, memory, other) for other in truth.kept_with.active()
    ):
        return []
    if verdict.proposal and normalize_text(verdict.proposal) == normalize_text(truth.content):
        verdict = replace(verdict, relation=Relation.CONFIRMS)
    last_supported_at = truth.get_last_supported_at()
    order = get_order(memory.as_of, memory.dated, last_supported_at, truth.stated_at)
    if truth.evidence.filter(pk=memory.pk).exists():
        is_edited = order != Order.EARLIER and (memory.edited_at or truth.created_at) > truth.created_at
        if verdict.relation == Relation.UNRELATED:
            if is_edited and (truth.protected or truth.evidence.active().count() > 1):
                truth.evidence.remove(memory)
            return []
        if verdict.relation in CONFLICTING_RELATIONS:
            verdict = detach_evidence(truth, memory, verdict, order)
        elif not is_edited or truth.revisions.filter(evidence=memory, created_at__gt=memory.as_of).exists():
            verdict = replace(verdict, relation=Relation.CONFIRMS)  # its detail was already applied
    elif is_evidence_rejected(truth, memory):
        return []

    refinable = verdict.relation == Relation.REFINES and can_refine(truth, memory)
    if refinable and order == Order.EARLIER and is_outdated_by_evidence(job, truth, memory):
        return []
    decision = decide(
        verdict.relation, sure=verdict.sure, protected=truth.protected, order=order, refinable=refinable
    )
    if decision in MODIFYING_DECISIONS and is_change_rejected(job, truth, memory, verdict):
        reason = "The person has rejected this change."
        return [
            Event("memories_superseded", rejected.content, reason=reason)
            for rejected in reject_evidence(truth, [memory])
        ]
    if (
        decision == Decision.OUTDATED
        and last_supported_at
        and memory.restored_at
        and last_supported_at <= memory.restored_at
    ):
        return []  # the person restored it after the truth was last supported
    return apply_decision(job, truth, memory, verdict, decision)


def apply_decision(
    job: Job, truth: Truth, memory: Memory, verdict: Comparison, decision: Decision
) -> list[Event]:
    before, change_cause = truth.content, ChangeCause(evidence=[memory], explanation=verdict.explanation)
    match decision:
        case Decision.ADD_EVIDENCE:
            return add_evidence(truth, memory)
        case Decision.REFINE:
            changes.refine_truth(truth, verdict.proposal, change_cause)
            return [Event("refined", before, truth.content, describe_statement(memory))]
        case Decision.REPLACE:
            changes.replace_truth(truth, verdict.proposal, change_cause)
            return [Event("superseded", before, verdict.proposal, describe_statement(memory))]
        # Evidence of another active truth is superseded only when that truth is.
        case Decision.OUTDATED if not memory.truths.active().exists():
            supersede_outdated(truth, memory)
            return [Event("memories_superseded", memory.content, reason=f"Said before “{truth.content}”.")]
        case Decision.DISPUTE | Decision.REVIEW:
            return apply_conflict(job, truth, verdict, change_cause, decision)
    return []


def supersede_outdated(truth: Truth, memory: Memory) -> None:
    """Record the newest evidence or the truth's creation as the cause, whose removal restores `memory`."""
    cause = truth.evidence.active().defer_embedding().order_by("stated_at").last()
    supersede_memory(memory, cause)
    if cause is None and (creation := truth.revisions.filter(cause=Cause.CREATED).first()):
        creation.displaced.add(memory)


def can_refine(truth: Truth, memory: Memory) -> bool:
    """False at the generation limit, or if a change came after `memory`.

    After moves from Austin to Ohio to Texas, the Austin memory must not refine "Lives in Texas".
    """
    intervening = Memory.objects.filter(
        displacements__truth=truth,
        displacements__undone_at=None,
        deleted_at=None,
        dated=True,
        stated_at__gt=memory.as_of,
    )
    return truth.generation < settings.IRIS_MAX_GENERATION and not intervening.exists()


def is_outdated_by_evidence(job: Job, truth: Truth, memory: Memory) -> bool:
    """An earlier "My son is 11" must not refine "Has a son" if its newest evidence is "My son is 13"."""
    newest = truth.evidence.active().defer_embedding().order_by("stated_at").last()
    if newest is None or newest.as_of <= memory.as_of:
        return False
    return job.get_verdict(memory.claim, newest.claim).relation in CONFLICTING_RELATIONS


def describe_statement(memory: Memory) -> str:
    return f"Said on {memory.as_of.date()}: “{memory.content}”"


def is_supporting_evidence(job: Job, memory: Memory, truth: Truth) -> bool:
    linked = truth.evidence.filter(pk=memory.pk).exists()
    return linked or job.get_verdict(truth.claim, memory.claim).relation in AGREEING_RELATIONS


def add_evidence(truth: Truth, memory: Memory) -> list[Event]:
    is_linked = truth.evidence.filter(pk=memory.pk).exists()
    truth.evidence.add(memory)
    if memory.dated:
        close_outdated_conflicts(truth, memory.as_of)
    restatements = memory.statements.filter(stated_at__gt=truth.stated_at) if memory.dated else []
    TruthAccess.objects.bulk_create(
        [
            TruthAccess(truth=truth, conversation=statement.conversation, accessed_at=statement.stated_at)
            for statement in restatements
        ],
        ignore_conflicts=True,
    )
    return [] if is_linked else [Event("confirmed", truth.content, reason=describe_statement(memory))]


def detach_evidence(truth: Truth, memory: Memory, verdict: Comparison, order: Order) -> Comparison:
    """Unlink `memory`, which contradicts its truth because one was edited. The edit takes precedence."""
    truth.evidence.remove(memory)
    if order == Order.EARLIER:
        if edit := truth.revisions.filter(cause=Cause.EDITED, undone_at=None).last():
            edit.displaced.add(memory)  # undoing the edit restores it
        return replace(verdict, sure=True)
    return verdict if truth.evidence.active().exists() else replace(verdict, relation=Relation.SUPERSEDES)
