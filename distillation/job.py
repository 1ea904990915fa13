"""The state of one owner's distillation in one process: the judge, cached verdicts, counts and failures."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, TypeVar

from django.db.models import Q
from django.utils import timezone

from distillation.isolation import RUN_ERRORS, TooManyFailuresError, map_isolated
from distillation.judges import check_budget, load_judge, record_token_usage
from distillation.shortlist import SimilarityPool
from inference.judge import (
    Abstention,
    Appraisal,
    Claim,
    Comparison,
    Failure,
    Judge,
    JudgeContext,
    JudgeMisconfigured,
    JudgeUnavailable,
    Pair,
    Relation,
)
from memories.base_models import PendingWorkModel
from memories.text import normalize_text
from owners.models import Owner

BATCH_SIZE = 50
INITIAL_RETRY_DELAY = timedelta(minutes=1)
MAX_RETRY_DELAY = timedelta(days=1)
MAX_FAILURES = 200
MAX_CACHED_VERDICTS = 20_000
CONTROL_CLAIM = Claim("I live in a town.")  # every judge can read it

Item = TypeVar("Item")
Result = TypeVar("Result")
Row = TypeVar("Row", bound=PendingWorkModel)


@dataclass(frozen=True)
class Event:
    """An outcome for the command's report. It contains user text, so it is never stored."""

    kind: str  # a key of Job.counts
    text: str
    outcome: str = ""
    reason: str = ""


class VerdictPendingError(Exception):
    """A required verdict is not cached, because a text changed. The next batch requests it."""


