"""The list of automatic changes, and the undo views."""

import uuid

from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from curation.undo import get_revisions_to_undo, undo_change, undo_revision
from dashboard.changelist import get_page_number
from dashboard.scope import get_scope
from dashboard.truths import prefetch_evidence
from dashboard.view_helpers import get_actor, redirect_with_message, render_page, require_permissions
from memories.models import Change, Memory
from owners.changes import Role, lock_owner
from truths.models import Revision

PER_PAGE = 30


def get_timeline(
    request: HttpRequest, revisions: QuerySet[Revision], changes: QuerySet[Change], start: int, end: int
) -> tuple[list[Revision | Change], bool]:
    """Return the slice `start:end` of both querysets merged newest first, and whether more rows follow."""
    scope = get_scope(request)
    revisions, changes = scope.filter_selected(revisions), scope.filter_selected(changes)
    if not request.user.has_perm("memories.view_memory"):
        changes = changes.none()
    keys = [
        key
        for rows in (revisions, changes)
        for key in rows.order_by("-created_at", "-id").values_list("created_at", "id")[: end + 1]
    ]
    ids = [pk for _, pk in sorted(keys, reverse=True)[start:end]]
    inputs = Prefetch("memory__inputs", Memory.objects.defer_embedding())
    entries: list[Revision | Change] = [
        *revisions.filter(pk__in=ids)
        .select_related("owner", "rival")
        .prefetch_related(prefetch_evidence("evidence")),
        *changes.filter(pk__in=ids).select_related("owner", "memory", "cause").prefetch_related(inputs),
    ]
    return sorted(entries, key=lambda entry: ids.index(entry.pk)), len(keys) > end


def list_recent_changes(request: HttpRequest) -> HttpResponse:
    require_permissions(request, "truths.view_truth")
    page_number = get_page_number(request)
    revisions, end = Revision.objects.exclude(role=Role.PERSON), page_number * PER_PAGE
    entries, has_next = get_timeline(request, revisions, Change.objects.all(), end - PER_PAGE, end)
    page = {"number": page_number, "has_previous": page_number > 1, "has_next": has_next}
    return render_page(request, "changes", "Recent changes", entries=entries, page=page)


@require_POST
def undo_truth_change(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    """Later revisions are undone too, so the POST parameter `later` must list exactly their ids."""
    require_permissions(request, "truths.view_truth", "truths.change_truth")
    revision = get_scope(request).find(Revision.objects.all(), pk)
    with lock_owner(revision.owner_id):
        later_revisions = get_revisions_to_undo(revision)[1:]
        if [str(later.pk) for later in later_revisions] == request.POST.getlist("later"):
            undo_revision(revision, get_actor(request))
            return redirect_with_message(request, "Undone. No later run brings it back.")
    return render_page(request, "undo", "Undo", revision=revision, later=later_revisions)


@require_POST
def undo_memory_change(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    """Undoing a merge also undoes any later merge of its result, which the parameter `later` confirms."""
    require_permissions(request, "memories.view_memory", "memories.change_memory")
    change = get_scope(request).find(Change.objects.all(), pk)
    is_merge = change.kind == Change.Kind.MERGED
    if is_merge and change.memory.merged_into and "later" not in request.POST:
        return render_page(request, "unmerge", "Undo", change=change)
    undo_change(change)
    return redirect_with_message(
        request, "Undone. The memories are separate again." if is_merge else "Undone. It is recalled again."
    )
