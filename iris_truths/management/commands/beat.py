from typing import Any

from django.core.management.base import BaseCommand

from distillation.background import register_roles
from iris_truths.celery import app
from iris_truths.database import require_database
from iris_truths.processes import terminate_with_parent


class Command(BaseCommand):
    help = "Runs Celery beat, which starts the scheduled tasks. One is enough for any number of workers."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        terminate_with_parent()
        require_database()
        register_roles(["beat"])
        app.Beat(quiet=True).run()
