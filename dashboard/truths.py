import uuid
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import Avg, Count, Prefetch, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from curation.deletion import RESTORE_PERIOD, delete_truth, restore_truth
from curation.truths import add_truth, edit_truth, update_truth_metadata
from dashboard.changelist import (
    CATEGORY_FILTER,
    TYPE_FILTER,
    OrderingFilter,
    ReadOnlyListAdmin,
    build_boolean_filter,
    build_choice_filter,
    build_field_filter,
)
from dashboard.forms import ContentForm, EditForm, OwnerScopedForm
from dashboard.scope import get_scope
from dashboard.site import site
from dashboard.truth_changes import track_truth_changes
from dashboard.view_helpers import (
    get_actor,
    get_post_data,
    get_selected_rows,
    redirect_back,
    redirect_with_message,
    render_page,
    report_errors_on_form,
    require_permissions,
)
from importexport.report import format_count
from memories.models import Memory
from truths.models import Truth, TruthQuerySet


def aggregate_totals(truths: TruthQuerySet) -> dict[str, Any]:
    return truths.with_usage_status().aggregate(
        total=Count("pk"),
        pins=Count("pk", filter=Q(pinned=True)),
        mean_accesses=Avg("access_count", default=0),
        unused=Count("pk", filter=Q(stale=True)),
    )


def prefetch_evidence(lookup: str) -> "Prefetch[Any]":
    return Prefetch(lookup, Memory.objects.defer_embedding().order_by("-stated_at"))


@admin.register(Truth, site=site)
class TruthAdmin(ReadOnlyListAdmin):
    template, title = "truths", "Truths"
    search_fields = ["content"]
    list_filter = [
        build_choice_filter(
            "status",
            {"": ("In force", Q(status="active")), "retired": ("Retired or deleted", Q(status="retired"))},
        ),
        CATEGORY_FILTER,
        TYPE_FILTER,
        build_field_filter("source", Truth.Source.choices),
        build_boolean_filter("pinned", "Pinned", "Not pinned"),
        build_boolean_filter("stale", "Stale", "Not stale"),
        build_boolean_filter("disputed", "Disputed", "Not disputed"),
        OrderingFilter,
    ]

    def get_base_queryset(self) -> QuerySet[Truth]:
        return Truth.objects.defer_embedding().with_usage_status()

    def get_extra_context(self, request: HttpRequest, rows: list[Truth]) -> dict[str, Any]:
        return aggregate_totals(get_scope(request).filter_for_stats(Truth.objects.active()))


class NewTruthForm(OwnerScopedForm, ContentForm):
    pinned = forms.BooleanField(required=False, label="Pin it, so that it goes with every message")


def add_truth_view(request: HttpRequest) -> HttpResponse:
    require_permissions(request, "truths.add_truth")
    form = NewTruthForm(get_scope(request), get_post_data(request))
    if form.is_valid():
        with report_errors_on_form(form):
            started_at = timezone.now()
            truth = add_truth(by=get_actor(request), **form.cleaned_data)
            outcome = "Added." if truth.created_at >= started_at else "This truth existed already."
            message = f"{outcome} From now on it never changes without you."
            return redirect_with_message(request, message, "truths_truth_change", truth.pk)
    return render_page(request, "truth_add", "Add a truth", form=form)


def save_truth_form(request: HttpRequest, form: EditForm, truth: Truth) -> bool:
    """Apply `form` if it is bound and valid. Return False, with any error added to `form`, otherwise."""
    if form.is_bound:
        require_permissions(request, "truths.change_truth")
    if form.is_valid():
        data = form.cleaned_data
        with report_errors_on_form(form), form.lock_if_unchanged():
            with track_truth_changes(truth.owner_id, truth.pk) as truth_changes:
                edit_truth(truth, data["content"], get_actor(request))
            update_truth_metadata(truth, category=data["category"], type=data["type"])
            messages.success(request, f"Saved.{truth_changes.describe()}")
            return True
    return False


def show_truth(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "truths.view_truth")
    rows = Truth.objects.defer_embedding().with_usage_status()
    truth = get_scope(request).find(rows, pk)
    form = EditForm(get_post_data(request), truth)
    if save_truth_form(request, form, truth):
        return redirect("admin:truths_truth_change", pk)
    return render_page(
        request,
        "truth",
        "Truth",
        truth=truth,
        form=form,
        evidence=truth.evidence.defer_embedding().order_by("-stated_at").prefetch_related("statements"),
        revisions=truth.revisions.reverse().prefetch_related(prefetch_evidence("evidence")),
        conflicts=truth.conflicts.open().order_by("id"),
        min_score=settings.IRIS_MIN_SCORE,
        erased_at=truth.deleted_at and truth.deleted_at + RESTORE_PERIOD,
    )


@require_POST
def pin_truths_view(request: HttpRequest) -> HttpResponse:
    require_permissions(request, "truths.change_truth")
    pinned = "pin" in request.POST
    if not (truths := get_selected_rows(request, Truth.objects.active(), "pin" if pinned else "unpin")):
        messages.warning(request, "Nothing changed. Choose a truth that is in force.")
        return redirect_back(request)
    for truth in truths:
        update_truth_metadata(truth, pinned=pinned)
    count = format_count(len(truths), "truth")
    return redirect_with_message(request, f"{'Pinned' if pinned else 'Unpinned'} {count}.")


def delete_and_describe(request: HttpRequest, truth: Truth, with_memories: bool) -> str:
    """Delete `truth`, and return a flash message that states the result."""
    with track_truth_changes(truth.owner_id, truth.pk) as truth_changes:
        deletion = delete_truth(truth, get_actor(request), with_memories)
    memory_count = format_count(len(deletion.memories), "memory")
    if truth in deletion.truths:
        suffix = f", with {memory_count}" if deletion.memories else ""
        message = f"Deleted{suffix}. You can restore it for {RESTORE_PERIOD.days} days."
    else:
        message = f"This truth had {'been deleted' if truth.deleted_at else 'retired'} already."
        message += f" Deleted {memory_count}." if deletion.memories else " Nothing changed."
    if deletion.remaining:
        message += " The memories behind it are still recalled."
    return message + truth_changes.describe()


@require_POST
def delete_truth_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "truths.delete_truth")
    with_memories = "with_memories" in request.POST
    if with_memories:
        require_permissions(request, "memories.delete_memory")
    truth = get_scope(request).find(Truth.objects.all(), pk)
    message = delete_and_describe(request, truth, with_memories)
    return redirect_with_message(request, message, "truths_truth_change", pk)


@require_POST
def restore_truth_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "truths.change_truth")
    restore_truth(get_scope(request).find(Truth.objects.all(), pk), get_actor(request))
    return redirect_with_message(request, "Restored. It is in force again.")
