"""Celery tasks. Each takes only ids, does a bounded amount of work, and is idempotent."""

import logging
import time
import uuid
from collections.abc import Iterable
from datetime import timedelta
from functools import partial

from celery import shared_task
from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from curation.erasure import erase_expired
from distillation.background import count_running_roles
from distillation.job import Job
from distillation.large_imports import can_share_extraction
from distillation.models import Run
from distillation.runs import (
    ALL_STEPS,
    EXTRACTION_STEPS,
    WEIGHING_STEPS,
    RunStoppedError,
    finish_run,
    get_changed_owners,
    run_steps,
)
from distillation.schedule import NIGHTLY_TASK, is_nightly_run_due
from memories.models import Memory, Message
from owners.models import Owner
from owners.queue import DISTILL_TASK, EXTRACT_TASK, WEIGH_TASK, enqueue_task, send_task
from truths.accesses import flush_accesses
from truths.models import Truth

BATCHES_PER_TASK = 3
MAX_TASK_SECONDS = 120
RUN_LEASE_DURATION = timedelta(minutes=5)

logger = logging.getLogger(__name__)


def build_due_filter() -> Q:
    return Q(due_at__lte=timezone.now())


def build_not_deferred_filter() -> Q:
    return build_due_filter() | Q(due_at=None)


def get_due_owner_ids() -> set[uuid.UUID]:
    return {
        owner_id
        for model in (Memory, Truth, Message)
        for owner_id in model.objects.pending()
        .filter(build_due_filter())
        .values_list("owner", flat=True)
        .distinct()
    }


def weigh_chunk(owner_id: uuid.UUID) -> bool:
    """Process up to BATCHES_PER_TASK batches of the owner's due rows. Return True if more remain."""
    due_querysets = (
        model.objects.pending().filter(build_due_filter(), owner=owner_id)
        for model in (Memory, Truth, Message)
    )
    owner = Owner.objects.filter(pk=owner_id).first()
    if not owner or not any(rows.exists() for rows in due_querysets):
        return False  # an earlier task processed them
    runs_today = owner.runs.filter(trigger=Run.Trigger.FRESH, started_at__date=timezone.localdate())
    run = runs_today.first() or owner.runs.create(trigger=Run.Trigger.FRESH, judge=settings.IRIS_JUDGE)
    try:
        return not run_steps(Job(owner, build_due_filter), run, WEIGHING_STEPS, BATCHES_PER_TASK)
    except RunStoppedError as error:
        logger.warning("Weighing stopped for owner %s: %s", owner_id, str(error))
        return False
    finally:
        finish_run(run)


def distill_chunk(owner_id: uuid.UUID) -> bool:
    """Continue the owner's scheduled run for up to BATCHES_PER_TASK batches. Return True if more remain."""
    scheduled_runs = Run.objects.filter(owner=owner_id, due_at__isnull=False)
    run = scheduled_runs.select_related("owner").first()
    if not run or not run.owner:
        return False
    scheduled_runs.update(due_at=timezone.now() + RUN_LEASE_DURATION)
    job = Job(run.owner, build_not_deferred_filter)
    if can_share_extraction(job):
        for _ in range(count_running_roles()["bulk"] - 1):
            send_task(EXTRACT_TASK, owner_id)
    try:
        if not run_steps(job, run, ALL_STEPS, BATCHES_PER_TASK):
            return True
    except RunStoppedError as error:
        logger.warning("Distillation stopped for owner %s: %s", owner_id, str(error))
    else:
        finish_run(run)
    return False


def extract_chunk(owner_id: uuid.UUID) -> None:
    """Extract up to BATCHES_PER_TASK batches for the scheduled run, which another worker is continuing."""
    run = Run.objects.filter(owner=owner_id, due_at__isnull=False).select_related("owner").first()
    if not run or not run.owner:
        return
    try:
        run_steps(Job(run.owner, build_not_deferred_filter), run, EXTRACTION_STEPS, BATCHES_PER_TASK)
    except RunStoppedError as error:
        logger.warning("Extraction stopped for owner %s: %s", owner_id, str(error))


