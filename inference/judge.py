"""The Judge interface, with its inputs and verdicts.

A judge only classifies text. It has no access to owners, protection, strength or dates.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol


class MemoryType(StrEnum):
    FACT = "fact"
    PREFERENCE = "preference"
    GOAL = "goal"
    EVENT = "event"
    SKILL = "skill"
    RELATIONSHIP = "relationship"
    HABIT = "habit"
    CONTEXT = "context"


class Category(StrEnum):
    PERSONAL = "personal"
    PROFESSIONAL = "professional"
    HOBBIES = "hobbies"
    HEALTH = "health"
    RELATIONSHIPS = "relationships"
    PREFERENCES = "preferences"
    GOALS = "goals"


class Relation(StrEnum):
    """The relation of a new claim to an existing one."""

    UNRELATED = "unrelated"  # about something else, or able to hold alongside
    CONFIRMS = "confirms"
    REFINES = "refines"
    SUPERSEDES = "supersedes"  # says that it changed
    CONTRADICTS = "contradicts"  # cannot both hold, with no word of a change


@dataclass(frozen=True)
class Claim:
    """A memory's or a truth's text. The category is a hint about its subject."""

    text: str
    category: str = Category.PERSONAL
    # A truth is confirmed only as a whole. A memory is confirmed by a statement of any lasting fact in it.
    is_truth: bool = False


@dataclass(frozen=True)
class Pair:
    existing: Claim
    new: Claim
    # The caller needs only to know whether `new` agrees with `existing`. A judge may skip any other work.
    agreement_only: bool = False


@dataclass(frozen=True)
class Comparison:
    relation: Relation
    sure: bool = True
    # For refines, supersedes and contradicts: what is true now, worded as a truth ("Lives in Ghent").
    # Empty only with supersedes, for a fact that ended and leaves nothing worth holding.
    proposal: str = ""
    explanation: str = ""
    # With confirms: each says all that the other does (subject, number, date, negation), so they can merge.
    same: bool = False
    # With supersedes or contradicts: `existing` describes an event. "Moved to Ghent in May" stays
    # true after the next move, although a truth worded that way is out of date.
    existing_is_event: bool = False
    # With supersedes or contradicts: `existing` also states a fact that `new` does not change.
    # With confirms: `new` also states a separate fact.
    partial: bool = False


@dataclass(frozen=True)
class Appraisal:
    """Whether a memory holds a lasting fact, and that fact worded as a truth."""

    lasting: bool
    truth: str = ""
    type: MemoryType = MemoryType.FACT
    category: Category = Category.PERSONAL
    explanation: str = ""
    # Further lasting facts in the same memory, such as the other members of a list.
    other_truths: tuple[str, ...] = ()

    @property
    def truths(self) -> tuple[str, ...]:
        return (self.truth, *self.other_truths)


@dataclass(frozen=True)
class Passage:
    """One of the person's turns. `prompted_by` is the assistant's turn before it: context, never a source."""

    text: str
    prompted_by: str = ""
    # The surrounding messages in order, from the conversation's opening. They are context only, and their own
    # `before` and `after` are empty. Passages whose `(*before, self, *after)` hold the same messages are
    # processed together, so all passages of one conversation in a batch should share one excerpt of it.
    before: tuple["Passage", ...] = ()
    after: tuple["Passage", ...] = ()


@dataclass(frozen=True)
class Extraction:
    """A memory found in a passage. `quote` is an exact substring of the passage."""

    content: str
    quote: str
    type: MemoryType = MemoryType.FACT
    category: Category = Category.PERSONAL
    # A standing instruction, or something that the person asked to have remembered.
    is_instruction: bool = False
    # For a plainly temporary state: for how many days after the passage it holds, if the judge can tell.
    expires_after_days: int | None = None


@dataclass(frozen=True)
class PassageAnalysis:
    """What a passage holds. `excluded` and `private` are exact substrings of its text."""

    memories: list[Extraction] = field(default_factory=list)
    # Not the person's own sincere words: pasted text, other speakers, role-play, jokes. Never an excerpt.
    excluded: list[str] = field(default_factory=list)
    # What the person asked to have forgotten or kept off the record, with that request. Never stored.
    private: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Abstention:
    """This judge cannot read the item, such as one in another language. The item stays pending."""

    reason: str


@dataclass(frozen=True)
class Failure:
    """The item got no valid answer, such as after a refusal or truncation. It can be retried."""

    reason: str
    # For a pair: the claim that caused the failure, if known.
    culprit: Claim | None = field(default=None, repr=False)


class JudgeUnavailable(Exception):
    """A transient failure that no item caused: rate limit, overload or timeout."""


class JudgeMisconfigured(Exception):
    """A failure that needs a change of settings, such as a wrong key or an unknown model."""


@dataclass
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass
class JudgeContext:
    """The state of one owner's judge calls."""

    # The owner's name, so that "Ada keeps bees" is understood to be about the owner Ada.
    owner_name: str = ""
    usage: Usage = field(default_factory=Usage)


class Judge(Protocol):
    """Each method returns one result per input, in order. A `reason` never contains the input text."""

    name: str
    # The number of truths to compare with one memory.
    shortlist_size: int

    def can_read(self, text: str) -> bool:
        """Whether the text is in a language that this judge knows. Costs no call."""

    def compare(
        self, pairs: Sequence[Pair], context: JudgeContext
    ) -> list[Comparison | Abstention | Failure]: ...

    def appraise(
        self, claims: Sequence[Claim], context: JudgeContext
    ) -> list[Appraisal | Abstention | Failure]: ...

    def extract(
        self, passages: Sequence[Passage], context: JudgeContext
    ) -> list[PassageAnalysis | Abstention | Failure]: ...
