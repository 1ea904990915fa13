"""Applying the comparison of two truths. The newer one is treated as evidence against the older."""

from dataclasses import replace

from django.conf import settings

from conflicts.rejection import has_rejected_evidence
from distillation.decision import AGREEING_RELATIONS, Decision, decide, get_order
from distillation.job import Event, Job
from distillation.outcomes.conflicts import apply_conflict
from inference.judge import Comparison, Relation
from truths import changes
from truths.changes import ChangeCause
from truths.models import Truth


def apply_truth_pair_comparison(job: Job, first: Truth, second: Truth) -> list[Event]:
    if first.kept_with.filter(pk=second.pk).exists():
        return []
    older, newer = sorted(
        (first, second), key=lambda truth: (truth.get_last_supported_at() or truth.stated_at, truth.pk)
    )
    verdict = job.get_verdict(older.claim, newer.claim)
    if verdict.relation == Relation.UNRELATED or (not verdict.same and has_rejected_evidence(newer, older)):
        return []
    if verdict.relation in AGREEING_RELATIONS:
        return resolve_duplicate(job, older, newer, verdict) if verdict.sure else []
    if older.challenges.open().filter(truth=newer).exists():
        return []

    last_supported_at = newer.get_last_supported_at()
    order = get_order(
        last_supported_at or newer.stated_at,
        last_supported_at is not None,
        older.get_last_supported_at(),
        older.stated_at,
    )
    sure = verdict.sure and not verdict.partial  # retiring the older would lose the part that still holds
    sure = sure and not has_rejected_evidence(older, newer)  # undoing one truth does not reject the other
    decision = decide(verdict.relation, sure=sure, protected=older.protected, order=order, refinable=False)
    change_cause = ChangeCause(rival=newer, explanation=verdict.explanation)
    if decision == Decision.REPLACE:
        changes.replace_truth(older, "", change_cause)
        return [Event("superseded", older.content, newer.content, "A newer truth took its place.")]
    if decision in (Decision.DISPUTE, Decision.REVIEW):
        return apply_conflict(
            job, older, replace(verdict, sure=sure, proposal=newer.content), change_cause, decision
        )
    return []


def resolve_duplicate(job: Job, older: Truth, newer: Truth, verdict: Comparison) -> list[Event]:
    """Retire an unprotected truth if the other one entails it."""
    if older.protected and newer.protected:
        return []
    if verdict.relation == Relation.REFINES and not older.protected and not newer.protected:
        if older.generation >= settings.IRIS_MAX_GENERATION:
            return []
        before = older.content
        change_cause = ChangeCause(
            evidence=list(newer.evidence.active()), rival=newer, explanation=verdict.explanation
        )
        changes.refine_truth(older, verdict.proposal, change_cause)
        changes.merge_duplicate(older, newer, verdict.explanation)
        return [Event("refined", before, older.content, f"The truth “{newer.content}” added detail.")]

    if verdict.same:
        survivor, duplicate = (newer, older) if newer.protected else (older, newer)
    else:
        reverse = job.get_verdict(newer.claim, older.claim)
        if not reverse.sure or {verdict.relation, reverse.relation} != set(AGREEING_RELATIONS):
            return []
        survivor, duplicate = (older, newer) if verdict.relation == Relation.CONFIRMS else (newer, older)
    if duplicate.protected:
        return []
    changes.merge_duplicate(survivor, duplicate, verdict.explanation)
    return [Event("duplicates", duplicate.content, survivor.content, "Another truth says all of it.")]
