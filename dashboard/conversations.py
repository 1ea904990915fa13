"""The list of conversations, and one conversation's messages with the memories extracted from them."""

import uuid
from collections import defaultdict
from itertools import groupby
from typing import Any

from django import forms
from django.contrib import messages as flash_messages
from django.core.paginator import Paginator
from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from curation.quotes import store_quoted_memory
from dashboard.changelist import build_search_filter, get_page_number
from dashboard.forms import CATEGORY_CHOICES, Form, MultilineField
from dashboard.scope import get_scope
from dashboard.view_helpers import get_post_data, render_page, report_errors_on_form, require_permissions
from memories.base_models import DAY_KEY_PREFIX
from memories.models import Message, Statement
from memories.passages import build_mask, find_spans
from memories.text import clean_id
from owners.models import Owner

CONVERSATIONS_PER_PAGE = 30
MESSAGES_PER_PAGE = 50
MAX_UNLINKED_STATEMENTS = 100

ConversationKey = tuple[uuid.UUID, str]  # owner id, conversation id


def get_messages() -> QuerySet[Message]:
    return Message.objects.filter(deleted_at=None).defer("embedding").order_by("stated_at", "pk")


def get_statements() -> QuerySet[Any]:
    """Exclude the inputs of merges, whose statements are copied to the result."""
    return Statement.objects.filter(memory__merged_into=None).annotate(owner=F("memory__owner"))


def select_conversations(
    messages: QuerySet[Any], statements: QuerySet[Any], limit: int
) -> list[ConversationKey]:
    """Return the `limit` most recent conversations. Those from tool calls have only statements."""
    latest = [
        row
        for rows in (messages, statements)
        for row in rows.values_list("owner", "conversation")
        .annotate(last=Max("stated_at"))
        .order_by("-last", "conversation")[:limit]
    ]
    latest.sort(key=lambda row: row[2], reverse=True)
    return list(dict.fromkeys((owner_id, conversation) for owner_id, conversation, _ in latest))[:limit]


def summarize_conversations(
    keys: list[ConversationKey], matching_messages: QuerySet[Any], matching_statements: QuerySet[Any]
) -> list[dict[str, Any]]:
    """Return each conversation's first matching text, date and row counts."""
    on_page = Q(owner__in={owner_id for owner_id, _ in keys}, conversation__in=[name for _, name in keys])
    owners = Owner.objects.in_bulk({owner_id for owner_id, _ in keys})
    summaries: dict[ConversationKey, dict[str, Any]] = defaultdict(dict)
    for count_name, rows, matching_rows, text_field in (
        ("memory_count", get_statements(), matching_statements, "memory__content"),
        ("message_count", get_messages(), matching_messages, "text"),
    ):
        groups = rows.filter(on_page).order_by().values_list("owner", "conversation")
        for owner_id, name, count, last in groups.annotate(Count("pk"), Max("stated_at")):
            summaries[owner_id, name] |= {count_name: count, "last_stated_at": last}
        first_rows = matching_rows.filter(on_page).order_by("owner", "conversation", "stated_at", "pk")
        for owner_id, name, text in first_rows.distinct("owner", "conversation").values_list(
            "owner", "conversation", text_field
        ):
            summaries[owner_id, name]["text"] = text
    return [summaries[key] | {"owner": owners[key[0]], "id": key[1]} for key in keys]


def list_conversations(request: HttpRequest) -> HttpResponse:
    require_permissions(request, "memories.view_memory")
    scope, page_number, query = get_scope(request), get_page_number(request), request.GET.get("q", "").strip()
    messages = scope.filter_for_stats(get_messages()).filter(
        build_search_filter(query, ["text", "conversation"])
    )
    statements = scope.filter_for_stats(get_statements()).filter(
        build_search_filter(query, ["memory__content", "conversation"]),
        ~Q(conversation__startswith=DAY_KEY_PREFIX),
        source=None,
    )
    end = page_number * CONVERSATIONS_PER_PAGE
    keys = select_conversations(messages, statements, end + 1)
    return render_page(
        request,
        "conversations",
        "Conversations",
        rows=summarize_conversations(keys[end - CONVERSATIONS_PER_PAGE : end], messages, statements),
        page={"number": page_number, "has_previous": page_number > 1, "has_next": len(keys) > end},
        query=query,
        is_searchable=True,
        is_filtered=bool(query),
    )


class QuoteForm(Form):
    message = forms.UUIDField(widget=forms.HiddenInput)
    quote = forms.CharField(widget=forms.HiddenInput)
    content = MultilineField(label="Remember this")
    category = forms.ChoiceField(choices=CATEGORY_CHOICES, widget=forms.Select({"aria-label": "Category"}))


def split_by_quotes(text: str, quotes: list[str]) -> list[tuple[bool, str]]:
    """Return (is_quoted, substring) segments that join to `text`."""
    segments, start = [], 0
    for is_quoted, group in groupby(build_mask(text, find_spans(text, quotes)).tolist()):
        end = start + len(list(group))
        segments.append((is_quoted, text[start:end]))
        start = end
    return segments


def find_page_number(request: HttpRequest, messages: QuerySet[Message]) -> int:
    """Return the `p` parameter, or else the number of the page with the `message` parameter's row."""
    if "p" in request.GET or "message" not in request.GET:
        return get_page_number(request)
    ids = [str(pk) for pk in messages.values_list("pk", flat=True)]
    return ids.index(request.GET["message"]) // MESSAGES_PER_PAGE + 1 if request.GET["message"] in ids else 1


def show_conversation(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "memories.view_memory")
    scope = get_scope(request)
    owner, conversation_id = scope.find_owner(pk), clean_id(request.GET.get("id", ""))
    messages = get_messages().filter(owner=owner, conversation=conversation_id)
    form = QuoteForm(get_post_data(request))
    if form.is_bound:
        require_permissions(request, "memories.add_memory")
    if form.is_valid():
        with report_errors_on_form(form):
            data, started_at = form.cleaned_data, timezone.now()
            message = scope.find(messages, data["message"])
            memory = store_quoted_memory(message, data["quote"], data["content"], data["category"])
            is_new = memory.created_at >= started_at
            flash_messages.success(request, "Stored as a memory." if is_new else "It is a memory already.")
            return redirect(request.get_full_path())

    page = Paginator(messages, MESSAGES_PER_PAGE).get_page(find_page_number(request, messages))
    statements = (
        get_statements().filter(owner=owner.pk, conversation=conversation_id).select_related("memory")
    )
    statements = statements.defer("memory__embedding").annotate(
        backs_truth=Exists(Statement.objects.filter(pk=OuterRef("pk"), memory__truths__status="active"))
    )
    unlinked = list(statements.filter(source=None)[:MAX_UNLINKED_STATEMENTS])
    if not page.paginator.count and not unlinked:
        raise Http404
    by_message = defaultdict(list)
    for statement in statements.filter(source__in=list(page)):
        by_message[statement.source_id].append(statement)
    entries = [
        (
            message,
            split_by_quotes(message.text, [row.quote for row in by_message[message.pk]]),
            by_message[message.pk],
        )
        for message in page
    ]
    return render_page(
        request,
        "conversation",
        "Conversation",
        owner=owner,
        conversation_id=conversation_id,
        entries=entries,
        unlinked=unlinked,
        page=page,
        form=form,
    )
