import math
import uuid
from functools import cached_property
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_POST

from curation.deletion import RESTORE_PERIOD, delete_memory, restore_memory
from curation.memories import edit_memory, update_memory_metadata
from dashboard.changelist import (
    CATEGORY_FILTER,
    TYPE_FILTER,
    OrderingFilter,
    ReadOnlyListAdmin,
    build_choice_filter,
)
from dashboard.forms import ContentForm, EditForm, OwnerScopedForm
from dashboard.scope import get_scope
from dashboard.site import site
from dashboard.statuses import prefetch_successors
from dashboard.truth_changes import track_truth_changes
from dashboard.view_helpers import (
    get_actor,
    get_post_data,
    redirect_with_message,
    render_page,
    report_errors_on_form,
    require_permissions,
)
from distillation.candidates import (
    CandidateRanking,
    check_usage_thresholds,
    get_exclusion_reason,
    has_enough_statements,
)
from memories.models import Memory
from memories.score import score_memory
from memories.storage import MemoryInput, store_memory

CANDIDATE_MESSAGE = "It is a candidate: the judge reads it in the next run."


class ReadOnlyRanking(CandidateRanking):
    """A page needs only the cutoff, which one query gives without loading the ranked memories."""

    @cached_property
    def cutoff(self) -> float:
        if not self.slot_count:
            return math.inf
        access_counts = self.select_ranked_memories().values_list(F("access_count"), flat=True)
        return next(iter(access_counts[self.slot_count - 1 : self.slot_count]), 0)


def describe_promotion_status(memory: Memory, ranking: CandidateRanking | None) -> list[str]:
    """Return why `memory` is not a truth, or nothing if it is not active.

    The rank is checked only if every threshold is met, because it reads all of the owner's memories.
    """
    if memory.status != Memory.Status.ACTIVE:
        return []
    if reason := get_exclusion_reason(memory):
        return [reason]
    if has_enough_statements(memory):
        return [CANDIDATE_MESSAGE]
    if ranking:
        usage_reasons = ranking.check_thresholds(memory) or ranking.check_rank(memory)
    else:
        usage_reasons = check_usage_thresholds(memory) or ["Open it to see how it ranks."]
    if not usage_reasons:
        return [CANDIDATE_MESSAGE]
    conversation_count = memory.times_said + memory.corroboration_count
    statement_rule = (
        f"It was said in {conversation_count} of the {settings.IRIS_MIN_STATEMENTS} conversations needed. "
        "Or it can qualify by use."
    )
    return [statement_rule, *usage_reasons]


@admin.register(Memory, site=site)
class MemoryAdmin(ReadOnlyListAdmin):
    template, title = "memories", "Memories"
    search_fields = ["content"]
    list_filter = [
        build_choice_filter(
            "status",
            {
                "": ("Active", Q(status="active")),
                "superseded": ("Superseded", Q(status="superseded")),
                "deleted": ("Deleted", Q(deleted_at__isnull=False)),
                "merged": ("Merged into another", Q(merged_into__isnull=False)),
                "rejected": ("Rejected", Q(status="retired", deleted_at=None, merged_into=None)),
                "any": ("Past and present", Q()),
            },
        ),
        CATEGORY_FILTER,
        TYPE_FILTER,
        build_choice_filter(
            "standing",
            {
                "": ("Any standing", Q()),
                "evidence": ("Backs a truth", Q(backs_truth=True)),
                "declined": ("Declined by the judge", Q(verdict=Memory.Verdict.DECLINED)),
                "waiting": ("Waiting to be weighed", Q(pending__gt=0)),
                "unread": ("In a language not read", ~Q(abstained_by="") & Q(pending__gt=0)),
            },
        ),
        OrderingFilter,
    ]

    def get_base_queryset(self) -> QuerySet[Memory]:
        return Memory.objects.defer_embedding().with_usage_status()

    def get_extra_context(self, request: HttpRequest, rows: list[Memory]) -> dict[str, Any]:
        owner = get_scope(request).owner
        ranking = ReadOnlyRanking(owner.pk) if owner else None
        prefetch_successors(rows)
        return {
            "entries": [(row, score_memory(row), describe_promotion_status(row, ranking)) for row in rows]
        }


class NewMemoryForm(OwnerScopedForm, ContentForm):
    pass


class MemoryForm(EditForm):
    importance = forms.FloatField(min_value=0, max_value=1, help_text="From 0 to 1. It helps order results.")


def add_memory_view(request: HttpRequest) -> HttpResponse:
    require_permissions(request, "memories.add_memory")
    form = NewMemoryForm(get_scope(request), get_post_data(request))
    if form.is_valid():
        with report_errors_on_form(form):
            started_at = timezone.now()
            memory = store_memory(form.cleaned_data.pop("owner"), MemoryInput(**form.cleaned_data))
            message = (
                "Stored."
                if memory.created_at >= started_at
                else "It was stored already, and counts as said again."
            )
            return redirect_with_message(request, message, "memories_memory_change", memory.pk)
    return render_page(request, "memory_add", "Add a memory", form=form)


def show_memory(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "memories.view_memory")
    memory = get_scope(request).find(Memory.objects.defer_embedding().with_usage_status(), pk)
    form = MemoryForm(get_post_data(request), memory)
    if form.is_bound:
        require_permissions(request, "memories.change_memory")
    if form.is_valid():
        with report_errors_on_form(form), form.lock_if_unchanged():
            data = form.cleaned_data
            with track_truth_changes(memory.owner_id) as truth_changes:
                saved = edit_memory(memory, data["content"], get_actor(request))
            update_memory_metadata(
                saved, importance=data["importance"], category=data["category"], type=data["type"]
            )
            message = f"Saved.{truth_changes.describe()}"
            if truth_changes.retired_count:
                message += " A truth returns if the judge finds it in the new words."
            return redirect_with_message(request, message, "memories_memory_change", saved.pk)
    return render_page(
        request,
        "memory",
        "Memory",
        memory=memory,
        form=form,
        score=score_memory(memory),
        reasons=describe_promotion_status(memory, ReadOnlyRanking(memory.owner_id)),
        truths=memory.truths.active().defer_embedding().with_usage_status(),
        conflicts=memory.conflicts.open(),
        changes=memory.changes.filter(undone_at=None).select_related("cause"),
        erased_at=memory.deleted_at and memory.deleted_at + RESTORE_PERIOD,
    )


@require_POST
def delete_memory_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "memories.delete_memory")
    memory = get_scope(request).find(Memory.objects.all(), pk)
    with track_truth_changes(memory.owner_id) as truth_changes:
        deletion = delete_memory(memory, get_actor(request))
    message = "It had been deleted already."
    if deletion.memories:
        message = f"Deleted. You can restore it for {RESTORE_PERIOD.days} days.{truth_changes.describe()}"
    return redirect_with_message(request, message, "memories_memory_change", pk)


@require_POST
def restore_memory_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "memories.change_memory")
    memory = restore_memory(get_scope(request).find(Memory.objects.all(), pk), get_actor(request))
    return redirect_with_message(
        request, "Restored. It is recalled again.", "memories_memory_change", memory.pk
    )
