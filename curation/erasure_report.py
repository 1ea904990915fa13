"""What an erasure removes: row counts, and the effect on each affected truth."""

import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self

from django.db import transaction
from django.db.models import Count

from conflicts.lifecycle import lock_for_revision
from conflicts.models import Conflict
from memories.models import Memory, Message, PendingReply
from owners.changes import lock_owner
from truths.models import Revision, Truth

MAX_LISTED_TRUTHS = 20
SINGULAR_NAMES = {
    "memories": "memory",
    "truths": "truth",
    "revisions": "revision",
    "conflicts": "conflict",
    "turns": "turn",
}


@dataclass
class ErasureCounts:
    memories: int = 0
    truths: int = 0
    revisions: int = 0
    conflicts: int = 0
    turns: int = 0


class Effect(StrEnum):
    ERASED = "erased"
    CHANGED = "changed"
    KEPT = "kept"  # loses evidence or a conflict, and keeps its text


@dataclass(frozen=True)
class AffectedTruth:
    id: uuid.UUID
    effect: Effect
    content: str
    # Its text afterwards. Empty if it is then erased or retired.
    new_content: str = ""


@dataclass
class ErasureReport:
    counts: ErasureCounts = field(default_factory=ErasureCounts)
    # At most MAX_LISTED_TRUTHS, ordered by effect.
    affected_truths: list[AffectedTruth] = field(default_factory=list)
    unlisted_truth_count: int = 0

    @classmethod
    def from_truths(cls, counts: ErasureCounts, truths: list[AffectedTruth]) -> Self:
        truths = sorted(truths, key=lambda truth: (list(Effect).index(truth.effect), truth.id))
        return cls(counts, truths[:MAX_LISTED_TRUTHS], max(0, len(truths) - MAX_LISTED_TRUTHS))


class TruthState(NamedTuple):
    content: str
    status: str
    memory_count: int
    statement_count: int
    conflict_count: int


def count_owner_rows(owner_id: uuid.UUID) -> list[int]:
    return [
        model.objects.filter(owner=owner_id).count() for model in (Memory, Truth, Revision, Conflict, Message)
    ]


def get_truth_states(owner_id: uuid.UUID) -> dict[uuid.UUID, TruthState]:
    rows = (
        Truth.objects.filter(owner=owner_id)
        .values_list("pk", "content", "status")
        .annotate(
            memory_count=Count("evidence", distinct=True),
            statement_count=Count("evidence__statements", distinct=True),
            conflict_count=Count("conflicts", distinct=True),
        )
    )
    return {row[0]: TruthState(*row[1:]) for row in rows}


def compare_truth_states(pk: uuid.UUID, before: TruthState, after: TruthState | None) -> AffectedTruth:
    if after is None:
        return AffectedTruth(pk, Effect.ERASED, before.content)
    is_unchanged = (before.content, before.status) == (after.content, after.status)
    new_content = after.content if after.status == Truth.Status.ACTIVE else ""
    return AffectedTruth(pk, Effect.KEPT if is_unchanged else Effect.CHANGED, before.content, new_content)


def run_erasure(owner_id: uuid.UUID, erase: Callable[[], None]) -> ErasureReport:
    """Call `erase` under the owner's lock, and report the difference that it made."""
    with lock_owner(owner_id):
        counts_before, states_before = count_owner_rows(owner_id), get_truth_states(owner_id)
        with lock_for_revision(owner_id):
            erase()
        PendingReply.objects.filter(owner=owner_id).delete()
        counts_after, states_after = count_owner_rows(owner_id), get_truth_states(owner_id)
    return ErasureReport.from_truths(
        ErasureCounts(*(max(0, old - new) for old, new in zip(counts_before, counts_after, strict=True))),
        [
            compare_truth_states(pk, state, states_after.get(pk))
            for pk, state in states_before.items()
            if state != states_after.get(pk)
        ],
    )


def preview_erasure(erase: Callable[[], ErasureReport]) -> ErasureReport:
    """Call `erase` and roll it back."""
    with transaction.atomic():
        report = erase()
        transaction.set_rollback(True)
    return report


def preview_owner_erasure(owner_id: uuid.UUID) -> ErasureReport:
    """Report all of the owner's rows. Takes no lock."""
    truths = Truth.objects.filter(owner=owner_id).values_list("pk", "content")
    return ErasureReport.from_truths(
        ErasureCounts(*count_owner_rows(owner_id)),
        [AffectedTruth(pk, Effect.ERASED, content) for pk, content in truths],
    )


def format_counts(counts: ErasureCounts) -> list[str]:
    return [
        f"{count:,} {SINGULAR_NAMES[kind] if count == 1 else kind}"
        for kind, count in asdict(counts).items()
        if count
    ]
