"""Abstract models and QuerySets shared by memories, truths and messages."""

import uuid
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any, Self, TypeVar

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Coalesce, Greatest
from django.utils import timezone
from pgvector.django import HalfVectorField

from inference.judge import Category, Claim, MemoryType
from owners.models import Owner, Receipt, new_id

DAY_KEY_PREFIX = "@day:"


def get_conversation_key(conversation_id: str | None, timestamp: datetime) -> str:
    """Return `conversation_id`, or without one a key for the UTC day of `timestamp`."""
    return conversation_id or f"{DAY_KEY_PREFIX}{timestamp.astimezone(UTC).date()}"


class PendingWorkModel(models.Model):
    """A row that a judge must process. These fields are the durable state; the queue only wakes a worker."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    owner = models.ForeignKey(Owner, models.CASCADE)
    created_at = models.DateTimeField(default=timezone.now)
    # 0 once judged. Each request increments it, so a request made during a judge call is not lost.
    pending = models.PositiveIntegerField(default=1)
    # When a worker should process it. Null for imports, which wait for the next distillation.
    due_at = models.DateTimeField(null=True, blank=True)
    attempts = models.PositiveIntegerField(default=0)
    problem = models.TextField(blank=True)
    # The judge that could not read it. It stays pending for another.
    abstained_by = models.CharField(max_length=20, blank=True)

    owner_id: uuid.UUID

    class Meta:
        abstract = True


class VersionedModel(models.Model):
    """A row whose changes a search index can list. Triggers maintain this and `Owner.relisting_version`."""

    # `Owner.version` when the row was last written.
    owner_version = models.BigIntegerField(default=0, db_default=0, editable=False)

    class Meta:
        abstract = True


W = TypeVar("W", bound=PendingWorkModel)


class PendingWorkQuerySet(models.QuerySet[W]):
    def pending(self) -> Self:
        return self.filter(pending__gt=0)

    def pending_for(self, judge_name: str) -> Self:
        return self.pending().exclude(abstained_by=judge_name)

    def failed(self) -> Self:
        return self.pending().exclude(problem="")

    def requeue(self) -> int:
        return self.update(
            pending=models.F("pending") + 1, due_at=timezone.now(), attempts=0, problem="", abstained_by=""
        )

    def delete(self) -> tuple[int, dict[str, int]]:
        """Record each id as a receipt, so that importing an older export does not recreate the row."""
        receipts = (Receipt(owner_id=owner, fingerprint=pk) for owner, pk in self.values_list("owner", "pk"))
        Receipt.objects.bulk_create(receipts, ignore_conflicts=True)
        return super().delete()


class StatedModel(PendingWorkModel):
    """A memory or a truth."""

    content = models.TextField()
    digest = models.UUIDField(editable=False)
    type = models.CharField(
        max_length=20, choices=[(choice.value, choice.title()) for choice in MemoryType], default="fact"
    )
    category = models.CharField(
        max_length=20, choices=[(choice.value, choice.title()) for choice in Category], default="personal"
    )
    # False when `category` is only the default, which a limit on categories then leaves out.
    is_category_set = models.BooleanField(default=False, db_default=False)
    generation = models.PositiveSmallIntegerField(default=0)
    stated_at = models.DateTimeField(default=timezone.now)
    # False for an imported line with no date: `stated_at` is then only an upper bound.
    dated = models.BooleanField(default=True)
    edited_at = models.DateTimeField(null=True, blank=True)
    # Set by a soft deletion. The row is erased when the retention period ends.
    deleted_at = models.DateTimeField(null=True, blank=True)
    # An imported access count, which has no conversation ids. Recorded accesses are in `accesses`.
    carried_accesses = models.PositiveIntegerField(default=0)
    carried_accessed_at = models.DateTimeField(null=True, blank=True)
    embedding = HalfVectorField(editable=False)
    embedded_with = models.TextField(editable=False)
    # For shortlists. Null until weighing has processed this text.
    topics = ArrayField(models.TextField(), null=True, editable=False)

    # From StatedQuerySet.with_access_stats.
    access_count: int
    last_accessed_at: datetime | None

    class Meta:
        abstract = True

    def __str__(self) -> str:
        # Excludes the content, because the admin log and error reports store this string.
        return f"{self._meta.verbose_name} {self.id.hex[-8:]}".capitalize()

    @property
    def as_of(self) -> datetime:
        """When the text was last stated or edited."""
        return max(self.stated_at, self.edited_at or self.stated_at)

    @property
    def claim(self) -> Claim:
        return Claim(self.content, self.category, is_truth=self._meta.model_name == "truth")


S = TypeVar("S", bound=StatedModel)


class StatedQuerySet(PendingWorkQuerySet[S]):
    def active(self) -> Self:
        return self.filter(status="active")

    def pending(self) -> Self:
        return super().pending().active()

    def with_sure_category(self) -> Self:
        """Annotate `sure_category`, which is empty when the category is only the default."""
        is_sure = ~models.Q(category=Category.PERSONAL) | self.build_category_set_filter()
        sure_category = models.Case(models.When(is_sure, then="category"), default=models.Value(""))
        return self.annotate(sure_category=sure_category)

    def build_category_set_filter(self) -> models.Q:
        return models.Q(is_category_set=True)

    def filter_categories(self, categories: Collection[str] | None) -> Self:
        return (
            self
            if categories is None
            else self.with_sure_category().filter(models.Q(sure_category__in=categories))
        )

    def defer_embedding(self) -> Self:
        return self.defer("embedding")

    def with_access_stats(self) -> Self:
        return self.annotate(
            access_count=models.F("carried_accesses")
            + Coalesce(self.aggregate_related("accesses", "COUNT", "id"), 0),
            last_accessed_at=Greatest(
                "carried_accessed_at", self.aggregate_related("accesses", "MAX", "accessed_at")
            ),
        )

    def aggregate_related(self, relation: str, function: str, column: str) -> models.Subquery:
        """An aggregate of related rows as a subquery, because two joins would multiply each other."""
        field: Any = self.model._meta.get_field(relation)
        rows = field.related_model.objects.filter(**{field.field.name: models.OuterRef("pk")}).order_by()
        output_field = models.IntegerField() if function == "COUNT" else None
        return models.Subquery(
            rows.values(value=models.Func(column, function=function, output_field=output_field))
        )


class AccessModel(models.Model):
    """One access. A separate row, so that recall never updates the row that stores a vector."""

    conversation = models.TextField()
    accessed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True
