from collections.abc import Iterable
from datetime import datetime
from typing import Any, Self

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Count, Exists, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone
from pgvector.django import HalfVectorField

from memories.base_models import (
    DAY_KEY_PREFIX,
    AccessModel,
    PendingWorkModel,
    PendingWorkQuerySet,
    StatedModel,
    StatedQuerySet,
    VersionedModel,
)
from memories.local_time import to_local_time
from owners.models import Owner, new_id

MAX_EARLIER_DATES = 100

# Higher apps link to memories under these names.
BACKS_A_TRUTH = Q(truths__status="active")
CHALLENGES_A_TRUTH = Q(conflicts__status="open")


def build_memory_exists(condition: Q) -> Exists:
    return Exists(Memory.objects.filter(condition, pk=OuterRef("pk")))


class MemoryQuerySet(StatedQuerySet["Memory"]):
    def recallable(self) -> Self:
        return self.active().exclude(CHALLENGES_A_TRUTH)

    def with_usage_status(self) -> Self:
        """Annotate the inputs of the score and the promotion thresholds."""
        links: models.QuerySet[Any] = Memory.corroborations.through.objects.filter(
            from_memory=OuterRef("pk"), to_memory__status="active"
        )
        conversation_count = Count("to_memory__statements__conversation", distinct=True)
        corroborating_conversations = (
            links.values("from_memory").annotate(count=conversation_count).values("count")
        )
        return self.with_access_stats().annotate(
            times_said=self.aggregate_related("statements", "COUNT", "id"),
            corroboration_count=Coalesce(Subquery(corroborating_conversations), 0),
            backs_truth=build_memory_exists(BACKS_A_TRUTH),
            challenges_truth=build_memory_exists(CHALLENGES_A_TRUTH),
        )


class Memory(StatedModel, VersionedModel):
    class Status(models.TextChoices):
        ACTIVE = "active"
        SUPERSEDED = "superseded"
        RETIRED = "retired"

    class Verdict(models.TextChoices):
        DECLINED = "declined", "The judge found nothing lasting in it"
        DISMISSED = "dismissed", "The truth that it gave was removed"

    status = models.CharField(max_length=20, choices=Status, default=Status.ACTIVE)
    importance = models.FloatField(default=0.5)
    verdict = models.CharField(max_length=20, choices=Verdict, blank=True)
    verdict_reason = models.TextField(blank=True)
    # A duplicate that weighing found. The next distillation merges the two.
    same_as = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="+")
    # Memories that state one of its facts in other words. Promotion clears the links once it has used them.
    corroborations = models.ManyToManyField("self", symmetrical=False, blank=True, related_name="+")
    is_instruction = models.BooleanField(default=False, db_default=False)
    # Messages read up to this time have been searched for further statements of it.
    mentions_searched_at = models.DateTimeField(null=True, blank=True, editable=False)
    # After this time it is history, and is recalled only for questions about the past.
    expires_at = models.DateTimeField(null=True, blank=True)
    # Minutes east of UTC that `stated_at` came with. Null for the owner's time zone.
    utc_offset = models.SmallIntegerField(null=True, blank=True)
    # When it was stated before the day of `stated_at`: one time per day, ascending.
    earlier_dates = ArrayField(models.DateTimeField(), default=list, db_default=[], blank=True)
    merged_into = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="inputs")
    # When a person restored it. Only a later statement can supersede or merge it.
    restored_at = models.DateTimeField(null=True, blank=True)

    objects = MemoryQuerySet.as_manager()

    # From MemoryQuerySet.with_usage_status.
    times_said: int
    corroboration_count: int  # of conversations
    backs_truth: bool
    challenges_truth: bool

    class Meta:
        verbose_name_plural = "memories"
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "digest"], condition=Q(status="active"), name="memory_active_once"
            ),
            models.CheckConstraint(condition=Q(importance__range=(0, 1)), name="memory_importance_0_to_1"),
            models.CheckConstraint(
                condition=Q(merged_into=None, deleted_at=None) | Q(status="retired"),
                name="memory_merged_or_deleted_is_retired",
            ),
        ]
        indexes = [
            models.Index(fields=["owner", "digest"], name="memory_by_text"),
            models.Index(fields=["owner", "owner_version"], name="memory_by_version"),
            models.Index(fields=["owner", "stated_at"], condition=Q(pending__gt=0), name="memory_pending"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="memory_due"),
            models.Index(fields=["deleted_at"], condition=Q(deleted_at__isnull=False), name="memory_deleted"),
        ]

    @property
    def last_asserted_at(self) -> datetime:
        """When it was last stated, edited or restored."""
        return max(self.as_of, self.restored_at or self.as_of)

    def get_merge_result(self) -> "Memory":
        """Itself, or the memory that it was merged into."""
        memory = self
        while memory.merged_into:
            memory = memory.merged_into
        return memory

    def select_earlier_dates(self, timestamps: Iterable[datetime], latest: datetime) -> list[datetime]:
        """Return the value of `earlier_dates` for a memory that was stated at `timestamps` and `latest`."""
        zone = self.owner.get_zone()
        by_day = {
            to_local_time(timestamp, self.utc_offset, zone).date(): timestamp
            for timestamp in sorted(timestamps)
        }
        latest_day = to_local_time(latest, self.utc_offset, zone).date()
        return [timestamp for day, timestamp in by_day.items() if day < latest_day][-MAX_EARLIER_DATES:]

    def get_ancestors(self) -> list["Memory"]:
        """Return the memories that were merged into it, directly or indirectly."""
        ancestors: list[Memory] = []
        parents = [self]
        while parents := list(Memory.objects.defer_embedding().filter(merged_into__in=parents)):
            ancestors += parents
        return ancestors


