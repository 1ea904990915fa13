"""Reverting what a statement caused. Deleting, editing, erasing, forgetting and undoing all call this.

Call these functions inside `lock_for_revision`.
"""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from django.db.models import Q
from django.utils import timezone

from conflicts.lifecycle import mark_obsolete, reclassify_applied_conflicts, remove_conflicts
from conflicts.models import Conflict
from curation.derivation import History, Retraction, RetractionKind
from curation.history import purge_history, remove_truth
from curation.wording import (
    apply_substitutions,
    contains_any,
    get_verbatim_wording,
    has_unsupported_terms,
    select_fallback_memory,
)
from memories.changes import restore_superseded_by
from memories.models import Memory
from owners.changes import Actor, Role, update_row
from owners.queue import WEIGH_TASK, enqueue_task
from truths import changes
from truths.changes import Cause, ChangeCause
from truths.models import Revision, Truth


@dataclass
class Reconciliation:
    """Applies one retraction to the truths that depend on it."""

    retraction: Retraction
    timestamp: datetime = field(default_factory=timezone.now)
    retired_truths: list[Truth] = field(default_factory=list)
    changed_truths: dict[uuid.UUID, Truth] = field(default_factory=dict)

    def retract_memories(self, owner_id: uuid.UUID) -> None:
        memory_ids = list(self.retraction.texts)
        conflicts = Conflict.objects.filter(evidence__in=memory_ids)
        if self.retraction.kind == RetractionKind.DELETE:
            mark_obsolete(conflicts)
        else:
            remove_conflicts(conflicts)
        restore_superseded_by(memory_ids)
        linked_ids = {
            pk
            for lookup in ("evidence__in", "revisions__evidence__in", "revisions__displaced__in")
            for pk in Truth.objects.filter(**{lookup: memory_ids}).values_list("pk", flat=True)
        }
        self.reconcile_truths(sorted(linked_ids))
        enqueue_task(WEIGH_TASK, owner_id)

    def retract_truth(self, truth: Truth, since: datetime | None = None) -> None:
        """Revert what the truth's text did to other truths and memories, from `since` or its creation."""
        endings = Revision.objects.in_effect().filter(rival=truth, cause=Cause.ENDED)
        if since:
            endings = endings.filter(created_at__gte=since)
        else:
            for creation in truth.revisions.filter(cause=Cause.CREATED):
                changes.restore_displaced(creation, user_confirmed=False)
                creation.displaced.clear()
        truth_ids = dict(endings.exclude(pk__in=self.retraction.ending_ids).values_list("pk", "truth"))
        self.retraction = replace(self.retraction, ending_ids=self.retraction.ending_ids.union(truth_ids))
        self.reconcile_truths(truth_ids.values())

    def reconcile_truths(self, truth_ids: Iterable[uuid.UUID]) -> None:
        for pk in truth_ids:
            if truth := Truth.objects.filter(pk=pk).first():  # it may have been removed as a duplicate
                self.reconcile_truth(truth)

    def reconcile_truth(self, truth: Truth) -> None:
        """Bring the truth to the newest state that its remaining evidence or its author supports."""
        retraction, history = self.retraction, History.load(truth)
        is_active = truth.status == Truth.Status.ACTIVE
        if retraction.kind == RetractionKind.DELETE and not is_active and not history.ending:
            return  # restoring it must give the text that it had
        length, is_supported = history.derive_length(retraction)
        is_locked = is_active and truth.is_user_confirmed and retraction.by.role != Role.PERSON
        if not is_locked:
            if (
                not is_supported
                and retraction.kind == RetractionKind.EDIT
                and self.apply_memory_edit(history)
            ):
                is_supported = True
            elif not is_supported and not (is_active and self.is_retained(history)):
                self.remove_unsupported(truth)
                return
            else:
                self.revert_revisions(history, length)
                self.align_with_evidence(truth)
        if not is_supported and not truth.edited_at and truth.source == Truth.Source.PROMOTED:
            update_row(truth, edited_at=truth.stated_at)  # it now rests on the pin, and must outlast it
        if retraction.kind == RetractionKind.EDIT and retraction.filter_remaining(truth.evidence.all()):
            # Weighing links the new text again if it agrees.
            truth.evidence.remove(*truth.evidence.filter(pk__in=retraction.texts))
        if retraction.kind != RetractionKind.DELETE and Truth.objects.filter(pk=truth.pk).exists():
            purge_history(truth, retraction)

    def is_retained(self, history: History) -> bool:
        """Whether protection keeps a truth that has no support. It does not when its source is forgotten."""
        is_forgotten = self.retraction.kind == RetractionKind.FORGET and any(
            memory.pk in self.retraction.texts for memory in history.evidence
        )
        return history.truth.protected and not is_forgotten

    def remove_unsupported(self, truth: Truth) -> None:
        """After an edit, the truth is retired until `distillation.rewording` derives its new text."""
        self.retract_truth(truth)
        if self.retraction.is_erasure:
            remove_truth(truth, truth.deleted_at or truth.edited_at)
        elif truth.status == Truth.Status.ACTIVE:
            deleted_at = self.timestamp if self.retraction.kind == RetractionKind.DELETE else None
            change_cause = ChangeCause(self.retraction.by)
            changes.retire_truth(truth, Cause.UNSUPPORTED, change_cause, deleted_at=deleted_at)
            self.retired_truths.append(truth)

    def revert_revisions(self, history: History, length: int) -> None:
        """Revert the text revisions from index `length`, and the ending if they or its cause are gone."""
        truth, retraction, ending = history.truth, self.retraction, history.ending
        revisions = history.text_revisions[length:]
        if ending and (
            revisions
            or ending.pk in retraction.ending_ids
            or retraction.invalidates(list(ending.evidence.all()))
        ):
            revisions.append(ending)
        if not revisions:
            return
        fields = changes.rewind_revisions(truth, revisions, is_reverted=True)
        if revisions[0].cause == Cause.REFINED:
            self.detach_later_evidence(history, revisions[0])
        if ending:
            fields["status"] = Truth.Status.ACTIVE
        reclassify_applied_conflicts(revisions, Conflict.Status.OBSOLETE)
        if retraction.kind == RetractionKind.DELETE or not retraction.texts:
            change_cause = ChangeCause(retraction.by, list(Memory.objects.filter(pk__in=retraction.texts)))
            changes.revise_truth(truth, Cause.REVERTED, change_cause, revisions[0].before, **fields)
        else:  # a revision would keep the retracted wording
            changes.update_truth(truth, revisions[0].before, **fields)
        self.changed_truths[truth.pk] = truth
        self.retract_truth(truth, since=revisions[0].created_at)

    def detach_later_evidence(self, history: History, refinement: Revision) -> None:
        """Weigh again what confirmed the refined text, because it may refine the restored text."""
        truth, causes = history.truth, list(refinement.evidence.all())
        is_later = Q(
            created_at__gt=min((memory.created_at for memory in causes), default=refinement.created_at)
        )
        later = truth.evidence.active().filter(is_later).exclude(revisions__in=truth.revisions.in_effect())
        later_ids = list(later.values_list("pk", flat=True))
        if self.retraction.filter_remaining(truth.evidence.exclude(pk__in=later_ids)):
            truth.evidence.remove(*later)
            Memory.objects.filter(pk__in=later_ids).requeue()
        elif not later_ids:  # the reverted refinements' other memories are its only support
            memories = Memory.objects.filter(revisions__truth=truth, revisions__is_reverted=True)
            refiners = memories.filter(pk__in=[memory.pk for memory in history.evidence])
            truth.evidence.add(*self.retraction.filter_remaining(refiners))

    def apply_memory_edit(self, history: History) -> bool:
        """Repeat the memory's edit in the truth's text. False if that needs a judge."""
        truth = history.truth
        for memory in truth.evidence.filter(pk__in=self.retraction.texts):
            content = apply_substitutions(truth.content, self.retraction.texts[memory.pk], memory.content)
            if content and truth.status == Truth.Status.ACTIVE:
                self.correct_text(truth, content, memory)
                return True
        return False

    def correct_text(self, truth: Truth, content: str, source: Memory) -> None:
        changes.revise_truth(truth, Cause.CORRECTED, ChangeCause(self.retraction.by, [source]), content)
        Memory.objects.filter(pk=source.pk).requeue()
        self.changed_truths[truth.pk] = truth

    def align_with_evidence(self, truth: Truth) -> None:
        """Remove from a derived truth the date and the details that only the retracted memories gave."""
        retraction, history = self.retraction, History.load(truth)
        evidence = retraction.filter_remaining(history.evidence)
        current = history.text_revisions[history.find_base_index(len(history.text_revisions)) :]
        if not evidence or any(history.is_independent(revision, retraction) for revision in current):
            return
        if dates := [memory.as_of for memory in evidence if memory.dated]:
            update_row(truth, stated_at=min(truth.stated_at, max(dates)))
        # A memory that refined the truth, or came with a duplicate, may support only a part of its text.
        partial = Memory.objects.filter(
            Q(revisions__truth=truth, revisions__cause=Cause.REFINED)
            | Q(truths__revisions__rival=truth, truths__revisions__cause=Cause.DUPLICATE)
        )
        is_confirmed = bool({memory.pk for memory in evidence} - set(partial.values_list("pk", flat=True)))
        texts = list(retraction.texts.values())
        is_quoted = retraction.is_erasure and contains_any(truth.content, texts)
        if not is_quoted and not has_unsupported_terms(
            truth.content, texts, evidence, names_only=is_confirmed
        ):
            return
        if retraction.kind == RetractionKind.EDIT and self.apply_memory_edit(history):
            return
        source = select_fallback_memory(truth.content, evidence)
        if truth.status == Truth.Status.ACTIVE:
            self.correct_text(truth, get_verbatim_wording(source), source)
        elif retraction.is_erasure:
            remove_truth(truth, truth.deleted_at or truth.edited_at)


def revert_truth_effects(truth: Truth, by: Actor) -> list[Truth]:
    """Call it when `truth` is removed. Its effects stay while a memory still states it."""
    reconciliation = Reconciliation(Retraction(RetractionKind.DELETE, by))
    if not truth.evidence.active().exists():
        reconciliation.retract_truth(truth)
    return list(reconciliation.changed_truths.values())
