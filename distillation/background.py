"""Detecting the running workers, and an in-process fallback for when they are absent."""

import logging
import os
import threading
import time
from collections import Counter
from contextlib import suppress
from typing import Any

import psycopg
from celery import current_app, signals
from django.db import connection

from inference.hub import ModelUnavailable
from inference.judge import JudgeMisconfigured
from owners.connections import get_connection_parameters
from owners.errors import InvalidRequestError

WORKER_ROLES = {"fresh", "bulk", "beat"}
APPLICATION_NAME_PREFIX = "iris-truths:"
IDLE_SECONDS = 15
DEBOUNCE_SECONDS = 1
# At 19, a busy server would starve a worker that holds the owner's lock, and so delay writes.
NICENESS = 10

logger = logging.getLogger(__name__)


def lower_cpu_priority() -> None:
    """Give web requests priority over this thread and the threads that it starts."""
    os.nice(max(0, NICENESS - os.nice(0)))


def register_roles(roles: list[str]) -> None:
    """Advertise `roles` in a connection's application_name, which disappears when the process exits."""
    parameters = {
        **get_connection_parameters(),
        "application_name": APPLICATION_NAME_PREFIX + ",".join(roles),
    }

    def keep_connection_open() -> None:
        while True:
            with suppress(psycopg.Error), psycopg.connect(**parameters) as role_connection:
                next(role_connection.notifies())  # blocks until the connection breaks
            time.sleep(2)

    threading.Thread(target=keep_connection_open, daemon=True).start()


def get_running_roles() -> set[str]:
    return set(count_running_roles())


def count_running_roles() -> Counter[str]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT application_name FROM pg_stat_activity "
            "WHERE datname = current_database() AND starts_with(application_name, %s)",
            [APPLICATION_NAME_PREFIX],
        )
        return Counter(
            role
            for (name,) in cursor.fetchall()
            for role in name.removeprefix(APPLICATION_NAME_PREFIX).split(",")
        )


def start_fallback_worker() -> None:
    """Start a thread that runs pending work after each write and every IDLE_SECONDS."""
    task_published = threading.Event()

    def notify_worker(**kwargs: Any) -> None:
        task_published.set()

    def run_loop() -> None:
        last_error = ""
        while True:
            has_queued_tasks = task_published.is_set()
            task_published.clear()
            try:
                run_fallback_pass(has_queued_tasks)
                last_error = ""
            except (JudgeMisconfigured, ModelUnavailable, InvalidRequestError) as error:
                if last_error != (last_error := str(error)):
                    logger.error("%s", last_error)
            except Exception:
                logger.exception("Background work failed. It will be tried again.")
                connection.close()
            if task_published.wait(IDLE_SECONDS):
                time.sleep(DEBOUNCE_SECONDS)

    signals.before_task_publish.connect(notify_worker, weak=False)
    threading.Thread(target=run_loop, name="background", daemon=True).start()


def run_fallback_pass(has_queued_tasks: bool) -> None:
    from distillation.tasks import run_pending_work_inline

    running = get_running_roles()
    if running >= WORKER_ROLES:
        return
    run_pending_work_inline()
    if has_queued_tasks and not running:
        current_app.control.purge()  # no worker consumes the queues, so they would grow without bound
