"""Routes of the function views. `site` adds the changelists and Django's login and user pages."""

from django.urls import path

from dashboard import (
    changes,
    conversations,
    erasure,
    files,
    insights,
    keys,
    memories,
    owners,
    profile,
    progress,
    recall_preview,
    review,
    runs,
    schedule,
    topics,
    truths,
    users,
)
from dashboard.site import site
from dashboard.view_helpers import View, wrap_admin_view

__all__ = ["schedule", "urlpatterns", "users"]

PAGES: list[tuple[str, View, str]] = [
    ("", insights.show_insights, "index"),
    ("profile/", profile.show_profile, "profile"),
    ("profile/promote/", profile.promote_memories_view, "promote_memories"),
    ("profile/reject/", profile.reject_memories_view, "reject_memories"),
    ("truths/truth/<uuid:pk>/evidence/", profile.show_evidence, "truth_evidence"),
    ("truths/truth/<uuid:pk>/edit/", profile.edit_inline_view, "edit_truth_inline"),
    ("truths/truth/<uuid:pk>/remove/", profile.remove_truth_view, "remove_truth"),
    ("conversations/", conversations.list_conversations, "conversations"),
    ("conversations/<uuid:pk>/", conversations.show_conversation, "conversation"),
    ("truths/truth/add/", truths.add_truth_view, "truths_truth_add"),
    ("truths/truth/pin/", truths.pin_truths_view, "pin"),
    ("truths/truth/<uuid:pk>/change/", truths.show_truth, "truths_truth_change"),
    ("truths/truth/<uuid:pk>/delete/", truths.delete_truth_view, "truths_truth_delete"),
    ("truths/truth/<uuid:pk>/restore/", truths.restore_truth_view, "restore_truth"),
    ("truths/truth/<uuid:pk>/erase/", erasure.erase_truth_view, "erase_truth"),
    ("review/", review.show_review_queue, "review"),
    ("conflicts/conflict/<uuid:pk>/change/", review.show_conflict, "conflicts_conflict_change"),
    ("conflicts/conflict/<uuid:pk>/reopen/", review.reopen_conflict_view, "reopen_conflict"),
    ("changes/", changes.list_recent_changes, "changes"),
    ("changes/truth/<uuid:pk>/undo/", changes.undo_truth_change, "undo_revision"),
    ("changes/memory/<uuid:pk>/undo/", changes.undo_memory_change, "undo_change"),
    ("memories/memory/add/", memories.add_memory_view, "memories_memory_add"),
    ("memories/memory/<uuid:pk>/change/", memories.show_memory, "memories_memory_change"),
    ("memories/memory/<uuid:pk>/delete/", memories.delete_memory_view, "memories_memory_delete"),
    ("memories/memory/<uuid:pk>/restore/", memories.restore_memory_view, "restore_memory"),
    ("memories/memory/<uuid:pk>/erase/", erasure.erase_memory_view, "erase_memory"),
    ("topic/", topics.show_topic, "topic"),
    ("topic/<uuid:pk>/forget/", topics.forget_topic_view, "forget_topic"),
    ("try/", recall_preview.preview_recall, "try"),
    ("import/", files.import_view, "import"),
    ("import/progress/", progress.show_import_progress, "import_progress"),
    ("distillation/run/progress/", progress.show_run_progress, "progress"),
    ("import/<uuid:pk>/undo/", erasure.undo_import_view, "undo_import"),
    ("distillation/run/now/", runs.start_run_view, "distil_now"),
    ("owners/owner/add/", owners.add_owner_view, "owners_owner_add"),
    ("owners/owner/switch/", owners.select_owner_view, "switch"),
    ("owners/owner/<uuid:pk>/change/", owners.show_owner, "owners_owner_change"),
    ("owners/owner/<uuid:pk>/withdraw/<int:user_id>/", owners.revoke_access_view, "withdraw_access"),
    ("owners/owner/<uuid:pk>/time-zone/", owners.set_time_zone_view, "set_time_zone"),
    ("owners/owner/<uuid:pk>/export/", files.export_view, "export"),
    ("owners/owner/<uuid:pk>/forget/", erasure.erase_conversation_view, "erase_conversation"),
    ("owners/owner/<uuid:pk>/erase/", erasure.erase_owner_view, "erase_owner"),
    ("owners/apikey/add/", keys.add_key_view, "owners_apikey_add"),
    ("owners/apikey/<uuid:pk>/revoke/", keys.revoke_key_view, "revoke_key"),
]

app_name = "admin"
urlpatterns = [
    *(path(route, wrap_admin_view(view), name=name) for route, view, name in PAGES),
    *site.get_urls(),
]
