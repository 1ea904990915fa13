from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from http import HTTPStatus
from typing import Any

from django.core.paginator import InvalidPage
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from unfold.sites import UnfoldAdminSite

from conflicts.models import Conflict
from dashboard.access import SUPERUSER
from dashboard.scope import get_scope
from truths.accesses import flush_accesses


@dataclass(frozen=True)
class NavigationLink:
    title: str
    icon: str
    page: str
    permission: str


REVIEW_LINK = NavigationLink("Review", "rule", "review", "conflicts.view_conflict")
NAVIGATION = {
    "": [
        NavigationLink("Profile", "account_circle", "profile", "truths.view_truth"),
        NavigationLink("Insights", "insights", "index", "truths.view_truth"),
        NavigationLink("Truths", "verified", "truths_truth_changelist", "truths.view_truth"),
        REVIEW_LINK,
        NavigationLink("Recent changes", "history", "changes", "truths.view_truth"),
        NavigationLink("Memories", "notes", "memories_memory_changelist", "memories.view_memory"),
        NavigationLink("Conversations", "chat", "conversations", "memories.view_memory"),
        NavigationLink("Try a message", "manage_search", "try", "memories.view_memory"),
        NavigationLink("Forget a topic", "delete_sweep", "topic", "memories.delete_memory"),
    ],
    "Manage": [
        NavigationLink("Runs", "science", "distillation_run_changelist", "distillation.view_run"),
        NavigationLink("Import", "upload_file", "import", "memories.add_memory"),
        NavigationLink("Owners", "person", "owners_owner_changelist", "owners.view_owner"),
        NavigationLink("API keys", "key", "owners_apikey_changelist", "owners.view_apikey"),
    ],
    "Server": [
        NavigationLink("Schedule", "schedule", "django_celery_beat_periodictask_changelist", SUPERUSER),
        NavigationLink("Users", "manage_accounts", "auth_user_changelist", SUPERUSER),
        NavigationLink("Groups", "group", "auth_group_changelist", SUPERUSER),
    ],
}


def build_sidebar_item(request: HttpRequest, link: NavigationLink) -> dict[str, Any]:
    url = reverse(f"admin:{link.page}")
    active = request.path == url if link.page == "index" else request.path.startswith(url)
    open_count = 0
    if link == REVIEW_LINK:
        active |= request.path.startswith(reverse("admin:conflicts_conflict_changelist"))
        open_count = get_scope(request).filter_selected(Conflict.objects.open()).count()
    item = {"title": link.title, "icon": link.icon, "link": url, "active": active, "has_permission": True}
    return item | {"badge": open_count, "badge_variant": "warning"}


class DashboardSite(UnfoldAdminSite):  # type: ignore[misc]
    login_template = "iris/login.html"

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @wraps(view)
        def call_with_flushed_accesses(*args: Any, **kwargs: Any) -> Any:
            flush_accesses(wait=False)
            return view(*args, **kwargs)

        protected_view = super().admin_view(call_with_flushed_accesses, cacheable)

        @wraps(protected_view)
        def handle_request(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            """htmx would follow a redirect in the background, so ask it to navigate instead."""
            response = protected_view(request, *args, **kwargs)
            if "HX-Request" not in request.headers or response.status_code != HTTPStatus.FOUND:
                return response
            headers = (
                {"HX-Redirect": response.url} if self.has_permission(request) else {"HX-Refresh": "true"}
            )
            return HttpResponse(status=HTTPStatus.NO_CONTENT, headers=headers)

        return handle_request

    def get_sidebar_list(self, request: HttpRequest) -> list[dict[str, Any]]:
        return [
            {
                "title": title,
                "items": [
                    build_sidebar_item(request, link)
                    for link in links
                    if request.user.has_perm(link.permission)
                ],
            }
            for title, links in NAVIGATION.items()
        ]

    def search(self, request: HttpRequest) -> Any:
        """Unfold's command palette (Ctrl+K) does not validate its `page` parameter."""
        try:
            return super().search(request)
        except (ValueError, InvalidPage):
            raise Http404 from None

    def app_index(self, request: HttpRequest, app_label: str, extra_context: object = None) -> HttpResponse:
        if not (apps := self.get_app_list(request, app_label)):
            raise Http404
        return redirect(apps[0]["models"][0].get("admin_url") or "admin:index")


site = DashboardSite()
