"""The Profile: the selected owner's truths by category, their recent changes, and their lasting memories."""

import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from conflicts.models import Conflict
from curation.deletion import RESTORE_PERIOD, delete_memory
from curation.promotion import filter_unworded, promote_memory
from dashboard.changes import get_timeline
from dashboard.forms import EditForm
from dashboard.scope import get_scope
from dashboard.truth_changes import track_truth_changes
from dashboard.truths import delete_and_describe, save_truth_form
from dashboard.view_helpers import (
    get_actor,
    get_post_data,
    get_selected_rows,
    redirect_with_message,
    render_page,
    render_partial,
    require_permissions,
)
from importexport.report import format_count
from inference.judge import Category
from memories.models import Change, Memory
from owners.changes import Role
from owners.errors import InvalidRequestError
from owners.models import Owner
from retrieval.memories import ACTIVE_MEMORY_INDEX, FoundMemory
from retrieval.profile import find_lasting_memories
from retrieval.query import build_query
from truths.models import Revision, Truth

MAX_TRUTHS_PER_CATEGORY = 40
MAX_MEMORIES = 50
TIMELINE_LENGTH = 8
MARKDOWN_SYNTAX_PATTERN = re.compile(r"[\\`*_\[\]<>&~|]|^[#+-]")
LIST_NUMBER_PATTERN = re.compile(r"^\d+(?=[.)])")


def escape_markdown(text: str) -> str:
    escaped = MARKDOWN_SYNTAX_PATTERN.sub(r"\\\g<0>", " ".join(text.split()))
    return LIST_NUMBER_PATTERN.sub(r"\g<0>\\", escaped)


def format_markdown(owner: Owner, sections: Mapping[str, Sequence[Any]]) -> str:
    """`sections` maps each heading to rows with a `content` attribute."""
    lines = [f"# {escape_markdown(owner.name)}"]
    for heading, rows in sections.items():
        if rows:
            lines += ["", f"## {heading}", "", *(f"- {escape_markdown(row.content)}" for row in rows)]
    return "\n".join(lines) + "\n"


def get_lasting_memories(owner: Owner) -> list[FoundMemory]:
    """Use the ranking of the `get_profile` tool, so that the page shows what an assistant is given."""
    return find_lasting_memories(build_query(owner, "", [ACTIVE_MEMORY_INDEX]))[:MAX_MEMORIES]


def show_profile(request: HttpRequest) -> HttpResponse:
    require_permissions(request, "truths.view_truth")
    scope = get_scope(request)
    if not (owner := scope.owner):
        return render_page(request, "profile_choice", "Profile") if scope.owners else redirect("admin:index")
    truths = Truth.objects.active().filter(owner=owner)
    by_category: dict[str, list[Any]] = {category.value: [] for category in Category}
    for row in truths.order_by("-pinned", "id").values_list(
        "pk", "content", "category", "pinned", named=True
    ):
        by_category[row.category].append(row)
    memories = get_lasting_memories(owner) if request.user.has_perm("memories.view_memory") else []
    # Automatic promotions are left out: each of them is a line on this page.
    revisions = Revision.objects.exclude(Q(cause=Revision.Cause.PROMOTED, role=Role.SYSTEM))
    supersessions = Change.objects.filter(kind=Change.Kind.SUPERSEDED)
    sections = {category.title(): rows for category, rows in by_category.items()}
    return render_page(
        request,
        "profile",
        "Profile",
        groups=[
            (name, rows[:MAX_TRUTHS_PER_CATEGORY], len(rows)) for name, rows in by_category.items() if rows
        ],
        disputed_ids=set(Conflict.objects.open().filter(owner=owner).values_list("truth", flat=True)),
        unworded_ids=set(
            filter_unworded(truths.filter(problem="", abstained_by="")).values_list("pk", flat=True)
        ),
        memories=memories,
        entries=get_timeline(request, revisions, supersessions, 0, TIMELINE_LENGTH)[0],
        markdown=format_markdown(owner, sections | {"Mentioned, not yet confirmed": memories}),
    )


def show_evidence(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "truths.view_truth")
    truth = get_scope(request).find(Truth.objects.defer_embedding(), pk)
    evidence = truth.evidence.defer_embedding().order_by("-stated_at").prefetch_related("statements")
    return render_partial(request, "evidence", truth=truth, evidence=evidence)


def edit_inline_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "truths.view_truth", "truths.change_truth")
    truth = get_scope(request).find(Truth.objects.defer_embedding(), pk)
    form = EditForm(get_post_data(request), truth, auto_id=f"{pk}-%s")
    if save_truth_form(request, form, truth):
        return redirect("admin:profile")
    return render_partial(request, "inline_edit", truth=truth, form=form)


@require_POST
def remove_truth_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    """Delete the evidence too, or it would still be recalled, unless that would affect another truth."""
    require_permissions(request, "truths.delete_truth")
    truth = get_scope(request).find(Truth.objects.all(), pk)
    is_shared = Truth.objects.active().filter(evidence__in=truth.evidence.active()).exclude(pk=pk).exists()
    with_memories = request.user.has_perm("memories.delete_memory") and not is_shared
    return redirect_with_message(request, delete_and_describe(request, truth, with_memories), "profile")


@require_POST
def promote_memories_view(request: HttpRequest) -> HttpResponse:
    require_permissions(request, "memories.view_memory", "truths.add_truth")
    memories, errors = get_selected_rows(request, Memory.objects.all(), "memory"), []
    for memory in memories:
        try:
            promote_memory(memory, get_actor(request))
        except InvalidRequestError as error:
            errors.append(str(error))
    if count := len(memories) - len(errors):
        messages.success(request, f"Added {format_count(count, 'memory')} to the truths.")
    if errors:
        messages.warning(request, f"Skipped {format_count(len(errors), 'memory')}. {errors[0]}")
    if not memories:
        messages.warning(request, "Nothing changed. Choose a memory.")
    return redirect("admin:profile")


@require_POST
def reject_memories_view(request: HttpRequest) -> HttpResponse:
    require_permissions(request, "memories.delete_memory")
    memories = get_selected_rows(request, Memory.objects.filter(deleted_at=None), "memory")
    if not memories:
        messages.warning(request, "Nothing changed. Choose a memory that has not been deleted.")
        return redirect("admin:profile")
    with track_truth_changes(memories[0].owner_id) as truth_changes:
        count = sum(len(delete_memory(memory, get_actor(request)).memories) for memory in memories)
    message = (
        f"Deleted {format_count(count, 'memory')}. Restore from Memories within {RESTORE_PERIOD.days} days."
    )
    return redirect_with_message(request, message + truth_changes.describe(), "profile")
