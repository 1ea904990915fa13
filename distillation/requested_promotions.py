"""Giving the judge's wording to the truths that the person promoted."""

from collections.abc import Sequence

from django.conf import settings

from conflicts.lifecycle import lock_for_revision
from curation.promotion import filter_unworded
from distillation.job import BATCH_SIZE, Job
from inference.judge import Appraisal, Claim
from memories.indexing import build_index_fields
from memories.text import compute_digest
from owners.changes import Actor, Role, update_row
from truths import changes
from truths.changes import Cause, ChangeCause
from truths.models import Truth


def word_promotions_batch(job: Job) -> bool:
    """Always return False, so that `weigh_batch` runs next and clears the same truths' pending state.

    A truth keeps its text if the judge gives no wording.
    """
    truths = Truth.objects.pending_for(settings.IRIS_JUDGE).filter(job.scope(), owner=job.owner)
    truths = filter_unworded(truths).exclude(pk__in=job.failed_ids).order_by("stated_at", "id")
    if not (batch := job.select_batch(truths[:BATCH_SIZE])):
        return False
    claims = [Claim(truth.content, truth.category) for truth in batch]
    unjudged = [claim for claim in claims if claim not in job.appraisals]
    job.appraisals.update(zip(unjudged, job.call_judge(job.judge.appraise, unjudged, batch), strict=True))
    for truth, claim in zip(batch, claims, strict=True):
        appraisal = job.appraisals[claim]
        if isinstance(appraisal, Appraisal) and appraisal.lasting and appraisal.truth:
            apply_wording(truth, appraisal.truths)
    return False


def apply_wording(truth: Truth, texts: Sequence[str]) -> None:
    """Give `texts[0]` to `truth`, and create a truth with the same evidence for each further text."""
    [fields] = build_index_fields(texts[:1])
    with lock_for_revision(truth.owner_id):
        if not filter_unworded(Truth.objects.filter(pk=truth.pk, content=truth.content)).exists():
            return  # changed while the judge was reading
        others = Truth.objects.active().filter(owner=truth.owner_id).exclude(pk=truth.pk)
        promotion = truth.revisions.filter(cause=Cause.PROMOTED).earliest("created_at")
        evidence = list(promotion.evidence.all())
        for text in texts[1:]:
            if duplicate := others.filter(digest=compute_digest(text)).first():
                duplicate.evidence.add(*evidence)
                continue
            copied_fields = ("source", "type", "category", "score", "score_parts")
            change_cause = ChangeCause(Actor(Role.PERSON, promotion.actor), evidence)
            changes.create_truth(
                truth.owner_id, text, change_cause, **{name: getattr(truth, name) for name in copied_fields}
            )
        truth.refresh_from_db(fields=["pinned"])
        if not (duplicate := others.filter(digest=fields["digest"]).first()):
            update_row(truth, **fields)
            update_row(promotion, after=truth.content)
        elif not truth.pinned:
            changes.merge_duplicate(duplicate, truth, "")
