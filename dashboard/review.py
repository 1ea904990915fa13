"""The conflict review queue, and resolving a conflict."""

import uuid

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation.reopening import reopen_conflict
from dashboard.changelist import ReadOnlyListAdmin, build_field_filter
from dashboard.forms import Form, MultilineField
from dashboard.scope import OwnerScope, get_scope
from dashboard.site import site
from dashboard.view_helpers import (
    get_actor,
    get_post_data,
    redirect_with_message,
    render_page,
    report_errors_on_form,
    require_permissions,
)

QUEUE_PREVIEW_SIZE = 8
STATUS_CHOICES = [(status.value, status.label.capitalize()) for status in Conflict.Status]
RESOLUTION_MESSAGES = {
    Action.ACCEPT: "Accepted.",
    Action.REJECT: "Rejected. The truth stands.",
    Action.MERGE: "Merged. The truth has your wording.",
    Action.KEEP_BOTH: "Kept both. They are never set against each other again.",
}


@admin.register(Conflict, site=site)
class ConflictAdmin(ReadOnlyListAdmin):
    template, title = "conflicts", "All conflicts"
    search_fields = ["existing_content", "proposed_content"]
    list_filter = [build_field_filter("status", STATUS_CHOICES)]

    def get_base_queryset(self) -> QuerySet[Conflict]:
        return Conflict.objects.order_by("-id")


class DecisionForm(Form):
    action = forms.TypedChoiceField(choices=[(action, action) for action in Action], coerce=Action)
    content = MultilineField(required=False, label="The truth, in your words")


def get_next_conflicts(scope: OwnerScope, conflict: Conflict) -> list[Conflict]:
    """Return the open conflicts after `conflict`, followed by the skipped ones before it."""
    others = scope.filter_selected(Conflict.objects.open()).exclude(pk=conflict.pk)
    return list(others.alias(skipped=Q(pk__lt=conflict.pk)).order_by("skipped", "id")[:QUEUE_PREVIEW_SIZE])


def show_review_queue(request: HttpRequest) -> HttpResponse:
    require_permissions(request, "conflicts.view_conflict")
    if first := get_scope(request).filter_selected(Conflict.objects.open()).order_by("id").first():
        return redirect("admin:conflicts_conflict_change", first.pk)
    return render_page(request, "review_done", "Review")


def show_conflict(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "conflicts.view_conflict")
    scope = get_scope(request)
    conflict = scope.find(Conflict.objects.select_related("truth", "rival", "owner"), pk)
    form = DecisionForm(get_post_data(request), initial={"content": conflict.proposed_content})
    if form.is_bound:
        require_permissions(request, "conflicts.change_conflict")
    if form.is_valid():
        with report_errors_on_form(form):
            action = form.cleaned_data["action"]
            content = form.cleaned_data["content"] if action == Action.MERGE else None
            apply_resolution(conflict, action, get_actor(request), content)
            messages.success(request, RESOLUTION_MESSAGES[action])
            if next_conflicts := get_next_conflicts(scope, conflict):
                return redirect("admin:conflicts_conflict_change", next_conflicts[0].pk)
            return redirect("admin:review")
    challengers = (conflict.rival or conflict).evidence.defer_embedding().order_by("-stated_at")
    return render_page(
        request,
        "review",
        "Review",
        conflict=conflict,
        form=form,
        evidence=challengers.prefetch_related("statements"),
        support=conflict.truth.evidence.active().defer_embedding().order_by("-stated_at")[:2],
        next_conflicts=get_next_conflicts(scope, conflict),
        threshold=settings.IRIS_AUTO_RESOLVE_STRENGTH,
    )


@require_POST
def reopen_conflict_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "conflicts.view_conflict", "conflicts.change_conflict")
    reopen_conflict(get_scope(request).find(Conflict.objects.all(), pk), get_actor(request))
    return redirect_with_message(
        request, "Reopened. The decision is undone.", "conflicts_conflict_change", pk
    )
