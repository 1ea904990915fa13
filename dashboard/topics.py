"""Listing everything about one subject, and deleting or erasing the selected items."""

import uuid
from functools import partial

from django import forms
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from curation.deletion import RESTORE_PERIOD
from curation.erasure_report import format_counts, preview_erasure
from curation.topics import MAX_IDS, delete_selection, erase_selection, restore_messages
from dashboard.erasure import format_erasure_message
from dashboard.forms import OwnerScopedForm
from dashboard.scope import get_scope
from dashboard.view_helpers import (
    get_actor,
    get_post_data,
    redirect_with_message,
    render_page,
    report_errors_on_form,
    require_permissions,
)
from memories.models import Message
from owners.errors import InvalidRequestError
from retrieval.topics import MAX_ITEMS, MAX_TOPIC_LENGTH, find_topic_items

PERMISSIONS = ("truths.view_truth", "memories.view_memory", "truths.delete_truth", "memories.delete_memory")
TITLE = "Forget a topic"


class TopicForm(OwnerScopedForm):
    topic = forms.CharField(
        max_length=MAX_TOPIC_LENGTH, help_text="A person or a subject: my ex, Dan, debts."
    )


def show_topic(request: HttpRequest) -> HttpResponse:
    """The topic is posted, which keeps it out of browser histories and proxy logs."""
    require_permissions(request, *PERMISSIONS)
    scope = get_scope(request)
    form, owner, items = TopicForm(scope, get_post_data(request)), scope.owner, None
    if form.is_valid():
        with report_errors_on_form(form):
            items = find_topic_items(owner := form.cleaned_data["owner"], form.cleaned_data["topic"])
    groups = items and {"Truths": items.truths, "Memories": items.memories, "Messages": items.messages}
    deleted_messages = Message.objects.filter(owner=owner, deleted_at__isnull=False).defer("embedding")
    return render_page(
        request,
        "topic",
        TITLE,
        form=form,
        owner=owner,
        items=items,
        groups={title: group for title, group in (groups or {}).items() if group},
        deleted_messages=deleted_messages.order_by("-deleted_at", "stated_at")[:MAX_ITEMS],
    )


@require_POST
def forget_topic_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    """`action` is delete, restore, or erase, which is previewed first."""
    require_permissions(request, *PERMISSIONS)
    owner, action = get_scope(request).find_owner(pk), request.POST.get("action")
    try:
        ids = [uuid.UUID(value) for value in request.POST.getlist("selected")[:MAX_IDS]]
    except ValueError:
        raise BadRequest from None
    if not ids:
        raise InvalidRequestError("Nothing was ticked, so nothing has changed.")
    if action == "restore":
        message = f"Restored {restore_messages(owner, ids)} of the deleted messages."
    elif action == "delete":
        delete_selection(owner, ids, get_actor(request))
        message = f"Deleted. You can restore any of it for {RESTORE_PERIOD.days} days."
    elif action == "erase":
        message = format_erasure_message(erase_selection(owner, ids))
    else:
        counts = format_counts(preview_erasure(partial(erase_selection, owner, ids)).counts)
        return render_page(request, "topic", TITLE, owner=owner, ids=ids, counts=counts)
    return redirect_with_message(request, message, "topic")
