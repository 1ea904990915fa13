"""The order of the steps while many of an owner's messages are pending.

The newest conversations are distilled first, so that a profile appears early. After that, weighing takes
priority over extraction, which a second thread and the other workers do meanwhile.
"""

import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.conf import settings
from django.db import connection
from django.db.models import Q

from distillation.extraction import extract_batch, get_pending_messages
from distillation.job import BATCH_SIZE, Job, Step
from distillation.merging import merge_batch
from distillation.promotion import promote_batch
from distillation.weighing import weigh_batch
from memories.models import Memory, Message
from truths.models import Truth

MIN_PENDING_MESSAGES = 500
RECENT_MESSAGE_COUNT = 200
EXTRACTION_BATCHES_PER_WEIGHING = 2  # about every second message gives a memory


def has_large_backlog(job: Job) -> bool:
    return get_pending_messages(job)[MIN_PENDING_MESSAGES - 1 :].exists()


def has_profile(job: Job) -> bool:
    return Truth.objects.filter(owner=job.owner, source=Truth.Source.PROMOTED).exists()


def can_share_extraction(job: Job) -> bool:
    """False before the first profile, which would wait for the weighing of every memory extracted."""
    return has_large_backlog(job) and has_profile(job)


def weigh_while_extracting(job: Job) -> bool:
    """Extraction in a second thread uses the cores that are idle while weighing writes its results."""
    extraction_job = copy.copy(job)  # it shares the counts and failures, and selects its own batches

    def extract_batches() -> None:
        try:
            for _ in range(EXTRACTION_BATCHES_PER_WEIGHING):
                extraction_job.run_step(extract_batch)
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as executor:
        # `run_step` calls this again for each subset of a failed batch.
        extraction = executor.submit(extract_batches) if job.retry_ids is None else None
        has_work = weigh_batch(job)
    if extraction:
        extraction.result()
    return has_work


def select_priority_steps(job: Job) -> Sequence[Step]:
    """Return the steps that precede the usual ones."""
    if not has_large_backlog(job):
        return ()
    if has_profile(job):
        memories = Memory.objects.pending_for(settings.IRIS_JUDGE).filter(job.scope(), owner=job.owner)
        if not memories[BATCH_SIZE - 1 :].exists():
            return ()
        # Another connection would not see a dry run's tables, or an open transaction's rows.
        can_use_thread = job.judge.name == "local" and not (job.is_dry_run or connection.in_atomic_block)
        return (weigh_while_extracting if can_use_thread else weigh_batch,)
    # Whole conversations, because a later message can retract an earlier one.
    newest = Message.objects.filter(owner=job.owner).order_by("-stated_at")[:RECENT_MESSAGE_COUNT]
    is_recent = Q(conversation__in=set(newest.values_list("conversation", flat=True)))
    return (partial(extract_batch, condition=is_recent), weigh_batch, merge_batch, promote_batch)
