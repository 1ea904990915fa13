"""Undoing a change permanently: no later run repeats it."""

from django.utils import timezone

from conflicts.lifecycle import lock_for_revision, reclassify_applied_conflicts, reopen_conflicts
from conflicts.models import Conflict
from conflicts.rejection import reject_evidence
from curation.deletion import activate_truth, reactivate_truth, retire_memories
from curation.reconciliation import revert_truth_effects
from curation.truths import require_unique_text
from memories.changes import reactivate_memory
from memories.merges import unmerge_memory
from memories.models import Change, Memory
from owners.changes import Actor, reload_row
from owners.errors import InvalidStateError
from truths import changes
from truths.changes import Cause, ChangeCause
from truths.models import Revision, Truth


def undo_revision(revision: Revision, by: Actor) -> Truth:
    """Return the truth to its state before `revision`. Later revisions are undone too."""
    with lock_for_revision(revision.owner_id):
        reload_row(revision)
        truth = revision.truth
        if not revision.undoable:
            raise InvalidStateError(
                "This change has been undone already, or there is no earlier text to go back to."
            )
        if revision.cause == Cause.RESTORED:
            undo_restoration(revision, by)
        elif not revision.before:
            undo_creation(revision, by)
        elif merge := find_merge_revision(revision):
            undo_text_changes(merge, by, restore_rival=True)
            reload_row(truth)
        else:
            if revision.cause == Cause.DUPLICATE:
                require_unique_text(truth, revision.before)
            undo_text_changes(revision, by, restore_rival=revision.cause != Cause.REPLACED)
    return truth


def get_revisions_to_undo(revision: Revision) -> list[Revision]:
    """Return `revision` and the later revisions in effect, or an empty list if it has been undone."""
    history = list(revision.truth.revisions.in_effect())
    return history[history.index(revision) :] if revision in history else []


def find_merge_revision(revision: Revision) -> Revision | None:
    """For the revision that retired one truth of a merge, return the other's, if that is still its last."""
    if revision.cause != Cause.DUPLICATE or not revision.rival:
        return None
    last = revision.rival.revisions.in_effect().last()
    return last if last and last.changes_claim and last.rival_id == revision.truth_id else None


def undo_creation(revision: Revision, by: Actor) -> None:
    truth, now = revision.truth, timezone.now()
    truth.revisions.in_effect().update(undone_at=now)
    if truth.status == Truth.Status.ACTIVE:
        changes.dismiss_truth(truth, Cause.UNDONE, by, edited_at=now)
        revert_truth_effects(truth, by)


def undo_restoration(revision: Revision, by: Actor) -> None:
    """Retire the truth again. If it had been deleted, delete it and the memories restored with it."""
    truth, now = revision.truth, timezone.now()
    fields = reject_revisions(get_revisions_to_undo(revision), truth, by)
    previous = truth.revisions.in_effect().last()
    was_deleted = previous and previous.cause in (Cause.DELETED, Cause.UNSUPPORTED)
    deleted_at = now if was_deleted else None
    changes.dismiss_truth(truth, Cause.UNDONE, by, content=revision.after, deleted_at=deleted_at, **fields)
    retire_memories(list(revision.evidence.active()), by, now)
    revert_truth_effects(truth, by)


def undo_text_changes(revision: Revision, by: Actor, *, restore_rival: bool) -> None:
    """`restore_rival` also reactivates a truth that `revision` merged into this one."""
    truth, revisions = revision.truth, get_revisions_to_undo(revision)
    rival = revision.rival if restore_rival and restore_merged_rival(revision, by) else None
    fields = reject_revisions(revisions, truth, by)
    if rival:
        truth.evidence.remove(*rival.evidence.all())
        conflicts = truth.conflicts.filter(rival=rival, resolved_at__gte=revision.created_at)
        if reopen_conflicts(conflicts):  # the undo is no statement, so the rival stays the newer truth
            fields["edited_at"] = fields["stated_at"]
            truth.kept_with.remove(rival)
    reactivate_truth(truth, Cause.UNDONE, by, revision.before, **fields)


def restore_merged_rival(revision: Revision, by: Actor) -> bool:
    """False if `revision` merged no rival, or if that truth has changed since."""
    rival = revision.rival
    retirement = rival.revisions.in_effect().last() if rival and revision.changes_claim else None
    if (
        not rival
        or not retirement
        or (retirement.cause, retirement.rival_id) != (Cause.DUPLICATE, revision.truth_id)
    ):
        return False
    changes.rewind_revisions(rival, [retirement], is_reverted=False)
    activate_truth(rival, Cause.UNDONE, ChangeCause(by))
    return True


def reject_revisions(revisions: list[Revision], truth: Truth, by: Actor) -> dict[str, object]:
    """Rewind `revisions` and overrule their causes. Return the truth's field values from before them."""
    fields = changes.rewind_revisions(truth, revisions, is_reverted=False)
    reclassify_applied_conflicts(revisions, Conflict.Status.REJECTED, by)
    for revision in reversed(revisions):
        if revision.changes_claim:
            reject_evidence(truth, revision.evidence.all())
        if rival := revision.rival:
            if revision.cause != Cause.ENDED:
                truth.kept_with.add(rival)
            elif rival.status == Truth.Status.ACTIVE:
                changes.dismiss_truth(rival, Cause.ENDED, by, edited_at=timezone.now())
    return fields


def undo_last_revision(truth: Truth, by: Actor) -> Truth:
    with lock_for_revision(truth.owner_id):
        reload_row(truth)
        revision = truth.revisions.in_effect().exclude(cause=Cause.CONFIRMED).last()
        if revision is None:
            raise InvalidStateError("This truth has no change to undo.")
        return undo_revision(revision, by)


def undo_change(change: Change) -> list[Memory]:
    """Restore a superseded memory, or the inputs of a merge."""
    with lock_for_revision(change.owner_id):
        reload_row(change)
        if change.kind == Change.Kind.MERGED:
            return unmerge_memory(change.memory, permanent=True)
        if change.undone_at or change.memory.status != Memory.Status.SUPERSEDED:
            raise InvalidStateError("This memory is no longer superseded.")
        return [reactivate_memory(change.memory)]
