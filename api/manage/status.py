from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import QuerySet, Sum
from django.utils import timezone
from ninja import Router
from pydantic import Field

from api.auth import Request
from api.responses import ResponseModel
from conflicts.models import Conflict
from distillation.background import WORKER_ROLES, get_running_roles
from distillation.backlog import get_backlog
from distillation.judges import get_tokens_used_today
from distillation.models import Run

MAX_PROBLEMS = 10

router = Router(tags=["owner"])


class LastRun(ResponseModel):
    trigger: str
    started_at: datetime
    finished_at: datetime | None
    error: str


class Status(ResponseModel):
    judge: str
    workers_running: bool
    pending: int = Field(description="Memories, truths and messages that the judge has yet to process.")
    oldest_pending_at: datetime | None
    failed: int = Field(description="Pending items whose last attempt failed.")
    problems: list[str] = Field(description="The most frequent error messages of the failed items.")
    abstained: int = Field(description="Items in a language that the current judge does not support.")
    open_conflicts: int
    tokens_today: int
    daily_token_limit: int = Field(description="Shared by all owners.")
    last_run: LastRun | None


@router.get("/status", response=Status)
def read_status(request: Request) -> Status:
    """The state of background work. An all-owners key without `X-Iris-Owner` gets totals for all owners."""
    all_owners = not request.auth.name

    def filter_by_owner(rows: QuerySet[Any]) -> QuerySet[Any]:
        return rows if all_owners else request.auth.filter_by_owner(rows)

    backlog = get_backlog(filter_by_owner)
    runs = filter_by_owner(Run.objects.order_by("started_at"))
    todays_runs = runs.filter(started_at__date=timezone.localdate())
    token_sum = Sum("input_tokens", default=0) + Sum("output_tokens", default=0)
    return Status(
        judge=settings.IRIS_JUDGE,
        workers_running=get_running_roles() >= WORKER_ROLES,
        pending=backlog.pending,
        oldest_pending_at=backlog.oldest,
        failed=backlog.problems.total(),
        problems=[problem for problem, _ in backlog.problems.most_common(MAX_PROBLEMS)],
        abstained=backlog.abstained,
        open_conflicts=filter_by_owner(Conflict.objects.open()).count(),
        tokens_today=get_tokens_used_today()
        if all_owners
        else todays_runs.aggregate(tokens=token_sum)["tokens"],
        daily_token_limit=settings.IRIS_DAILY_TOKEN_LIMIT,
        last_run=runs.last(),
    )
