"""Removing retracted wordings from a truth's history, and removing whole truths."""

import uuid
from datetime import datetime
from itertools import pairwise

from django.db.models import Q

from conflicts.lifecycle import remove_conflicts
from conflicts.models import Conflict
from curation.derivation import History, Retraction, RetractionKind
from curation.wording import contains_any, get_verbatim_wording, select_fallback_memory
from memories.models import Memory, Snapshot
from memories.text import normalize_text
from owners.changes import Role, record_tombstones, update_row
from truths.models import Revision, Truth

Cause = Revision.Cause
PREVIOUS_STATE_FIELDS = ("before", "generation_before", "stated_at_before", "dated_before")


def purge_history(truth: Truth, retraction: Retraction) -> None:
    """Delete the revisions whose wording came from the retracted memories alone. The current text stays."""
    history = History.load(truth)
    revisions = list(truth.revisions.prefetch_related("evidence"))
    sources = find_sources(history, revisions)
    purged = find_purged_revisions(history, revisions, sources, retraction)
    retained = [revision for revision in revisions if revision.changes_claim and revision not in purged]
    retained_texts = {"", truth.content, *(revision.after for revision in retained)}
    replacements: dict[str, str] = {}
    for revision in purged:
        if revision.after not in retained_texts:
            replacements[revision.after] = replacements.get(revision.before, revision.before)
    for revision in retained:
        remaining = [memory for memory in sources[revision.pk] if memory.pk not in retraction.texts]
        relink_evidence(revision, remaining, retraction)
        is_quoted = retraction.is_erasure and contains_any(revision.after, retraction.texts.values())
        if (
            is_quoted
            and remaining
            and revision.after != truth.content
            and not history.get_author_role(revision)
        ):
            replacements[revision.after] = get_verbatim_wording(
                select_fallback_memory(revision.after, remaining)
            )
    delete_revisions(history, purged)
    replace_wordings(truth, replacements)


def find_sources(history: History, revisions: list[Revision]) -> dict[uuid.UUID, list[Memory]]:
    """Return, by revision id, the memories that caused or confirmed its text."""
    sources = {revision.pk: list(revision.evidence.all()) for revision in revisions}
    confirmations = history.evidence
    corrections: list[Memory] = []
    for revision in reversed(history.text_revisions):
        causes = sources[revision.pk]
        if revision.cause != Cause.REFINED:
            sources[revision.pk] = [*causes, *confirmations]
        sources[revision.pk] = sources[revision.pk] or corrections
        if revision.cause == Cause.CORRECTED:
            confirmations, corrections = [], causes or corrections
        elif revision.cause in (Cause.REPLACED, Cause.EDITED):
            confirmations, corrections = list(revision.displaced.all()), []
    return sources


def find_purged_revisions(
    history: History,
    revisions: list[Revision],
    sources: dict[uuid.UUID, list[Memory]],
    retraction: Retraction,
) -> list[Revision]:
    """An edit purges only revisions that are no longer in effect."""
    is_edit = retraction.kind == RetractionKind.EDIT
    exempt = [history.ending, *(history.text_revisions if is_edit else history.text_revisions[-1:])]
    purged: list[Revision] = []
    for revision in revisions:
        if revision in exempt or not (revision.changes_claim or revision.cause == Cause.REVERTED):
            continue
        memories = sources[revision.pk]
        is_retracted = bool(memories) and all(memory.pk in retraction.texts for memory in memories)
        extends_purged = revision.cause == Cause.REFINED and any(
            earlier.changes_claim and earlier.after == revision.before for earlier in purged
        )
        is_authored = revision.cause != Cause.REVERTED and history.is_independent(revision, retraction)
        is_forgotten = revision.is_reverted and revision.role == Role.ASSISTANT
        if is_forgotten or ((is_retracted or extends_purged) and not is_authored):
            purged.append(revision)
    return purged


def relink_evidence(revision: Revision, remaining: list[Memory], retraction: Retraction) -> None:
    """Unlink the retracted memories. A revision left with no evidence gets the `remaining` sources."""
    causes = list(revision.evidence.all())
    retracted = [memory for memory in causes if memory.pk in retraction.texts]
    is_new_correction = revision.cause == Cause.CORRECTED and any(
        memory.edited_at and memory.edited_at <= revision.created_at for memory in retracted
    )
    if not retracted or (is_new_correction and retraction.kind == RetractionKind.EDIT):
        return
    update_row(revision, explanation="")
    revision.evidence.remove(*retracted)
    if len(retracted) == len(causes):
        revision.evidence.add(*remaining)


def delete_revisions(history: History, purged: list[Revision]) -> None:
    """The successor of a purged revision takes over its previous state and its displaced memories."""
    chain = [*history.text_revisions, *filter(None, [history.ending])]
    for revision, successor in pairwise(chain):
        if revision in purged:
            previous_state = {name: getattr(revision, name) for name in PREVIOUS_STATE_FIELDS}
            update_row(successor, **previous_state, explanation="")
            successor.displaced.add(*Memory.objects.filter(displacements=revision))
    Revision.objects.filter(pk__in=[revision.pk for revision in purged]).delete()


def replace_wordings(truth: Truth, replacements: dict[str, str]) -> None:
    """Apply `replacements` to the truth's revisions, and delete the conflicts that quote a replaced text."""
    if not replacements:
        return
    quotes_text = Q(existing_content__in=replacements) | Q(proposed_content__in=replacements)
    remove_conflicts(Conflict.objects.filter(Q(truth=truth) | Q(rival=truth), quotes_text))
    Revision.objects.filter(rival=truth).update(explanation="")
    for revision in truth.revisions.filter(Q(before__in=replacements) | Q(after__in=replacements)):
        before, after = (replacements.get(text, text) for text in (revision.before, revision.after))
        if before == after and not revision.changes_claim:
            revision.delete()
        else:
            update_row(revision, before=before, after=after, explanation="")


def remove_truth(truth: Truth, tombstone_time: datetime | None) -> None:
    """Delete the truth. Nothing stated before `tombstone_time` is promoted to one of its texts again."""
    texts = {
        truth.content,
        *(text for pair in truth.revisions.values_list("before", "after") for text in pair),
    }
    texts.discard("")
    if tombstone_time:
        earlier_evidence = truth.evidence.filter(stated_at__lte=tombstone_time)
        earlier_evidence.update(verdict=Memory.Verdict.DISMISSED, verdict_reason="")
        fingerprints = {truth.owner.compute_fingerprint("truth", normalize_text(text)) for text in texts}
        record_tombstones(truth.owner, dict.fromkeys(fingerprints, tombstone_time))
    mentions = (
        Q(truth=truth) | Q(rival=truth) | Q(proposed_content__in=texts, status=Conflict.Status.KEPT_BOTH)
    )
    remove_conflicts(Conflict.objects.filter(mentions, owner=truth.owner))
    rival_revisions = Revision.objects.filter(rival=truth)
    rival_revisions.update(explanation="")
    duplicate_ids = rival_revisions.filter(cause=Cause.DUPLICATE, undone_at=None).values("truth")
    duplicates = list(Truth.objects.filter(pk__in=duplicate_ids, status=Truth.Status.RETIRED))
    Truth.objects.filter(pk=truth.pk).delete()
    Snapshot.objects.filter(owner=truth.owner).delete()
    for duplicate in duplicates:
        remove_truth(duplicate, tombstone_time)
