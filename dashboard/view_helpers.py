"""View helpers. Flash messages are stored in a cookie, so they must contain no user text."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.http import url_has_allowed_host_and_scheme

from dashboard.scope import get_scope
from dashboard.site import site
from dashboard.statuses import get_change_url
from inference.hub import ModelUnavailable
from memories.models import Memory
from owners.changes import Actor, Role
from owners.errors import InvalidRequestError
from truths.models import Truth

View = Callable[..., HttpResponseBase]

# How an error from `curation` names a duplicate for API clients.
ROW_REFERENCE_PATTERN = re.compile(r"The (memory|truth) ([0-9a-f]{8}-[0-9a-f-]{27})")


def wrap_admin_view(view: View) -> View:
    """Require a staff login and a CSRF token, and render request errors inside the admin."""

    @wraps(view)
    def handle_request(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(request, *args, **kwargs)
        except (InvalidRequestError, ModelUnavailable) as error:
            messages.error(request, format_without_ids(error))
            return redirect_back(request)
        except Http404:
            return render_page(request, "missing", "Not found", status=404)

    wrapped: View = site.admin_view(handle_request)
    return wrapped


def require_permissions(request: HttpRequest, *permissions: str) -> None:
    if not request.user.has_perms(permissions):
        raise PermissionDenied


def render_page(
    request: HttpRequest, template: str, title: str, status: int = 200, **context: Any
) -> HttpResponse:
    context |= {"title": title, "scope": get_scope(request)}
    return render_in_owner_zone(request, template, site.each_context(request) | context, status)


def render_in_owner_zone(
    request: HttpRequest, template: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    with timezone.override(get_scope(request).get_page_zone()):
        return render(request, f"iris/{template}.html", context, status=status)


def redirect_back(request: HttpRequest) -> HttpResponse:
    """Redirect to the POST parameter `next` if it is a local path, or else to the index."""
    target = request.POST.get("next", "")
    is_safe = (
        target.startswith("/") and target.isprintable() and url_has_allowed_host_and_scheme(target, None)
    )
    return redirect(target if is_safe else reverse("admin:index"))


def redirect_with_message(request: HttpRequest, message: str, page: str = "", *args: object) -> HttpResponse:
    messages.success(request, message)
    return redirect(f"admin:{page}", *args) if page else redirect_back(request)


def get_actor(request: HttpRequest) -> Actor:
    return Actor(Role.PERSON, request.user.get_username())


def get_post_data(request: HttpRequest) -> Any:
    """Return the POST data, or None so that a form is unbound on GET."""
    return request.POST if request.method == "POST" else None


@contextmanager
def report_errors_on_form(form: BaseForm) -> Iterator[None]:
    """Add a request error to `form`, so that the page is rendered again with the user's input."""
    try:
        yield
    except (InvalidRequestError, ModelUnavailable) as error:
        form.add_error(None, format_with_links(error))


def format_without_ids(error: Exception) -> str:
    return ROW_REFERENCE_PATTERN.sub(r"Another \1", str(error))


def format_with_links(error: Exception) -> str:
    """If the message starts with a reference to a row, replace its id with a link that shows its text."""
    if match := ROW_REFERENCE_PATTERN.match(str(error)):
        model = Memory if match[1] == "memory" else Truth
        if row := model.objects.filter(pk=match[2]).first():
            template = 'The {} <a href="{}" dir="auto">“{}”</a>{}'
            return format_html(
                template, match[1], get_change_url(row), row.content, str(error)[match.end() :]
            )
    return format_without_ids(error)


def show_permission_denied(request: HttpRequest, exception: Exception) -> HttpResponse:
    return render_page(request, "forbidden", "No permission", status=403)


def show_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return render_page(request, "expired", "Page expired", status=403)


def get_selected_rows(request: HttpRequest, rows: QuerySet[Any], button_name: str) -> list[Any]:
    """Return the row whose id is the button's value, or else the rows whose ids are in `selected`."""
    row_id = request.POST.get(button_name)
    try:
        selected = rows.filter(pk__in=[row_id] if row_id else request.POST.getlist("selected"))
    except ValidationError:
        raise BadRequest from None
    return list(get_scope(request).filter_permitted(selected))


def render_partial(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    """Render a fragment for htmx, without the cost of the admin's page context."""
    return render_in_owner_zone(request, f"parts/{template}", context)
