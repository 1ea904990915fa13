"""Running the distillation steps for one owner, and recording their progress on a Run."""

import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from django.conf import settings
from django.db import connection
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from distillation.extraction import extract_batch
from distillation.isolation import RUN_ERRORS, SERVICE_ERRORS, describe_exception
from distillation.job import Job, Step
from distillation.large_imports import select_priority_steps
from distillation.mentions import find_mentions_batch
from distillation.merging import merge_batch
from distillation.models import COUNTER_FIELDS, Run
from distillation.promotion import promote_batch
from distillation.requested_promotions import word_promotions_batch
from distillation.weighing import weigh_batch
from inference.local.caching import clear_caches_when_idle
from memories.indexing import check_embedder
from memories.models import Access, Memory, Message, Recollection
from owners.errors import NotFoundError
from owners.models import Owner
from retrieval.recall import update_snapshots
from truths.accesses import flush_accesses
from truths.models import Truth

EXTRACTION_STEPS: Sequence[Step] = (extract_batch,)
WEIGHING_STEPS: Sequence[Step] = (extract_batch, word_promotions_batch, weigh_batch)
ALL_STEPS: Sequence[Step] = (*WEIGHING_STEPS, merge_batch, promote_batch, find_mentions_batch)
MAX_ERRORS = 10
PROMOTION_SETTINGS = (
    "JUDGE",
    "MIN_TOTAL_MEMORIES",
    "MIN_ACCESSES",
    "MIN_SCORE",
    "TOP_PERCENT",
    "MIN_STATEMENTS",
)

logger = logging.getLogger(__name__)


class RunStoppedError(Exception):
    """One owner's run stopped, and its remaining work is still pending. The message contains no user text."""

    @property
    def is_service_error(self) -> bool:
        return isinstance(self.__cause__, SERVICE_ERRORS)


def serialize_promotion_settings() -> str:
    return " ".join(str(getattr(settings, f"IRIS_{name}")) for name in PROMOTION_SETTINGS)


def get_changed_owners() -> QuerySet[Owner]:
    """Return the owners that need a run. Elapsed time is no reason, because scores only decay."""
    accesses = Access.objects.filter(owner=OuterRef("pk"), accessed_at__gte=OuterRef("distilled_at"))
    is_changed = (
        ~Q(distilled_version=F("version"))
        | ~Q(distilled_rules=serialize_promotion_settings())
        | Q(Exists(accesses))
    )
    is_changed |= Q(pk__in=Recollection.objects.values("owner"))
    for model in (Message, Memory, Truth):
        is_changed |= Q(pk__in=model.objects.pending_for(settings.IRIS_JUDGE).values("owner"))
    return Owner.objects.filter(is_changed)


@contextmanager
def acquire_batch_lock(owner_id: uuid.UUID) -> Iterator[None]:
    """Serialize an owner's batches across processes. The advisory lock blocks no write."""
    key = int.from_bytes(owner_id.bytes[8:], signed=True)
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [key])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [key])


@clear_caches_when_idle()
def run_steps(job: Job, run: Run, steps: Sequence[Step], batches: int) -> bool:
    """Run the first of `steps` that has work, up to `batches` times. Return True once no step has work.

    Each batch commits separately, so an interrupted run resumes. Any error is raised as RunStoppedError.
    """
    owner_rows = Owner.objects.filter(pk=job.owner.pk)
    try:
        if not job.recorded_counts:  # once per job, because it scans every row
            for model in (Truth, Memory):
                check_embedder(model.objects.active().filter(owner=job.owner))
        while batches:
            initial_count = job.processed_count
            # Extraction claims its own conversations, so it can run during another worker's batch.
            with nullcontext() if steps is EXTRACTION_STEPS else acquire_batch_lock(job.owner.pk):
                started_at, version = timezone.now(), owner_rows.values_list("version", flat=True).first()
                flush_accesses(job.owner.pk)
                priority_steps = select_priority_steps(job) if steps is ALL_STEPS else ()
                has_work = any(job.run_step(step) for step in (*priority_steps, *steps))
            record_progress(job, run)
            if not has_work:
                if steps is ALL_STEPS and not job.failed_ids and version is not None:
                    owner_rows.update(
                        distilled_at=started_at,
                        distilled_version=version,
                        distilled_rules=serialize_promotion_settings(),
                    )
                    update_snapshots(job.owner.pk)
                return True
            # The verdict cache ends with the job. A batch that only requested verdicts is not counted,
            # or every later job would request the same ones and never finish.
            if job.processed_count > initial_count or not job.requested_pairs:
                batches -= 1
    except NotFoundError:
        return True
    except Exception as error:
        reason = str(error)
        if not isinstance(error, RUN_ERRORS):
            logger.exception("The run for owner %s raised an unexpected error.", job.owner.pk)
            reason = describe_exception(error)
        job.problems[reason] = None
        job.counts["failed"] = job.counts["failed"] or 1
        record_progress(job, run)
        raise RunStoppedError(reason) from error
    return False


def record_progress(job: Job, run: Run) -> None:
    """Add to `run` the increase in `job.counts` since the last call."""
    usage = job.judge_context.usage
    job.counts["judge_calls"] = usage.calls
    job.counts["input_tokens"], job.counts["output_tokens"] = usage.input_tokens, usage.output_tokens
    increase, job.recorded_counts = job.counts - job.recorded_counts, job.counts.copy()
    fields: dict[str, object] = {name: F(name) + increase[name] for name in COUNTER_FIELDS if increase[name]}
    if job.problems:
        fields["error"] = "\n".join(list(job.problems)[-MAX_ERRORS:])
    if fields:
        Run.objects.filter(pk=run.pk).update(**fields)


def finish_run(run: Run) -> None:
    Run.objects.filter(pk=run.pk).update(finished_at=timezone.now(), due_at=None)
