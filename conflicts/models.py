from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from memories.models import Memory
from owners.models import Owner, new_id
from truths.models import Truth


class ConflictQuerySet(models.QuerySet["Conflict"]):
    def open(self) -> Self:
        return self.filter(status=Conflict.Status.OPEN)


class Conflict(models.Model):
    class Status(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        REJECTED = "rejected"
        MERGED = "merged"
        KEPT_BOTH = "kept_both"
        AUTO_RESOLVED = "auto_resolved"
        OBSOLETE = "obsolete"

    class Reason(models.TextChoices):
        """Why it was not resolved automatically."""

        PROTECTED = "protected", "The truth is protected, so it never changes by itself."
        UNSURE = "unsure", "The judge was not sure."
        UNDATED = "undated", "There is no date to tell which was said last."
        WEAK = "weak", "The evidence is not yet strong enough."
        TOOL = "tool", "An assistant asked to change a truth that the person vouches for."

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    owner = models.ForeignKey(Owner, models.CASCADE)
    truth = models.ForeignKey(Truth, models.CASCADE, related_name="conflicts")
    existing_content = models.TextField()
    # Empty when the proposal is to retire the truth.
    proposed_content = models.TextField(blank=True)
    # The proposal adds detail, and what backs the truth would still hold.
    refines = models.BooleanField(default=False)
    explanation = models.TextField(blank=True)
    strength = models.FloatField(default=0)
    status = models.CharField(max_length=20, choices=Status, default=Status.OPEN)
    reason = models.CharField(max_length=20, choices=Reason, default=Reason.WEAK)
    # What challenges the truth: memories, a newer truth, or neither when a tool asked.
    evidence = models.ManyToManyField(Memory, blank=True, related_name="conflicts")
    rival = models.ForeignKey(Truth, models.CASCADE, null=True, blank=True, related_name="challenges")
    # When the proposal was last said.
    stated_at = models.DateTimeField(default=timezone.now)
    created_at = models.DateTimeField(default=timezone.now)
    resolved_at = models.DateTimeField(null=True, blank=True)
    resolved_by = models.TextField(blank=True)

    objects = ConflictQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(strength__range=(0, 1)), name="conflict_strength_0_to_1"),
        ]
        indexes = [models.Index(fields=["owner"], condition=Q(status="open"), name="conflict_open")]

    def __str__(self) -> str:
        return f"Conflict {self.id.hex[-8:]}"
