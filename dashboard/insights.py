"""Insights, the index page of the admin."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Avg, Count, F, Max, Q, QuerySet, Sum
from django.db.models.functions import Least, TruncDate
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from conflicts.models import Conflict
from dashboard.forms import CATEGORY_CHOICES, TYPE_CHOICES
from dashboard.review import STATUS_CHOICES
from dashboard.scope import OwnerScope, get_scope
from dashboard.statuses import get_run_outcomes
from dashboard.view_helpers import render_page
from distillation.models import Run
from memories.models import Change, Memory
from owners.changes import Role
from truths.models import Revision, Truth

LIST_SIZE = 6
CHART_DAYS = 14

Chart = dict[str, Any]


def build_bar_chart(rows: QuerySet[Any], field: str, labels: Iterable[tuple[Any, str]]) -> Chart:
    counts = dict(rows.order_by().values_list(field).annotate(Count("pk")))
    bars = [(label, counts.get(value, 0)) for value, label in labels]
    return {"bars": bars, "total": sum(count for _, count in bars)}


def sort_bars(chart: Chart) -> Chart:
    return chart | {"bars": sorted(chart["bars"], key=lambda bar: -bar[1])}


def get_truth_stats(scope: OwnerScope) -> dict[str, Any]:
    truths = scope.filter_for_stats(Truth.objects.active())
    truth_rows = truths.defer_embedding().with_usage_status().prefetch_related("owner")
    refined = Q(generation__gt=0)
    totals = truths.aggregate(
        total=Count("pk"),
        pins=Count("pk", filter=Q(pinned=True)),
        refined=Count("pk", filter=refined),
        refinements=Sum("generation", default=0),
        mean_refinements=Avg("generation", filter=refined, default=0.0),
        top=Max("generation", default=0),
    )
    generations = range(max(totals["top"], min(settings.IRIS_MAX_GENERATION, 5)) + 1)
    scored = truths.exclude(score=None).annotate(decile=Least(F("score") / 10, 9))
    is_this_week = Q(created_at__gte=timezone.now() - timedelta(days=7))
    return {
        **totals,
        "changed": scope.filter_for_stats(
            Revision.objects.filter(is_this_week).exclude(role=Role.PERSON)
        ).count()
        + scope.filter_for_stats(Change.objects.filter(is_this_week)).count(),
        "most_accessed": truth_rows.order_by(F("access_count").desc(), "-pinned", "id")[:LIST_SIZE],
        "newest": truth_rows.order_by("-created_at", "-id")[:LIST_SIZE],
        "most_evolved": truth_rows.filter(refined).order_by("-generation", "-id").first(),
        "sources": build_bar_chart(truths, "source", Truth.Source.choices),
        "categories": sort_bars(build_bar_chart(truths, "category", CATEGORY_CHOICES)),
        "types": sort_bars(build_bar_chart(truths, "type", TYPE_CHOICES)),
        "generations": build_bar_chart(
            truths, "generation", ((number, str(number)) for number in generations)
        ),
        "scores": build_bar_chart(scored, "decile", ((decile, f"{decile * 10}+") for decile in range(10))),
    }


def get_conflict_stats(scope: OwnerScope) -> dict[str, Any]:
    open_conflicts = scope.filter_selected(Conflict.objects.open())
    return {
        "outcomes": build_bar_chart(scope.filter_for_stats(Conflict.objects.all()), "status", STATUS_CHOICES),
        "open_count": open_conflicts.count(),
        "first_conflict": open_conflicts.order_by("id").first(),
    }


def get_run_stats(scope: OwnerScope) -> dict[str, Any]:
    runs = scope.filter_for_stats(Run.objects.exclude(owner=None))
    days = [timezone.localdate() - timedelta(days=offset) for offset in reversed(range(CHART_DAYS))]
    recent = runs.filter(started_at__date__gte=days[0]).annotate(day=TruncDate("started_at"))
    sums = recent.values_list("day").annotate(
        Sum("judge_calls"), tokens=Sum(F("input_tokens") + F("output_tokens"))
    )
    calls = {day: count for day, count, _ in sums}
    return {
        "calls": {"bars": [(f"{day.day} {day:%b}", calls.get(day, 0)) for day in days]},
        "judge_calls": sum(calls.values()),
        "tokens": sum(tokens for _, _, tokens in sums),
        "days": CHART_DAYS,
        "run_outcomes": get_run_outcomes(list(runs.order_by("-id").prefetch_related("owner")[:4])),
    }


def show_insights(request: HttpRequest) -> HttpResponse:
    scope, has_perm = get_scope(request), request.user.has_perm
    if not has_perm("truths.view_truth") or not (scope.owners or scope.is_superuser):
        return render_page(request, "no_access", "Welcome")
    context = get_truth_stats(scope)
    if has_perm("memories.view_memory"):
        context["memories"] = scope.filter_for_stats(Memory.objects.active()).count()
    if has_perm("conflicts.view_conflict"):
        context |= get_conflict_stats(scope)
    if has_perm("distillation.view_run"):
        context |= get_run_stats(scope)
    return render_page(request, "insights", "Insights", **context)
