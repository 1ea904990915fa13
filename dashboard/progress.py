"""Live progress of an import and of a distillation run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.db.models import Count, Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from dashboard.scope import get_scope
from dashboard.view_helpers import render_page, render_partial, require_permissions
from distillation.background import get_running_roles
from distillation.models import Run
from importexport.importing import Progress, ProgressCallback
from memories.models import Memory, Message

# The time to weigh and promote a memory, relative to the time to read a message, as measured for the local
# judge with `benchmarks.first_import`: about 190 ms and 35 ms.
WEIGHING_COST = 5
MIN_SAMPLE_SECONDS = 3


def estimate_remaining_seconds(elapsed_seconds: float, completed: float, remaining: float) -> int | None:
    """Extrapolate linearly. Return None until there is a rate to measure."""
    if not completed or not remaining or elapsed_seconds < MIN_SAMPLE_SECONDS:
        return None
    return round(elapsed_seconds * remaining / completed)


def get_import_prefix(request: HttpRequest) -> str:
    return f"iris-import:{request.user.pk}:"


@contextmanager
def publish_import_progress(request: HttpRequest) -> Iterator[ProgressCallback]:
    """Yield a callback that writes the progress to this connection's `application_name`.

    Unlike a row, that is visible to other processes during the import's transaction, and ends with a crash.
    """
    step_started_at: dict[str, float] = {}

    def publish_progress(progress: Progress) -> None:
        elapsed_seconds = time.monotonic() - step_started_at.setdefault(progress.step, time.monotonic())
        name = f"{progress.step}:{progress.done}:{progress.total or 0}:{elapsed_seconds:.0f}"
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT set_config('application_name', %s, false)", [get_import_prefix(request) + name]
            )

    try:
        yield publish_progress
    finally:
        with connection.cursor() as cursor:
            cursor.execute("RESET application_name")


def show_import_progress(request: HttpRequest) -> HttpResponse:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT application_name FROM pg_stat_activity "
            "WHERE datname = current_database() AND starts_with(application_name, %s)",
            [get_import_prefix(request)],
        )
        row = cursor.fetchone()
    if not row:
        return render_partial(request, "import_progress", step="Reading")
    step, *numbers = row[0].removeprefix(get_import_prefix(request)).split(":")
    completed, total, elapsed_seconds = map(int, numbers)
    seconds = estimate_remaining_seconds(elapsed_seconds, completed, max(0, total - completed))
    percent = total and round(100 * completed / total)
    return render_partial(
        request, "import_progress", step=step, done=completed, total=total, percent=percent, seconds=seconds
    )


@dataclass
class RunProgress:
    pending_messages: int
    pending_memories: int
    read_messages: int = 0
    percent: int = 0
    remaining_seconds: int | None = None


def get_run_progress(request: HttpRequest, run: Run | None) -> RunProgress:
    """Rows that have failed are not counted as pending, because the run does not wait for them."""
    scope = get_scope(request)
    progress = RunProgress(
        *(
            scope.filter_selected(model.objects.pending_for(settings.IRIS_JUDGE)).filter(problem="").count()
            for model in (Message, Memory)
        )
    )
    if not run:
        return progress
    read = Message.objects.filter(owner=run.owner_id, read_at__gte=run.started_at).aggregate(
        count=Count("pk"), last=Max("read_at", default=run.started_at)
    )
    progress.read_messages = read["count"]
    expected_memories = progress.pending_messages * run.extracted / max(1, read["count"])
    remaining = progress.pending_messages + WEIGHING_COST * (progress.pending_memories + expected_memories)
    completed = read["count"] + WEIGHING_COST * run.weighed
    progress.percent = min(99, int(100 * completed / max(1, completed + remaining)))
    elapsed: timedelta = timezone.now() - run.started_at
    if run.weighed and not progress.pending_messages:  # the rate of weighing can now be measured directly
        elapsed, completed = timezone.now() - read["last"], WEIGHING_COST * run.weighed
    progress.remaining_seconds = estimate_remaining_seconds(elapsed.total_seconds(), completed, remaining)
    return progress


def show_run_progress(request: HttpRequest) -> HttpResponse:
    """Redirect to the Profile once the selected owner has no scheduled run and no pending work."""
    require_permissions(request, "distillation.view_run")
    if not (owner := get_scope(request).owner):
        return redirect("admin:distillation_run_changelist")
    run = owner.runs.filter(due_at__isnull=False).first()
    progress = get_run_progress(request, run)
    if not run and not progress.pending_messages and not progress.pending_memories:
        return redirect("admin:profile")
    return render_page(
        request, "progress", "Distilling", run=run, progress=progress, has_workers=bool(get_running_roles())
    )
