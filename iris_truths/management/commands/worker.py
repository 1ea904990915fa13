import warnings
from argparse import ArgumentParser
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning
from django.core.management.base import BaseCommand

from distillation.background import lower_cpu_priority, register_roles
from iris_truths.celery import app
from iris_truths.database import require_database
from iris_truths.processes import terminate_with_parent

QUEUES = ["fresh", "bulk"]


def enqueue_sweep(**kwargs: Any) -> None:
    """Sweep at startup, so that pending work does not wait for beat's next interval."""
    app.send_task("distillation.sweep")


class Command(BaseCommand):
    help = "Runs one Celery worker, which does one task at a time."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--queue", choices=QUEUES, help="Take only new memories (fresh) or only distillation (bulk)."
        )

    def handle(self, *args: Any, queue: str | None, **options: Any) -> None:
        queues = [queue] if queue else QUEUES
        terminate_with_parent()
        require_database()
        lower_cpu_priority()
        register_roles(queues)
        warnings.simplefilter("ignore", SecurityWarning)  # it concerns pickle as root; only JSON is accepted
        signals.worker_ready.connect(enqueue_sweep)
        worker = app.Worker(queues=queues, quiet=True, without_gossip=True, without_mingle=True)
        worker.start()
        raise SystemExit(worker.exitcode)
