"""Restricting a search to some categories and to a period."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

import numpy as np
from numpy.typing import NDArray

from memories.index import Index
from memories.index_segment import NO_UTC_OFFSET, get_category_bit
from memories.periods import Period

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class SearchFilter:
    # None allows every category, and rows whose category is not sure.
    categories: Collection[str] | None = None
    period: Period | None = None

    def allows_category(self, category: str) -> bool:
        """`category` is empty when it is not sure."""
        return self.categories is None or category in self.categories

    def match_categories(self, index: Index) -> Mask:
        if self.categories is None:
            return np.ones(len(index), np.bool_)
        mask: Mask = index.rows["category"] & sum(map(get_category_bit, set(self.categories))) > 0
        return mask


NO_FILTER = SearchFilter()


def match_period(index: Index, period: Period, zone: tzinfo) -> Mask:
    """Return which rows were stated in `period`, on any of their dates."""
    offsets = index.rows["utc_offset"].astype(np.float64)

    def get_timestamps(bound: datetime) -> NDArray[np.float64] | float:
        if bound.tzinfo:
            return bound.timestamp()
        by_offset = bound.replace(tzinfo=UTC).timestamp() - 60 * offsets
        return np.where(offsets == NO_UTC_OFFSET, bound.replace(tzinfo=zone).timestamp(), by_offset)

    starts = np.broadcast_to(get_timestamps(period.start) if period.start else -np.inf, len(index))
    ends = np.broadcast_to(get_timestamps(period.end) if period.end else np.inf, len(index))
    latest = index.rows["stated_at"]
    mask: Mask = (latest >= starts) & (latest < ends)
    repeated = np.flatnonzero((index.rows["first_stated_at"] < ends) & (latest >= ends))
    for position, fields in zip(repeated, index.get_fields(repeated, zone), strict=True):
        mask[position] = any(map(period.contains, fields["earlier_dates"]))
    return mask