class Statement(models.Model):
    """One conversation in which the person stated a memory."""

    memory = models.ForeignKey(Memory, models.CASCADE, related_name="statements", db_index=False)
    conversation = models.TextField(db_index=True)
    message = models.TextField(blank=True)
    source = models.ForeignKey("Message", models.SET_NULL, null=True, blank=True, related_name="statements")
    quote = models.TextField(blank=True)
    stated_at = models.DateTimeField()

    class Meta:
        ordering = ["stated_at", "id"]
        constraints = [models.UniqueConstraint(fields=["memory", "conversation"], name="statement_once")]

    def __str__(self) -> str:
        return f"Statement {self.pk}"

    @property
    def conversation_id(self) -> str | None:
        return None if self.conversation.startswith(DAY_KEY_PREFIX) else self.conversation


class Access(AccessModel):
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="accesses", db_index=False)
    # Denormalized, so that the nightly run can find the owners with new accesses.
    owner = models.ForeignKey(Owner, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["memory", "conversation"], name="access_once")]
        indexes = [models.Index(fields=["owner", "accessed_at"], name="access_by_owner")]

    def __str__(self) -> str:
        return f"Access {self.pk}"


class Recollection(models.Model):
    """The matches of one recall, until `truths.accesses.flush_accesses` converts them to accesses.

    This limits the write on the recall path to one row with no foreign key check.
    """

    owner = models.ForeignKey(Owner, models.CASCADE, related_name="+", db_constraint=False)
    conversation = models.TextField()
    made_at = models.DateTimeField()
    memories = ArrayField(models.UUIDField())
    truths = ArrayField(models.UUIDField())

    def __str__(self) -> str:
        return f"Recollection {self.pk}"


