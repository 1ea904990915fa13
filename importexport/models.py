from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from importexport.report import format_count
from owners.models import Owner, new_id


class ImportQuerySet(models.QuerySet["Import"]):
    def for_listing(self) -> "ImportQuerySet":
        """Newest first, without the columns that grow with the size of the import."""
        return self.select_related("owner").only("owner__name", "created_at", "counts").order_by("-id")


class Import(models.Model):
    """What one import wrote for one owner, so that it can be undone. It contains no user text."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    owner = models.ForeignKey(Owner, models.CASCADE, related_name="imports")
    created_at = models.DateTimeField(default=timezone.now)
    # The number of inserted rows, by model name.
    counts = models.JSONField(default=dict)
    # The inserted memories, truths, messages and conflicts.
    row_ids = ArrayField(models.UUIDField(), default=list)
    # For tables with serial ids: {model label: [greatest id before, greatest id after]}.
    id_ranges = models.JSONField(default=dict)
    # Identify the statements that are later extracted from the messages, even after those expire.
    message_keys = ArrayField(models.UUIDField(), default=list)
    # Changes to rows that already existed: [model label, id, field, old value, new value].
    updates = models.JSONField(default=list)

    objects = ImportQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Import {self.id.hex[-8:]}"

    @property
    def summary(self) -> str:
        counts = [format_count(count, name) for name, count in sorted(self.counts.items())]
        return ", ".join(counts) or "only repeats"
