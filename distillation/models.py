from django.db import models
from django.db.models import Q
from django.utils import timezone

from owners.models import Owner, new_id

COUNTER_FIELDS = (
    "extracted",
    "weighed",
    "candidates",
    "promoted",
    "declined",
    "refined",
    "superseded",
    "memories_superseded",
    "conflicts_opened",
    "auto_resolved",
    "merged",
    "abstained",
    "failed",
    "judge_calls",
    "input_tokens",
    "output_tokens",
)


class Run(models.Model):
    """One owner's distillation. A run with no owner records only that a nightly run or command started."""

    class Trigger(models.TextChoices):
        COMMAND = "command"
        NIGHTLY = "nightly"
        MANUAL = "manual"
        FRESH = "fresh", "New memories"  # one row per day accumulates the weighing of new memories

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    owner = models.ForeignKey(Owner, models.CASCADE, null=True, blank=True, related_name="runs")
    trigger = models.CharField(max_length=20, choices=Trigger)
    judge = models.CharField(max_length=20)
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)
    # Set while the run is scheduled: the lease expiry, after which the sweep enqueues it again.
    due_at = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True)

    extracted = models.PositiveIntegerField(default=0)
    weighed = models.PositiveIntegerField(default=0)
    candidates = models.PositiveIntegerField(default=0)
    promoted = models.PositiveIntegerField(default=0)
    declined = models.PositiveIntegerField(default=0)
    refined = models.PositiveIntegerField(default=0)
    superseded = models.PositiveIntegerField(default=0)
    memories_superseded = models.PositiveIntegerField(default=0)
    conflicts_opened = models.PositiveIntegerField(default=0)
    auto_resolved = models.PositiveIntegerField(default=0)
    merged = models.PositiveIntegerField(default=0)
    abstained = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    judge_calls = models.PositiveIntegerField(default=0)
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["owner"], condition=Q(due_at__isnull=False), name="run_owed_once")
        ]

    def __str__(self) -> str:
        return f"Run {self.id.hex[-8:]}"


class Spending(models.Model):
    """Tokens used on one day by all owners. Separate from Run, which dry runs skip and erasure deletes."""

    day = models.DateField(primary_key=True)
    tokens = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.day)