class Change(models.Model):
    """An automatic change to a memory, which a person can undo."""

    class Kind(models.TextChoices):
        SUPERSEDED = "superseded"
        MERGED = "merged"  # `memory` is the result

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    owner = models.ForeignKey(Owner, models.CASCADE)
    kind = models.CharField(max_length=20, choices=Kind)
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="changes")
    # The later memory. Empty when it was a truth with no evidence, or has been erased.
    cause = models.ForeignKey(Memory, models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    undone_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [models.Index(fields=["created_at"], name="change_recent")]

    def __str__(self) -> str:
        return f"Change {self.id.hex[-8:]}"


class MessageQuerySet(PendingWorkQuerySet["Message"]):
    def pending(self) -> Self:
        return super().pending().filter(deleted_at=None)

    def delete(self) -> tuple[int, dict[str, int]]:
        """Snapshots hold the text of messages, so they are deleted too."""
        Snapshot.objects.filter(owner__in=self.values("owner")).delete()
        return super().delete()

    def following(self, message: "Message") -> Self:
        """The later messages of its conversation, nearest first."""
        later = Q(stated_at__gt=message.stated_at) | Q(stated_at=message.stated_at, pk__gt=message.pk)
        rows = self.filter(later, owner=message.owner_id, conversation=message.conversation)
        return rows.order_by("stated_at", "pk")

    def preceding(self, message: "Message") -> Self:
        """The earlier messages of its conversation, nearest first."""
        earlier = Q(stated_at__lt=message.stated_at) | Q(stated_at=message.stated_at, pk__lt=message.pk)
        rows = self.filter(earlier, owner=message.owner_id, conversation=message.conversation)
        return rows.order_by("-stated_at", "-pk")


class Message(PendingWorkModel, VersionedModel):
    """One of the person's chat messages, with secrets masked. Memories are extracted from it."""

    conversation = models.TextField()
    # The caller's id for it, or its position in the request.
    message = models.TextField(blank=True)
    text = models.TextField()
    # The end of the assistant's preceding message: context for the judge, never a source.
    prompted_by = models.TextField(blank=True)
    stated_at = models.DateTimeField()
    dated = models.BooleanField(default=True)
    # Minutes east of UTC that `stated_at` came with. Null for the owner's time zone.
    utc_offset = models.SmallIntegerField(null=True, blank=True)
    # When a judge last read it. Until then, `excluded` is unknown.
    read_at = models.DateTimeField(null=True, blank=True)
    deleted_at = models.DateTimeField(null=True, blank=True)
    # Substrings of `text` that are not the person's own sincere words.
    excluded = ArrayField(models.TextField(), default=list, blank=True)
    # Substrings of `text` that have given a memory. A later reading never extracts them again.
    quotes = ArrayField(models.TextField(), default=list, blank=True)
    # Null until it is computed; the message is then found by keyword only.
    embedding = HalfVectorField(null=True, editable=False)
    embedded_with = models.TextField(default="", editable=False)

    objects = MessageQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["owner", "stated_at"], name="message_in_order"),
            models.Index(fields=["owner", "owner_version"], name="message_by_version"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="message_due"),
            models.Index(fields=["owner", "conversation", "stated_at"], name="message_by_conversation"),
            models.Index(fields=["owner", "stated_at"], condition=Q(pending__gt=0), name="message_pending"),
            models.Index(
                fields=["deleted_at"], condition=Q(deleted_at__isnull=False), name="message_deleted"
            ),
        ]

    def __str__(self) -> str:
        return f"Message {self.id.hex[-8:]}"


class PendingReply(models.Model):
    """The end of the assistant's last reply, until the next message takes it as `prompted_by`.

    It is transient context: it is not exported, and any erasure for its owner deletes it.
    """

    owner = models.ForeignKey(Owner, models.CASCADE, related_name="pending_replies", db_index=False)
    conversation = models.TextField()
    text = models.TextField()
    created_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "conversation"], name="pending_reply_once")]

    def __str__(self) -> str:
        return self.conversation


class Snapshot(models.Model):
    """An owner's serialized search index, which a process loads in one read.

    It is derived data, and is safe to delete.
    """

    owner = models.ForeignKey(Owner, models.CASCADE, related_name="snapshots", db_index=False)
    name = models.TextField()
    layout = models.TextField()
    version = models.BigIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="snapshot_once")]

    def __str__(self) -> str:
        return self.name
