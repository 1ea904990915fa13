"""Which of a truth's revisions still hold, given its remaining evidence and who wrote each text."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum, auto

from conflicts.models import Conflict
from memories.models import Memory
from owners.changes import Actor, Role
from truths.models import Revision, Truth

Cause = Revision.Cause

# A tool call can precede the timestamp of the message that prompted it by up to this long.
TOOL_CALL_MARGIN = timedelta(hours=1)


class RetractionKind(Enum):
    DELETE = auto()
    EDIT = auto()
    ERASE = auto()
    FORGET = auto()  # an erasure of a conversation


@dataclass(frozen=True)
class Retraction:
    """Statements that no longer count as evidence."""

    kind: RetractionKind
    by: Actor
    # The retracted text by memory id. The rows still exist; after an edit they have their new text.
    texts: Mapping[uuid.UUID, str] = field(default_factory=dict)
    # Revisions with the cause ENDED whose rival truth is retracted.
    ending_ids: frozenset[uuid.UUID] = frozenset()

    @property
    def is_erasure(self) -> bool:
        return self.kind in (RetractionKind.ERASE, RetractionKind.FORGET)

    def filter_remaining(self, memories: Iterable[Memory]) -> list[Memory]:
        """A superseded memory still counts: it may have become outdated in another of its facts."""
        return [
            memory
            for memory in memories
            if memory.pk not in self.texts and memory.status != Memory.Status.RETIRED
        ]

    def invalidates(self, memories: Sequence[Memory]) -> bool:
        """Whether `memories` is not empty and none of them remains as evidence."""
        return bool(memories) and not self.filter_remaining(memories)


@dataclass
class History:
    """The revisions that produced a truth's current state, oldest first."""

    truth: Truth
    text_revisions: list[Revision]
    # The revision by which a memory or a rival truth retired it, if that is its last.
    ending: Revision | None
    # The evidence of its current text.
    evidence: list[Memory]

    @classmethod
    def load(cls, truth: Truth) -> "History":
        revisions = list(truth.revisions.filter(is_reverted=False).prefetch_related("evidence", "displaced"))
        # Undoing its creation retires a truth and leaves its text as it is.
        retained_times = (None, revisions[0].undone_at if revisions else None)
        revisions = [revision for revision in revisions if revision.undone_at in retained_times]
        last = truth.revisions.in_effect().last()
        is_ended = last and last.cause == Cause.ENDED and (last.rival_id or last.evidence.exists())
        ending = last if is_ended and truth.status == Truth.Status.RETIRED else None
        return cls(
            truth,
            [revision for revision in revisions if revision.changes_claim and revision.after],
            ending,
            [*truth.evidence.all(), *(ending.displaced.all() if ending else [])],
        )

    def find_base_index(self, length: int) -> int:
        """Return the index of the last of the first `length` text revisions that is not a refinement."""
        indexes = range(length - 1, 0, -1)
        return next((index for index in indexes if self.text_revisions[index].cause != Cause.REFINED), 0)

    def get_author_role(self, revision: Revision) -> str | None:
        """Return the role that wrote the text of `revision`, or None if it was derived from memories."""
        truth = self.truth
        if revision.cause == Cause.PROMOTED and truth.source != Truth.Source.PROMOTED:
            if revision.after != truth.content:
                return None
            return Role.PERSON if truth.source == Truth.Source.USER_CREATED else Role.ASSISTANT
        if revision.role == Role.SYSTEM or revision.cause == Cause.CORRECTED:
            return None
        merges = truth.conflicts.filter(status=Conflict.Status.MERGED, existing_content=revision.before)
        is_authored = revision.cause == Cause.EDITED or not revision.evidence.all() or merges.exists()
        return revision.role if is_authored else None

    def is_independent(self, revision: Revision, retraction: Retraction) -> bool:
        """Whether its text needs no evidence. An assistant's text is forgotten with its conversation."""
        role = self.get_author_role(revision)
        if role == Role.ASSISTANT and retraction.kind == RetractionKind.FORGET:
            dates = [memory.stated_at for memory in self.evidence if memory.pk in retraction.texts]
            return not dates or revision.created_at < min(dates) - TOOL_CALL_MARGIN
        return role is not None

    def derive_length(self, retraction: Retraction) -> tuple[int, bool]:
        """Return how many text revisions still hold, and whether the resulting text has any support.

        If no version has support, the length excludes only the unsupported refinements of the current one.
        """
        length, evidence, lengths = len(self.text_revisions), self.evidence, []
        while length:
            base_index = self.find_base_index(length)
            base = self.text_revisions[base_index]
            for index in range(length - 1, base_index, -1):
                refinement = self.text_revisions[index]
                if self.is_independent(refinement, retraction):
                    return length, True
                if retraction.invalidates(list(refinement.evidence.all())):
                    length = index
            if self.is_independent(base, retraction) or not retraction.invalidates(evidence):
                return length, True
            lengths.append(length)
            evidence = [*base.displaced.all(), *([] if base.cause == Cause.REPLACED else evidence)]
            length = base_index
        return (lengths[0], False) if lengths else (0, not retraction.invalidates(evidence))
