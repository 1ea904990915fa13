"""Reporting the side effects of a write on an owner's truths."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from importexport.report import format_count
from owners.changes import lock_owner
from truths.models import Truth


@dataclass
class TruthChanges:
    retired_count: int = 0
    changed_count: int = 0
    restored_count: int = 0

    def describe(self) -> str:
        """Return a sentence with a leading space, or "" if no truth was affected."""
        counts = {
            "retired": self.retired_count,
            "changed": self.changed_count,
            "restored": self.restored_count,
        }
        effects = [f"{verb} {format_count(count, 'truth')}" for verb, count in counts.items() if count]
        return f" This also {' and '.join(effects)}." if effects else ""


@contextmanager
def track_truth_changes(owner_id: uuid.UUID, exclude_id: uuid.UUID | None = None) -> Iterator[TruthChanges]:
    """Hold the owner's lock, and on exit fill in how their active truths other than `exclude_id` differ."""
    contents = Truth.objects.active().filter(owner=owner_id).values_list("pk", "content")
    if exclude_id is not None:
        contents = contents.exclude(pk=exclude_id)
    changes = TruthChanges()
    with lock_owner(owner_id):
        before = dict(contents.all())
        yield changes
        after = dict(contents.all())
    changes.retired_count = len(before.keys() - after.keys())
    changes.restored_count = len(after.keys() - before.keys())
    changes.changed_count = sum(before[pk] != after[pk] for pk in before.keys() & after.keys())
