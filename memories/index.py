"""One owner's search index, which a search scans exhaustively.

A change copies only a small segment of recent rows, so its cost does not depend on the size of the rest.
"""

import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from inference.embedder import Vectors
from inference.quantization import multiply_quantized
from memories.index_segment import NO_UTC_OFFSET, Positions, Segment, concatenate_rows, get_text_slices
from memories.local_time import get_fixed_zone, to_local_time

__all__ = ["Index", "Positions", "Scores", "select_eligible", "select_top_k"]

Scores = NDArray[np.float32]


@dataclass(frozen=True)
class Index:
    """The rows of `base` without those at `removed`, and the rows of `recent`, in chronological order.

    A position is an index into that order, and a slot is an index into the two segments end to end.
    Immutable, so threads can share it.
    """

    base: Segment
    recent: Segment | None = None
    removed: Positions = field(default_factory=lambda: np.zeros(0, np.intp))

    def replace_rows(self, ids: NDArray[np.void], parts: list[Segment]) -> "Index":
        """Return the index without the rows of `ids`, and with the rows of `parts`, which is not empty."""
        is_kept = [np.ones(len(part), np.bool_) for part in parts]
        if self.recent:
            parts = [*parts, self.recent]
            is_kept.append(np.ones(len(self.recent), np.bool_))
            is_kept[-1][self.recent.find_positions(ids)] = False
        removed = np.union1d(self.removed, self.base.find_positions(ids))
        return Index(self.base, Segment.merge(parts, np.concatenate(is_kept)), removed)

    def compact(self) -> "Index":
        """Return an equal index of one segment, which holds nothing of the removed rows."""
        if self.recent is None:
            return self
        return Index(Segment.merge([self.base, self.recent], self.positions_by_slot >= 0))

    def __len__(self) -> int:
        return len(self.base) - len(self.removed) + len(self.recent or ())

    def contains_any(self, ids: NDArray[np.void]) -> bool:
        if not len(ids):
            return False
        in_base = set(self.base.find_positions(ids).tolist()).difference(self.removed.tolist())
        return bool(in_base or (self.recent and len(self.recent.find_positions(ids))))

    @property
    def size(self) -> int:
        return self.base.size + (0 if self.recent is None else self.recent.size + self.base.rows.nbytes)

    @cached_property
    def slots(self) -> Positions:
        """The slot of each position."""
        assert self.recent is not None
        base_slots = np.delete(np.arange(len(self.base)), self.removed)
        successors = self.base.rows["sort_key"].searchsorted(self.recent.rows["sort_key"])
        recent_slots = len(self.base) + np.arange(len(self.recent))
        return np.insert(base_slots, successors - self.removed.searchsorted(successors), recent_slots)

    @cached_property
    def positions_by_slot(self) -> Positions:
        """-1 for a removed row."""
        positions = np.full(len(self) + len(self.removed), -1)
        positions[self.slots] = np.arange(len(self))
        return positions

    @cached_property
    def rows(self) -> NDArray[Any]:
        if self.recent is None:
            return self.base.rows
        return concatenate_rows([self.base.rows, self.recent.rows]).take(self.slots)

    @cached_property
    def centroid(self) -> Vectors:
        """The mean vector."""
        total = self.base.vector_sum
        if self.recent is not None:
            total = total + self.recent.vector_sum - self.base.sum_vectors(self.removed)
        return total / np.float32(max(1, len(self)))

    @cached_property
    def relative_ages(self) -> Scores:
        """0 for the newest row, and up to 1 for the oldest. Less than a day makes little difference."""
        seconds = self.rows["stated_at"][-1:] - self.rows["stated_at"]
        ages: Scores = (seconds / (seconds[:1] + 86_400)).astype(np.float32)
        return ages

    def map_segments(self, compute: Callable[[Segment], NDArray[Any]]) -> NDArray[Any]:
        """`compute` returns one value per row of a segment. Return the values by position."""
        if self.recent is None:
            return compute(self.base)
        return np.concatenate([compute(self.base), compute(self.recent)]).take(self.slots, axis=0)

    def select_values(self, positions: Positions, select: Callable[[Segment, Positions], Any]) -> Any:
        """`select` returns a sequence of values for some rows of a segment. Return those at `positions`."""
        if self.recent is None:
            return select(self.base, positions)
        slots = self.slots[positions]
        is_recent = slots >= len(self.base)
        base_values = iter(select(self.base, slots[~is_recent]))
        recent_values = iter(select(self.recent, slots[is_recent] - len(self.base)))
        return [next(recent_values if flag else base_values) for flag in is_recent.tolist()]

    def get_fields(self, positions: Positions, zone: tzinfo) -> list[dict[str, Any]]:
        """Return each row's `id`, `stated_at`, `content` and non-empty details, with dates in local time."""
        texts = self.select_values(
            positions, lambda part, at: get_text_slices(part.texts, part.rows.take(at))
        )
        results: list[dict[str, Any]] = from_json(b"[%b]" % b",".join(texts))
        for fields, row in zip(results, self.rows.take(positions).tolist(), strict=True):
            row_id, _, stated_at, _, expiry, resolved_offset, *_ = row
            utc_offset = fields.pop("utc_offset", None)
            fields["id"] = uuid.UUID(bytes=row_id)
            fields["stated_at"] = datetime.fromtimestamp(
                stated_at, zone if resolved_offset == NO_UTC_OFFSET else get_fixed_zone(resolved_offset)
            )
            if "expires_at" in fields:
                fields["expires_at"] = to_local_time(datetime.fromtimestamp(expiry, UTC), utc_offset, zone)
            if "earlier_dates" in fields:
                dates = map(datetime.fromisoformat, fields["earlier_dates"])
                fields["earlier_dates"] = [to_local_time(date, utc_offset, zone) for date in dates]
        return results

    def get_results(self, positions: Positions, scores: Scores, zone: tzinfo) -> list[dict[str, Any]]:
        """Return `get_fields`, each with its `score` clipped to the range from 0 to 1."""
        results = self.get_fields(positions, zone)
        for fields, score in zip(results, scores.tolist(), strict=True):
            fields["score"] = round(min(1.0, max(0.0, score)), 4)
        return results

    def compute_similarities(self, vector: Vectors) -> Scores:
        """Return the product of each row's unit vector with `vector`."""
        scores: Scores = self.map_segments(lambda part: multiply_quantized(part.vectors, vector))
        scores *= self.rows["scale"]
        return scores

    def compute_similarities_at(self, vector: Vectors, positions: Positions) -> Scores:
        products = self.select_values(positions, lambda part, at: part.vectors.take(at, axis=0) @ vector)
        scores: Scores = np.asarray(products, np.float32) * self.rows["scale"][positions]
        return scores

    def score_keyword_overlap(self, query_hashes: NDArray[np.uint32]) -> Scores:
        """Score each row by the IDF of the keywords it shares with the query. One unique keyword scores 1."""
        row_count = len(self)
        matches: list[NDArray[Any]] = self.base.find_keyword_rows(query_hashes)
        if self.recent is not None:
            by_slot, recent_matches = self.positions_by_slot, self.recent.find_keyword_rows(query_hashes)
            matches = [
                np.concatenate([by_slot[in_base], by_slot[len(self.base) :][in_recent]])
                for in_base, in_recent in zip(matches, recent_matches, strict=True)
            ]
            matches = [positions[positions >= 0] for positions in matches]
        unit = math.log((row_count + 1) / 0.75) * math.sqrt(len(query_hashes))
        if not (counts := [len(positions) for positions in matches]):
            return np.zeros(row_count, np.float32)
        weights = np.array([math.log((row_count + 1) / (count + 0.5)) / unit for count in counts])
        return np.bincount(np.concatenate(matches), weights.repeat(counts), row_count).astype(np.float32)


def select_top_k(scores: Scores, limit: int) -> Positions:
    """Return the positions of the `limit` highest scores, descending. Ties go to the later row."""
    top = scores.argpartition(-limit)[-limit:] if 0 < limit < len(scores) else np.arange(len(scores))
    return top[np.lexsort((top, scores[top]))[::-1]][:limit]


def select_eligible(scores: Scores, is_eligible: NDArray[np.bool_], limit: int) -> Positions:
    """Like `select_top_k`, among the rows for which `is_eligible` is true."""
    positions = is_eligible.nonzero()[0]
    if len(positions) == len(scores):
        return select_top_k(scores, limit)
    return positions[select_top_k(scores[positions], limit)] if len(positions) else positions
