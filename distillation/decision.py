"""The decision table: maps a judge's verdict, a truth's protection and the dates to an action."""

from datetime import datetime
from enum import Enum, auto

from inference.judge import Comparison, Relation

AGREEING_RELATIONS = (Relation.CONFIRMS, Relation.REFINES)
CONFLICTING_RELATIONS = (Relation.SUPERSEDES, Relation.CONTRADICTS)


class Order(Enum):
    """The challenger's `stated_at`, relative to the truth's latest support."""

    LATER = auto()
    EARLIER = auto()
    UNKNOWN = auto()


class Decision(Enum):
    NOTHING = auto()
    ADD_EVIDENCE = auto()
    REFINE = auto()
    REPLACE = auto()
    DISPUTE = auto()  # a conflict that auto-resolves at IRIS_AUTO_RESOLVE_STRENGTH
    REVIEW = auto()  # a conflict that only a person can resolve
    OUTDATED = auto()  # the challenger is superseded


def is_sure_agreement(verdict: Comparison) -> bool:
    return verdict.sure and verdict.relation in AGREEING_RELATIONS


def decide(relation: Relation, *, sure: bool, protected: bool, order: Order, refinable: bool) -> Decision:
    if relation == Relation.UNRELATED:
        return Decision.NOTHING
    if relation == Relation.REFINES and refinable and not protected:
        return Decision.REFINE if sure else Decision.REVIEW
    if relation in AGREEING_RELATIONS:
        return Decision.ADD_EVIDENCE if sure else Decision.NOTHING
    if order == Order.EARLIER:
        return Decision.OUTDATED if sure else Decision.NOTHING
    if protected or not sure or order == Order.UNKNOWN:
        return Decision.REVIEW
    return Decision.REPLACE if relation == Relation.SUPERSEDES else Decision.DISPUTE


def get_order(
    stated_at: datetime, dated: bool, last_supported_at: datetime | None, recorded_at: datetime
) -> Order:
    """If `dated` is False, `stated_at` is the import time, which is only an upper bound."""
    if last_supported_at and stated_at < last_supported_at:
        return Order.EARLIER
    return Order.LATER if dated and (last_supported_at or stated_at >= recorded_at) else Order.UNKNOWN
