"""Searching the current and earlier texts of truths, each with the dates between which it held."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import numpy as np
from django.conf import settings
from django.db.models import Prefetch

from inference.embedder import Vectors, load_embedder
from memories.index import Index
from memories.index_segment import IndexEntry, Segment
from memories.local_time import to_local_time
from memories.models import Memory
from memories.periods import Period
from owners.models import Owner
from retrieval.filters import SearchFilter
from retrieval.query import Query, build_query, record_accesses
from retrieval.situations import compute_situation_features
from retrieval.truths import TRUTH_INDEX, FoundTruth, build_truth_results, score_relevance
from truths.models import Revision, Truth

MAX_CHANGED_TRUTHS = 300
OTHER_PERIOD_FACTOR = 0.6  # for a version that did not hold in the period that the query mentions
ENDING_CAUSES = (Revision.Cause.REPLACED, Revision.Cause.ENDED, Revision.Cause.EDITED)


@dataclass
class TruthVersion(FoundTruth):
    """`id` is the truth's, which all its versions share."""

    status: str  # "active" or "superseded"
    held_from: datetime
    held_until: datetime | None


def search_truth_history(
    owner: Owner,
    text: str,
    limit: int,
    conversation_id: str | None,
    version: int | None,
    search_filter: SearchFilter,
) -> list[TruthVersion]:
    """A period, in `search_filter` or in `text`, applies to the dates between which a version held."""
    query = build_query(owner, text, [TRUTH_INDEX], conversation_id, version, search_filter)
    index = query.get_index(TRUTH_INDEX)
    positions = np.flatnonzero(search_filter.match_categories(index))
    past_versions = load_past_versions(query)
    start_times = {past.id: past.held_until for past in past_versions if past.held_until}
    versions = [
        TruthVersion(
            **vars(truth),
            status="active",
            held_from=start_times.get(truth.id, truth.stated_at),
            held_until=None,
        )
        for truth in build_truth_results(index, query, positions, score_relevance(index, query))
    ] + past_versions

    def was_active_in(item: TruthVersion, period: Period | None) -> bool:
        return period is None or period.overlaps(item.held_from, item.held_until or query.now)

    versions = [item for item in versions if was_active_in(item, search_filter.period)]
    versions.sort(
        key=lambda item: -item.score * (1 if was_active_in(item, query.period) else OTHER_PERIOD_FACTOR)
    )
    record_accesses(query, truths=[item for item in versions[:limit] if item.status == "active"])
    return versions[:limit]


def load_past_versions(query: Query) -> list[TruthVersion]:
    """Return the scored earlier versions, each truth's in chronological order."""
    memories = Memory.objects.only("stated_at", "earlier_dates", "utc_offset", "deleted_at")
    revisions = Revision.objects.filter(undone_at=None).prefetch_related(
        Prefetch("evidence", memories), Prefetch("displaced", memories)
    )
    changed = Revision.objects.filter(owner=query.owner_id, cause__in=ENDING_CAUSES, undone_at=None)
    truths = (
        Truth.objects.defer_embedding()
        .filter(pk__in=changed.values("truth"), deleted_at=None)
        .filter_categories(query.search_filter.categories)
        .prefetch_related(Prefetch("revisions", revisions))
        .order_by("-stated_at")[:MAX_CHANGED_TRUTHS]
    )
    versions = [item for truth in truths for item in iter_past_versions(truth, query)]
    if versions:
        entries = [
            IndexEntry(bytes(16), row, item.content, item.stated_at, 0, {})
            for row, item in enumerate(versions)
        ]
        vectors = np.array([embed_text(settings.IRIS_EMBEDDING_MODEL, item.content) for item in versions])
        unordered = Segment.from_entries(entries, vectors, compute_situation_features(entries, vectors))
        index = Index(Segment.merge([unordered], np.ones(len(unordered), np.bool_)))
        for row, score in zip(
            index.rows["row_hash"].tolist(), score_relevance(index, query).tolist(), strict=True
        ):
            versions[row].score = round(score, 4)
    return versions


@lru_cache(maxsize=4_096)
def embed_text(model: str, text: str) -> Vectors:
    vector: Vectors = load_embedder(model)([text])[0]
    return vector


def iter_past_versions(truth: Truth, query: Query) -> Iterator[TruthVersion]:
    """Dates are those of the person's statements if there are any, or else of the revisions."""

    def get_dates(memories: list[Memory]) -> list[datetime]:
        return [
            to_local_time(timestamp, memory.utc_offset, query.zone)
            for memory in memories
            for timestamp in (*memory.earlier_dates, memory.stated_at)
        ]

    held_from = None
    for revision in truth.revisions.all():
        changed_at = min(
            get_dates(list(revision.evidence.all())), default=revision.created_at.astimezone(query.zone)
        )
        if revision.cause not in ENDING_CAUSES or not revision.before or revision.before == revision.after:
            held_from = held_from or changed_at
            continue
        displaced = list(revision.displaced.all())
        support_dates = get_dates(displaced)
        if revision.stated_at_before:
            support_dates.append(to_local_time(revision.stated_at_before, None, query.zone))
        start = min([*support_dates, held_from or changed_at, changed_at])
        if not displaced or not all(memory.deleted_at for memory in displaced):
            yield TruthVersion(
                id=truth.pk,
                score=0,
                stated_at=max(support_dates, default=start),
                content=revision.before,
                type=truth.type,
                category=truth.category,
                source=truth.source,
                pinned=False,
                disputed=False,
                proposals=[],
                status="superseded",
                held_from=start,
                held_until=changed_at,
            )
        held_from = changed_at