def schedule_runs(owner_ids: Iterable[uuid.UUID], trigger: Run.Trigger) -> None:
    """A unique constraint skips each owner who already has a scheduled run."""
    now = timezone.now()
    runs = (
        Run(owner_id=owner_id, trigger=trigger, judge=settings.IRIS_JUDGE, due_at=now)
        for owner_id in owner_ids
    )
    Run.objects.bulk_create(runs, batch_size=1000, ignore_conflicts=True)


def claim_runs() -> list[uuid.UUID]:
    """Lease the scheduled runs that have no current lease, and return their owners' ids."""
    due_runs = Run.objects.filter(build_due_filter())
    owner_ids = [owner_id for owner_id in due_runs.values_list("owner", flat=True) if owner_id]
    due_runs.filter(owner__in=owner_ids).update(due_at=timezone.now() + RUN_LEASE_DURATION)
    return owner_ids


def request_manual_run(owner: Owner) -> None:
    """Schedule a background run for `owner`, and make their failed rows due now."""
    for model in (Memory, Truth, Message):
        model.objects.failed().filter(owner=owner).update(due_at=timezone.now())
    schedule_runs([owner.pk], Run.Trigger.MANUAL)
    enqueue_task(DISTILL_TASK, owner.pk)


@transaction.atomic
def start_nightly_run_if_due(sent_by_beat: bool = False) -> None:
    if is_nightly_run_due(sent_by_beat):
        schedule_runs(get_changed_owners().values_list("pk", flat=True), Run.Trigger.NIGHTLY)
        Run.objects.create(trigger=Run.Trigger.NIGHTLY, judge=settings.IRIS_JUDGE, finished_at=timezone.now())


def run_maintenance() -> None:
    """An error in one operation must not block the others, or the owners' pending work."""
    for operation in (partial(flush_accesses, wait=False), erase_expired, start_nightly_run_if_due):
        try:
            operation()
        except Exception:
            logger.exception("A maintenance operation failed. The next sweep retries it.")


@shared_task(name=WEIGH_TASK)
def weigh_owner(owner_id: str) -> None:
    if weigh_chunk(uuid.UUID(owner_id)):
        enqueue_task(WEIGH_TASK, uuid.UUID(owner_id))


@shared_task(name=DISTILL_TASK)
def distill_owner(owner_id: str) -> None:
    deadline = time.monotonic() + MAX_TASK_SECONDS
    while distill_chunk(uuid.UUID(owner_id)):
        # Another worker could take the next task, and would lack the local judge's cached results.
        should_continue = settings.IRIS_JUDGE == "local" and count_running_roles()["bulk"] > 1
        if not should_continue or time.monotonic() > deadline:
            # Requeuing lets other owners' tasks run between the chunks of a large owner.
            send_task(DISTILL_TASK, uuid.UUID(owner_id))
            return


@shared_task(name=EXTRACT_TASK)
def extract_owner(owner_id: str) -> None:
    extract_chunk(uuid.UUID(owner_id))


@shared_task(name=NIGHTLY_TASK)
def run_nightly() -> None:
    """Beat also sends this after an edit of the schedule, and it can wait in the queue behind the sweep."""
    start_nightly_run_if_due(sent_by_beat=True)
    for owner_id in claim_runs():
        enqueue_task(DISTILL_TASK, owner_id)


@shared_task(name="distillation.sweep")
def enqueue_pending_work() -> None:
    """The sweep: enqueue due work that has no task, such as a retry or a missed nightly run."""
    run_maintenance()
    for owner_id in get_due_owner_ids():
        enqueue_task(WEIGH_TASK, owner_id)
    for owner_id in claim_runs():
        enqueue_task(DISTILL_TASK, owner_id)


def run_pending_work_inline() -> None:
    """Do the work of the sweep and both workers in this process, without a broker."""
    run_maintenance()
    claimed_owner_ids = claim_runs()
    while True:
        for owner_id in get_due_owner_ids():
            while weigh_chunk(owner_id):
                pass
        if not claimed_owner_ids:
            return
        claimed_owner_ids = [owner_id for owner_id in claimed_owner_ids if distill_chunk(owner_id)]
