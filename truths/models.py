from datetime import datetime, timedelta
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import Exists, Max, OuterRef, Q
from django.db.models.functions import Coalesce, Greatest
from django.utils import timezone

from memories.base_models import AccessModel, StatedModel, StatedQuerySet
from memories.models import Memory
from owners.changes import Role
from owners.models import Owner, new_id

MAX_TRUTH_LENGTH = 2_000


class TruthQuerySet(StatedQuerySet["Truth"]):
    def build_category_set_filter(self) -> Q:
        evidence = Memory.objects.filter(
            truths=OuterRef("pk"), is_category_set=True, category=OuterRef("category")
        )
        return super().build_category_set_filter() | Q(Exists(evidence))

    def with_usage_status(self) -> Self:
        unused_since = timezone.now() - timedelta(days=settings.IRIS_STALE_DAYS)
        return (
            self.with_access_stats()
            .alias(last_used=Coalesce("last_accessed_at", "created_at"))
            .annotate(
                stale=Q(last_used__lt=unused_since),
                disputed=Exists(Truth.objects.filter(pk=OuterRef("pk"), conflicts__status="open")),
            )
        )


class Truth(StatedModel):
    class Status(models.TextChoices):
        ACTIVE = "active"
        RETIRED = "retired"

    class Source(models.TextChoices):
        PROMOTED = "promoted", "Distilled"
        USER_CREATED = "user_created", "Added by a person"
        AGENT = "agent", "Added by an assistant"

    status = models.CharField(max_length=20, choices=Status, default=Status.ACTIVE)
    source = models.CharField(max_length=20, choices=Source, default=Source.USER_CREATED)
    pinned = models.BooleanField(default=False)
    # Its score at promotion, and the fields of that memories.score.Score.
    score = models.PositiveSmallIntegerField(null=True, blank=True)
    score_parts = models.JSONField(default=dict, blank=True)
    # The evidence for the current text. That for an earlier text is in `Revision.displaced`.
    evidence = models.ManyToManyField(Memory, blank=True, related_name="truths")
    # Truths that the person marked as compatible with it.
    kept_with = models.ManyToManyField("self", blank=True)

    objects = TruthQuerySet.as_manager()

    # From TruthQuerySet.with_usage_status.
    stale: bool
    disputed: bool

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(deleted_at=None) | Q(status="retired"), name="truth_deleted_is_retired"
            )
        ]
        indexes = [
            models.Index(fields=["owner"], condition=Q(pending__gt=0), name="truth_pending"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="truth_due"),
            models.Index(fields=["deleted_at"], condition=Q(deleted_at__isnull=False), name="truth_deleted"),
        ]

    @property
    def is_user_confirmed(self) -> bool:
        """Whether a tool's change to it needs the person's review."""
        return self.pinned or self.source == self.Source.USER_CREATED or self.edited_at is not None

    @property
    def protected(self) -> bool:
        """Whether distillation must leave it unchanged."""
        return self.is_user_confirmed or self.source == self.Source.AGENT

    def get_last_supported_at(self) -> datetime | None:
        """Return the latest date of the truth or its evidence, or None if neither is dated."""
        evidence = self.evidence.filter(dated=True, deleted_at=None)
        evidence_date = evidence.aggregate(last=Max(Greatest("stated_at", "edited_at")))["last"]
        truth_date = self.as_of if self.dated or self.edited_at else None
        return max(filter(None, (evidence_date, truth_date)), default=None)


class TruthAccess(AccessModel):
    truth = models.ForeignKey(Truth, models.CASCADE, related_name="accesses", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["truth", "conversation"], name="truth_access_once")]

    def __str__(self) -> str:
        return f"Access {self.pk}"


class RevisionQuerySet(models.QuerySet["Revision"]):
    def in_effect(self) -> Self:
        """Exclude undone revisions, and those that only record an undo or a revert."""
        return self.filter(undone_at=None).exclude(cause__in=(Revision.Cause.UNDONE, Revision.Cause.REVERTED))


class Revision(models.Model):
    class Cause(models.TextChoices):
        CREATED = "created"
        PROMOTED = "promoted"
        REFINED = "refined"
        REPLACED = "replaced"
        ENDED = "ended"  # no longer true, with nothing in its place or another truth in its place
        DUPLICATE = "duplicate"
        UNSUPPORTED = "unsupported"  # its only evidence was deleted or rewritten
        EDITED = "edited"
        CONFIRMED = "confirmed"  # a person or an assistant stored the same text again
        CORRECTED = "corrected"  # reworded because its evidence was edited or partly removed
        DELETED = "deleted"
        RESTORED = "restored"
        UNDONE = "undone"
        REVERTED = "reverted"  # returned to an earlier state because the cause of a change was deleted

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    owner = models.ForeignKey(Owner, models.CASCADE)
    truth = models.ForeignKey(Truth, models.CASCADE, related_name="revisions")
    cause = models.CharField(max_length=20, choices=Cause)
    # `before` is empty for a creation or restoration, and `after` for a retirement.
    before = models.TextField(blank=True)
    after = models.TextField(blank=True)
    generation_before = models.PositiveSmallIntegerField(default=0)
    # Null for a creation, and for a revision written by version 0.1.
    stated_at_before = models.DateTimeField(null=True, blank=True)
    dated_before = models.BooleanField(default=True, db_default=True)
    explanation = models.TextField(blank=True)
    role = models.CharField(max_length=20, choices=Role)
    actor = models.TextField(blank=True)
    # What caused it: memories, or another truth.
    evidence = models.ManyToManyField(Memory, blank=True, related_name="revisions")
    rival = models.ForeignKey(Truth, models.SET_NULL, null=True, blank=True, related_name="+")
    # The memories that backed the text before, and were superseded with it.
    displaced = models.ManyToManyField(Memory, blank=True, related_name="displacements")
    created_at = models.DateTimeField(default=timezone.now)
    undone_at = models.DateTimeField(null=True, blank=True)
    # With `undone_at`: its cause was removed, which unlike an undo does not reject its evidence.
    is_reverted = models.BooleanField(default=False, db_default=False)

    objects = RevisionQuerySet.as_manager()

    class Meta:
        ordering = ["created_at", "id"]
        indexes = [models.Index(fields=["created_at"], name="revision_recent")]

    def __str__(self) -> str:
        return f"Revision {self.id.hex[-8:]}"

    @property
    def changes_claim(self) -> bool:
        """Whether it states or ends a text, as opposed to changing only the truth's status."""
        cause = self.Cause
        return self.cause not in (
            cause.DUPLICATE,
            cause.UNSUPPORTED,
            cause.DELETED,
            cause.RESTORED,
            cause.UNDONE,
            cause.REVERTED,
        )

    @property
    def undoable(self) -> bool:
        is_activation = self.cause in (self.Cause.CREATED, self.Cause.PROMOTED, self.Cause.RESTORED)
        is_record = self.cause in (self.Cause.UNDONE, self.Cause.REVERTED, self.Cause.CONFIRMED)
        return self.undone_at is None and not is_record and (is_activation or bool(self.before))
