"""The relation classifier: what a new statement does to an existing fact."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from inference.local.caching import cache_batch
from inference.local.runtime import ENCODER, Session, compute_softmax
from inference.local.windows import tokenize

MAX_TOKENS = 96
THOUSANDS_SEPARATOR = re.compile(r"(?<=\d),(?=\d{3})")


class RelationScores(NamedTuple):
    """Class probabilities, in the order of the model's output."""

    same: float = 0
    confirms: float = 0
    refines: float = 0
    supersedes: float = 0
    contradicts: float = 0
    unrelated: float = 0

    @property
    def entailment(self) -> float:
        return self.same + self.confirms + self.refines

    @property
    def change(self) -> float:
        return self.supersedes + self.contradicts


def tokenize_pair(existing: str, new: str) -> list[int]:
    """The new statement comes first, in the position of the base model's premise. The longer is truncated."""
    first, second = (tokenize(THOUSANDS_SEPARATOR.sub("", text)) for text in (new, existing))
    limit = MAX_TOKENS - 3  # without the special tokens
    first = first[: max(limit // 2, limit - len(second))]
    return [*tokenize("[CLS]"), *first, *tokenize("[SEP]"), *second[: limit - len(first)], *tokenize("[SEP]")]


@cache
def load_session() -> Session:
    return Session("relations", ENCODER)


@cache_batch
def classify_relations(pairs: Sequence[tuple[str, str]]) -> list[RelationScores]:
    """Score each `(existing, new)` pair."""
    logits = load_session().encode([tokenize_pair(*pair) for pair in pairs])
    return [RelationScores(*compute_softmax(row).tolist()) for row in logits]
