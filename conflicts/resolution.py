"""Resolving a conflict: accept, reject, merge or keep both."""

from dataclasses import replace
from enum import StrEnum

from django.utils import timezone

from conflicts.lifecycle import lock_for_revision
from conflicts.models import Conflict
from conflicts.rejection import reject_evidence
from memories.text import clean_content, normalize_text
from owners.changes import Actor, reload_row, update_row
from owners.errors import InvalidRequestError, InvalidStateError
from owners.queue import WEIGH_TASK, enqueue_task
from truths import changes
from truths.changes import Cause, ChangeCause
from truths.models import MAX_TRUTH_LENGTH, Truth


class Action(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    MERGE = "merge"
    KEEP_BOTH = "keep_both"


STATUS_BY_ACTION = {
    Action.ACCEPT: Conflict.Status.ACCEPTED,
    Action.REJECT: Conflict.Status.REJECTED,
    Action.MERGE: Conflict.Status.MERGED,
    Action.KEEP_BOTH: Conflict.Status.KEPT_BOTH,
}


def apply_resolution(conflict: Conflict, action: Action, by: Actor, content: str | None = None) -> Conflict:
    """The person's decision. `content` is the proposal as edited, for a merge or to keep both."""
    if action == Action.MERGE and not content:
        raise InvalidRequestError("A merge needs content: the text that the truth should have.")
    if content and action in (Action.ACCEPT, Action.REJECT):
        raise InvalidRequestError(f"The action {action} takes no `content`. To supply a text, use merge.")
    content = clean_content(content, MAX_TRUTH_LENGTH) if content else ""
    with lock_for_revision(conflict.owner_id):
        reload_row(conflict)
        if conflict.status != Conflict.Status.OPEN:
            raise InvalidStateError(f"This conflict is no longer open: {describe_closed_status(conflict)}.")
        if action == Action.ACCEPT:
            accept_conflict(conflict, by)
        elif action == Action.REJECT:
            reject_conflict(conflict, by)
        elif action == Action.MERGE:
            merge_conflict(conflict, by, content)
        else:
            keep_both(conflict, by, content or conflict.proposed_content)
        close_conflict(conflict, STATUS_BY_ACTION[action], by)
        enqueue_task(WEIGH_TASK, conflict.owner_id)
    return conflict


def describe_closed_status(conflict: Conflict) -> str:
    if conflict.status == Conflict.Status.OBSOLETE:
        return "it is obsolete, because the truth or the evidence has changed"
    return f"its status is already {conflict.status}"


def close_conflict(conflict: Conflict, status: Conflict.Status, by: Actor) -> None:
    update_row(conflict, status=status, resolved_at=timezone.now(), resolved_by=by.name or by.role)


def build_change_cause(conflict: Conflict, by: Actor) -> ChangeCause:
    return ChangeCause(by, list(conflict.evidence.active()), conflict.rival, conflict.explanation)


def accept_conflict(conflict: Conflict, by: Actor) -> None:
    truth, rival, content = conflict.truth, conflict.rival, conflict.proposed_content
    change_cause = build_change_cause(conflict, by)
    if rival and truth.protected:  # it takes the rival's text, so that its pin and protection last
        evidence = list(rival.evidence.active()) if rival.source == Truth.Source.PROMOTED else []
        changes.replace_truth(truth, content, replace(change_cause, evidence=evidence))
        changes.merge_duplicate(truth, rival, conflict.explanation)
    elif rival:
        changes.replace_truth(truth, "", change_cause)
    elif conflict.reason == Conflict.Reason.TOOL and not content:
        changes.dismiss_truth(truth, Cause.DELETED, by, deleted_at=timezone.now())
    elif conflict.reason == Conflict.Reason.TOOL:  # weighing finds the evidence that the edit contradicts
        changes.revise_truth(truth, Cause.EDITED, change_cause, content, **change_cause.get_date_fields())
    elif conflict.refines:
        changes.refine_truth(truth, content, change_cause)
    else:
        changes.replace_truth(truth, content, change_cause)


def reject_conflict(conflict: Conflict, by: Actor) -> None:
    evidence = list(conflict.evidence.defer_embedding())
    if rival := conflict.rival:
        changes.dismiss_truth(rival, Cause.ENDED, by, edited_at=timezone.now())
        evidence += rival.evidence.defer_embedding()
    reject_evidence(conflict.truth, evidence)


def merge_conflict(conflict: Conflict, by: Actor, content: str) -> None:
    """Apply `content` as the person's edit. Weighing supersedes only the evidence that it contradicts."""
    truth, change_cause = conflict.truth, build_change_cause(conflict, by)
    fields = {"edited_at": timezone.now(), **change_cause.get_date_fields()}
    if conflict.reason != Conflict.Reason.TOOL:
        fields["generation"] = changes.get_next_generation(truth) if conflict.refines else 0
    revision = changes.revise_truth(truth, Cause.EDITED, change_cause, content, **fields)
    is_proposal = normalize_text(content) == normalize_text(conflict.proposed_content)
    if is_proposal and not conflict.refines and conflict.reason != Conflict.Reason.TOOL:
        changes.displace_evidence(truth, revision)  # the judge has compared these texts already
    truth.evidence.add(*change_cause.evidence)
    if conflict.rival:
        changes.merge_duplicate(truth, conflict.rival, conflict.explanation)


def keep_both(conflict: Conflict, by: Actor, content: str) -> None:
    if not content:
        raise InvalidRequestError(
            "The proposal is to retire the truth, so there is nothing to keep beside it."
        )
    truth, other = conflict.truth, conflict.rival
    if other is None:
        change_cause = build_change_cause(conflict, by)
        other = changes.create_truth(
            truth.owner_id, content, change_cause, type=truth.type, category=truth.category
        )
        if content != conflict.proposed_content:  # a revision with no evidence is the person's own text
            other.revisions.get().evidence.clear()
    elif content != other.content:
        changes.revise_truth(other, Cause.EDITED, ChangeCause(by), content)
    truth.kept_with.add(other)
    for row in (truth, other):
        update_row(row, edited_at=timezone.now())
