from typing import Any

from django.conf import settings
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from dashboard.changelist import ReadOnlyListAdmin, build_choice_filter, build_field_filter
from dashboard.scope import get_scope
from dashboard.site import site
from dashboard.statuses import get_run_outcomes
from dashboard.view_helpers import redirect_with_message, require_permissions
from distillation.background import get_running_roles
from distillation.backlog import get_backlog
from distillation.judges import get_judge_label, get_tokens_used_today
from distillation.models import Run
from distillation.tasks import request_manual_run
from owners.errors import InvalidRequestError


@admin.register(Run, site=site)
class RunAdmin(ReadOnlyListAdmin):
    template, title = "runs", "Runs"
    list_filter = [
        build_field_filter("trigger", Run.Trigger.choices),
        build_choice_filter(
            "outcome", {"": ("Any outcome", Q()), "errors": ("With errors", ~Q(error="") | Q(failed__gt=0))}
        ),
    ]

    def get_base_queryset(self) -> QuerySet[Run]:
        return Run.objects.exclude(owner=None).order_by("-id")

    def get_extra_context(self, request: HttpRequest, rows: list[Run]) -> dict[str, Any]:
        scope = get_scope(request)
        return {
            "backlog": (backlog := get_backlog(scope.filter_for_stats)),
            "problems": backlog.problems.most_common(5),
            "has_workers": bool(get_running_roles()),
            "run_outcomes": get_run_outcomes(rows),
            "is_live": any(run.due_at for run in rows),
            "judge": get_judge_label(),
            # The budget is shared by all owners, so it would reveal other owners' usage.
            "tokens": get_tokens_used_today() if scope.is_superuser else None,
            "token_limit": settings.IRIS_DAILY_TOKEN_LIMIT,
        }


@require_POST
def start_run_view(request: HttpRequest) -> HttpResponse:
    require_permissions(request, "distillation.add_run")
    names = [name for name in request.POST.getlist("owner") if name.isprintable()]
    if not (owners := list(get_scope(request).visible_owners.filter(name__in=names))):
        raise InvalidRequestError("Choose an owner to distil.")
    for owner in owners:
        request_manual_run(owner)
    page = "progress" if owners == [get_scope(request).owner] else "distillation_run_changelist"
    return redirect_with_message(request, "A run is on its way.", page)
