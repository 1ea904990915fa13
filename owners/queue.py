"""Enqueuing Celery tasks. A task is only a notification: pending work is stored on the rows."""

import logging
import os
import threading
import time
import uuid
from functools import cache, partial

from celery import current_app
from django.db import transaction

WEIGH_TASK = "distillation.weigh_owner"
DISTILL_TASK = "distillation.distil_owner"
EXTRACT_TASK = "distillation.extract_owner"
DEBOUNCE_SECONDS = 0.25

logger = logging.getLogger(__name__)


class Outbox:
    """Sends tasks from a thread, so that writes never block on the broker and bursts are coalesced.

    The sweep recovers the work of tasks that are unsent at exit.
    """

    def __init__(self) -> None:
        self.pending_tasks: set[tuple[str, uuid.UUID]] = set()
        self.has_tasks = threading.Event()
        threading.Thread(target=self.run, name="outbox", daemon=True).start()

    def add(self, task: str, owner_id: uuid.UUID) -> None:
        self.pending_tasks.add((task, owner_id))
        self.has_tasks.set()

    def run(self) -> None:
        while self.has_tasks.wait():
            time.sleep(DEBOUNCE_SECONDS)
            self.has_tasks.clear()
            while self.pending_tasks:
                send_task(*self.pending_tasks.pop())


get_outbox = cache(Outbox)
os.register_at_fork(after_in_child=get_outbox.cache_clear)  # a thread does not survive a fork


def enqueue_task(task: str, owner_id: uuid.UUID) -> None:
    transaction.on_commit(partial(get_outbox().add, task, owner_id))


def send_task(task: str, owner_id: uuid.UUID) -> None:
    try:
        current_app.send_task(task, [str(owner_id)], retry=False)
    except Exception as error:  # each transport raises its own types, and the sweep recovers the work
        logger.warning(
            "Sending %s to the broker failed (%s). The work stays pending.", task, type(error).__name__
        )
