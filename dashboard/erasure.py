"""Erasure views. GET previews the erasure; POST commits it only if the result matches the preview."""

import hashlib
import unicodedata
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from curation.erasure import erase_conversation, erase_memory, erase_owner, erase_truth
from curation.erasure_report import ErasureReport, format_counts, preview_erasure, preview_owner_erasure
from dashboard.access import DELETE_PERMISSIONS, allow_replacement_owner
from dashboard.scope import get_scope
from dashboard.view_helpers import redirect_with_message, render_page, require_permissions
from importexport.models import Import
from importexport.undo import undo_import
from memories.models import Memory
from memories.text import clean_id
from truths.models import Truth


def compute_report_digest(report: ErasureReport) -> str:
    return hashlib.sha256(repr(report).encode()).hexdigest()


def format_erasure_message(report: ErasureReport) -> str:
    counts = format_counts(report.counts)
    return f"Erased {', '.join(counts)}." if counts else "Erased."


def confirm_erasure(
    request: HttpRequest, erase: Callable[[], ErasureReport], success_page: str, **page: Any
) -> HttpResponse:
    if request.method == "POST":
        with transaction.atomic():
            report = erase()
            if compute_report_digest(report) == request.POST.get("seen"):
                return redirect_with_message(request, format_erasure_message(report), success_page)
            transaction.set_rollback(True)
        messages.warning(request, "Nothing was erased, because what would go has changed. Check it again.")
    report = preview_erasure(erase)
    return render_page(
        request,
        "erase",
        report=report,
        counts=format_counts(report.counts),
        seen=compute_report_digest(report),
        **page,
    )


def erase_truth_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "truths.view_truth", "truths.delete_truth")
    with_memories = "with_memories" in request.GET
    if with_memories:
        require_permissions(request, "memories.delete_memory")
    row = get_scope(request).find(Truth.objects.all(), pk)
    erase = partial(erase_truth, row, with_memories)
    page = {"title": "Erase a truth", "truth": row, "with_memories": with_memories}
    return confirm_erasure(request, erase, "truths_truth_changelist", **page)


def erase_memory_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "memories.view_memory", "memories.delete_memory")
    row = get_scope(request).find(Memory.objects.all(), pk)
    erase = partial(erase_memory, row)
    return confirm_erasure(request, erase, "memories_memory_changelist", title="Erase a memory", memory=row)


def erase_conversation_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "memories.view_memory", "memories.delete_memory")
    owner = get_scope(request).find_owner(pk)
    if not (conversation_id := clean_id(request.GET.get("id", ""))):
        return redirect("admin:owners_owner_change", pk)
    memories = (
        Memory.objects.defer_embedding()
        .filter(owner=owner, statements__conversation=conversation_id)
        .order_by("stated_at")
    )
    page = {
        "title": "Forget a conversation",
        "owner": owner,
        "conversation": conversation_id,
        "memories": memories[:20],
    }
    page["unlisted_memory_count"] = max(0, memories.count() - 20)
    return confirm_erasure(
        request, partial(erase_conversation, owner, conversation_id), "conversations", **page
    )


def undo_import_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "memories.view_memory", *DELETE_PERMISSIONS)
    record = get_scope(request).find(Import.objects.all(), pk)
    return confirm_erasure(
        request, partial(undo_import, record), "import", title="Undo an import", record=record
    )


def normalize_name(name: str) -> str:
    """Ignore the differences that a rendered page does not show."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def erase_owner_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    """Confirmed by the owner's name instead of a digest, because rows added since the preview go too."""
    require_permissions(request, "owners.delete_owner")
    owner = get_scope(request).find_owner(pk)
    if request.method == "POST":
        if normalize_name(request.POST.get("name", "")) == normalize_name(owner.name):
            report = erase_owner(owner)
            allow_replacement_owner(cast(User, request.user))
            return redirect_with_message(request, format_erasure_message(report), "index")
        messages.error(request, "Nothing was erased. Type the owner's name exactly as it is shown.")
    report = preview_owner_erasure(pk)
    return render_page(
        request,
        "erase",
        "Erase an owner",
        owner=owner,
        report=report,
        counts=format_counts(report.counts),
    )
