"""Opening, extending and auto-resolving the conflict for a change that cannot be applied directly."""

from django.conf import settings
from django.db.models import QuerySet

from conflicts.lifecycle import add_conflict_evidence, open_conflict
from conflicts.models import Conflict
from conflicts.resolution import accept_conflict, close_conflict
from distillation.decision import Decision, is_sure_agreement
from distillation.job import Event, Job
from inference.judge import Claim, Comparison, Relation
from memories.models import Memory
from memories.text import normalize_text
from owners.changes import SYSTEM
from truths.changes import ChangeCause
from truths.models import Truth


def apply_conflict(
    job: Job, truth: Truth, verdict: Comparison, change_cause: ChangeCause, decision: Decision
) -> list[Event]:
    """Open a conflict or extend an equivalent one, and auto-resolve it if its strength suffices."""
    reason = get_conflict_reason(truth, verdict, decision)
    if existing := find_open_conflict(job, truth, verdict, change_cause):
        conflict = existing
        add_conflict_evidence(conflict, change_cause, reason)
    else:
        conflict = open_conflict(
            truth, verdict.proposal, change_cause, reason, refines=verdict.relation == Relation.REFINES
        )
    before, proposal = truth.content, conflict.proposed_content
    if decision == Decision.DISPUTE and conflict.strength >= settings.IRIS_AUTO_RESOLVE_STRENGTH:
        accept_conflict(conflict, SYSTEM)
        close_conflict(conflict, Conflict.Status.AUTO_RESOLVED, SYSTEM)
        return [Event("auto_resolved", before, proposal, f"The evidence reached {conflict.strength:.2f}.")]
    return [] if existing else [Event("conflicts_opened", before, proposal, str(reason.label))]


def get_conflict_reason(truth: Truth, verdict: Comparison, decision: Decision) -> Conflict.Reason:
    if decision == Decision.DISPUTE:
        return Conflict.Reason.WEAK
    if truth.protected:
        return Conflict.Reason.PROTECTED
    return Conflict.Reason.UNDATED if verdict.sure else Conflict.Reason.UNSURE


def find_open_conflict(
    job: Job, truth: Truth, verdict: Comparison, change_cause: ChangeCause
) -> Conflict | None:
    conflicts = truth.conflicts.open()
    if change_cause.rival:
        return conflicts.filter(rival=change_cause.rival).first()
    linked = conflicts.filter(evidence__in=change_cause.evidence).first()
    candidates = conflicts.exclude(reason=Conflict.Reason.TOOL)
    return linked or find_equivalent_conflict(job, truth, candidates, change_cause.evidence[0], verdict)


def is_change_rejected(job: Job, truth: Truth, memory: Memory, verdict: Comparison) -> bool:
    """Return whether the person rejected an equivalent change after `memory` was last stated."""
    since = memory.last_asserted_at
    rejected = truth.conflicts.filter(status=Conflict.Status.REJECTED, resolved_at__gt=since)
    return find_equivalent_conflict(job, truth, rejected, memory, verdict) is not None


def find_equivalent_conflict(
    job: Job, truth: Truth, candidates: QuerySet[Conflict], memory: Memory, verdict: Comparison
) -> Conflict | None:
    conflicts = list(candidates.filter(refines=verdict.relation == Relation.REFINES).order_by("-stated_at"))
    for conflict in conflicts:
        if normalize_text(conflict.proposed_content) == normalize_text(verdict.proposal):
            return conflict
    with_proposal = [conflict for conflict in conflicts if conflict.proposed_content and verdict.proposal]
    comparisons = job.get_verdicts(
        (Claim(conflict.proposed_content, truth.category, is_truth=True) for conflict in with_proposal),
        memory.claim,
    )
    for conflict, comparison in zip(with_proposal, comparisons, strict=True):
        if is_sure_agreement(comparison):
            return conflict
    return None