class VerdictFailedError(Exception):
    """The judge returned a Failure for a required pair."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.reason)
        self.culprit = failure.culprit


class Job:
    def __init__(
        self,
        owner: Owner,
        scope: Callable[[], Q] = Q,
        on_event: Callable[[Event], None] = lambda event: None,
        is_dry_run: bool = False,
    ) -> None:
        self.owner = owner
        self.scope = scope  # builds the filter on pending rows
        self.on_event = on_event
        self.is_dry_run = is_dry_run
        self.judge_context = JudgeContext(owner_name=owner.name)
        self.counts: Counter[str] = Counter()
        self.recorded_counts: Counter[str] = Counter()
        self.problems: dict[str, None] = {}
        self.failed_ids: set[uuid.UUID] = set()
        self.verdicts: dict[Pair, Comparison | Abstention | Failure] = {}
        self.requested_pairs: dict[Pair, None] = {}
        self.appraisals: dict[Claim, Appraisal | Abstention | Failure] = {}
        self.pools: defaultdict[str, SimilarityPool[Any]] = defaultdict(SimilarityPool)
        self.batch: Sequence[PendingWorkModel] = []  # the rows that the current step selected
        self.retry_ids: set[uuid.UUID] | None = None  # restricts the batch while a failed step is bisected

    @cached_property
    def judge(self) -> Judge:
        return load_judge()

    @property
    def processed_count(self) -> int:
        return self.counts["weighed"] + self.counts["candidates"]

    def report(self, events: Iterable[Event]) -> None:
        for event in events:
            self.counts[event.kind] += 1
            self.on_event(event)

    def select_batch(self, rows: Iterable[Row]) -> list[Row]:
        """Return the `rows` to process. Every step calls this first, so that `run_step` can bisect them."""
        batch = [row for row in rows if self.retry_ids is None or row.pk in self.retry_ids]
        self.batch = batch
        return batch

    def run_step(self, step: "Step") -> bool:
        """Return whether `step` had work. If it raises, rerun it on subsets and fail the rows that raise."""
        self.batch, self.retry_ids = [], None
        try:
            return step(self)
        except RUN_ERRORS:
            raise
        except Exception:
            if not self.batch:
                raise

        def rerun_step(rows: Sequence[PendingWorkModel]) -> None:
            self.retry_ids = {row.pk for row in rows}
            step(self)

        self.process_isolated(rerun_step, self.batch)
        return True

    def process_isolated(self, process: Callable[[Sequence[Row]], None], rows: Sequence[Row]) -> None:
        """Call `process` on `rows`, and record a failure for each row that makes it raise."""

        def process_subset(subset: Sequence[Row]) -> list[None]:
            process(subset)
            return [None] * len(subset)

        for row, failure in zip(rows, map_isolated(process_subset, rows), strict=True):
            if failure:
                self.record_failure(row, failure.reason)

    def call_judge(
        self,
        method: Callable[[Sequence[Item], JudgeContext], list[Result]],
        items: Sequence[Item],
        rows: Sequence[PendingWorkModel],
    ) -> list[Result | Failure]:
        """Call the judge's `method` on `items`. If the judge is unavailable, record the error on `rows`."""
        if not items:
            return []
        usage = self.judge_context.usage
        initial_token_count = usage.input_tokens + usage.output_tokens
        try:
            check_budget()
            return map_isolated(lambda subset: method(subset, self.judge_context), items)
        except (JudgeUnavailable, JudgeMisconfigured) as error:
            for row in rows:
                self.schedule_retry(row, str(error), attempts=row.attempts)
            raise
        finally:
            record_token_usage(usage.input_tokens + usage.output_tokens - initial_token_count)

    def appraise(self, claims: Iterable[Claim], rows: Sequence[PendingWorkModel]) -> None:
        """Cache the missing appraisals for `claims`, in one call."""
        missing = [claim for claim in dict.fromkeys(claims) if claim not in self.appraisals]
        self.appraisals.update(zip(missing, self.call_judge(self.judge.appraise, missing, rows), strict=True))

    def compare(self, pairs: Iterable[Pair], rows: Sequence[PendingWorkModel]) -> None:
        """Cache the missing verdicts for `pairs` and `requested_pairs`, in one call."""
        if not self.requested_pairs and len(self.verdicts) > MAX_CACHED_VERDICTS:  # no row is deferred
            self.verdicts.clear()
        unjudged = self.filter_unjudged([*self.requested_pairs, *pairs])
        self.verdicts.update(zip(unjudged, self.call_judge(self.judge.compare, unjudged, rows), strict=True))
        self.requested_pairs.clear()
        if self.judge.name == "local":  # an LLM judge sets `culprit` itself, with fewer calls
            self.identify_culprits(unjudged, rows)

    def identify_culprits(self, pairs: Sequence[Pair], rows: Sequence[PendingWorkModel]) -> None:
        """Compare each side of a failed pair with CONTROL_CLAIM, so that only the side at fault fails."""
        failures = {
            pair: verdict
            for pair in pairs
            if isinstance(verdict := self.verdicts[pair], Failure) and verdict.culprit is None
        }
        probes = {Pair(pair.existing, CONTROL_CLAIM): pair.existing for pair in failures}
        probes |= {Pair(CONTROL_CLAIM, pair.new): pair.new for pair in failures}
        results = zip(probes.values(), self.call_judge(self.judge.compare, list(probes), rows), strict=True)
        culprits = {claim for claim, result in results if isinstance(result, Failure)}
        for pair, failure in failures.items():
            if len(sides := culprits & {pair.existing, pair.new}) == 1:
                self.verdicts[pair] = replace(failure, culprit=sides.pop())

    def get_verdict(self, existing: Claim, new: Claim, agreement_only: bool = False) -> Comparison:
        """Read the cache, which is keyed by text. This never calls the judge, so it is safe under a lock."""
        if normalize_text(existing.text) == normalize_text(new.text):
            return Comparison(Relation.CONFIRMS, same=True)
        pair = Pair(existing, new, agreement_only)
        verdict = self.verdicts.get(pair)
        if verdict is None:
            self.requested_pairs[pair] = None
            raise VerdictPendingError
        if isinstance(verdict, Failure):
            raise VerdictFailedError(verdict)
        return Comparison(Relation.UNRELATED) if isinstance(verdict, Abstention) else verdict

    def get_verdicts(self, existing: Iterable[Claim], new: Claim) -> list[Comparison]:
        """Like `get_verdict` for several claims, but request all missing verdicts before raising."""
        pairs = [Pair(claim, new) for claim in existing]
        self.requested_pairs.update(dict.fromkeys(self.filter_unjudged(pairs)))
        return [self.get_verdict(pair.existing, new) for pair in pairs]

    def filter_unjudged(self, pairs: Iterable[Pair]) -> list[Pair]:
        return [
            pair
            for pair in dict.fromkeys(pairs)
            if pair not in self.verdicts
            and normalize_text(pair.existing.text) != normalize_text(pair.new.text)
        ]

    def record_failure(self, row: PendingWorkModel, reason: str) -> None:
        """Leave `row` pending with `reason` as its problem, and exclude it from the rest of this job."""
        if row.pk not in self.failed_ids:
            self.schedule_retry(row, reason, attempts=row.attempts + 1)
        if len(self.failed_ids) > MAX_FAILURES:
            raise TooManyFailuresError(f"More than {MAX_FAILURES} items failed, so this owner's run stopped.")

    def schedule_retry(self, row: PendingWorkModel, reason: str, attempts: int) -> None:
        delay = min(INITIAL_RETRY_DELAY * 2 ** min(attempts, 20), MAX_RETRY_DELAY)
        update_work_state(
            row, pending=row.pending or 1, attempts=attempts, problem=reason, due_at=timezone.now() + delay
        )
        self.failed_ids.add(row.pk)
        self.problems[reason] = None
        self.counts["failed"] += 1

    def record_abstention(self, row: PendingWorkModel, text: str) -> None:
        update_work_state(
            row, pending=row.pending or 1, abstained_by=self.judge.name, due_at=None, attempts=0, problem=""
        )
        self.report(
            [Event("abstained", text, reason=f"The {self.judge.name} judge does not read this language.")]
        )


Step = Callable[[Job], bool]


def update_work_state(row: PendingWorkModel, **fields: Any) -> None:
    """Write `fields`, unless `row` was requeued after it was read."""
    type(row)._default_manager.filter(pk=row.pk, pending=row.pending).update(**fields)
