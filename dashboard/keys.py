import uuid
from typing import Any, cast

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from api.client_config import build_http_configs
from dashboard.access import PERMISSIONS_BY_SCOPE
from dashboard.changelist import ReadOnlyListAdmin, build_choice_filter
from dashboard.forms import CATEGORY_CHOICES, OwnerScopedForm
from dashboard.scope import OwnerScope, get_scope
from dashboard.site import site
from dashboard.view_helpers import (
    get_post_data,
    redirect_with_message,
    render_page,
    report_errors_on_form,
    require_permissions,
)
from owners.keys import MAX_LABEL_LENGTH, create_key, revoke_key
from owners.models import ApiKey


@admin.register(ApiKey, site=site)
class ApiKeyAdmin(ReadOnlyListAdmin):
    template, title = "keys", "API keys"
    search_fields = ["label", "prefix"]
    list_filter = [
        build_choice_filter(
            "status", {"": ("In use", Q(is_active=True)), "revoked": ("Revoked", Q(is_active=False))}
        )
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiKey]:
        scope, is_active = get_scope(request), Exists(ApiKey.objects.active().filter(pk=OuterRef("pk")))
        keys = ApiKey.objects.annotate(is_active=is_active).order_by("-id").select_related("owner")
        if scope.is_superuser and scope.owner:  # a key for all owners also has access to this owner
            return keys.filter(Q(owner=scope.owner) | Q(owner=None))
        return scope.filter_selected(keys)


class KeyForm(OwnerScopedForm):
    label = forms.CharField(max_length=MAX_LABEL_LENGTH, required=False, help_text="Where it is used.")
    scope = forms.ChoiceField(
        label="What it may do",
        choices=[
            (ApiKey.Scope.TOOL, "Tools: recall, store and search, for an assistant"),
            (ApiKey.Scope.MANAGE, "Manage: also review, export and erase, for your own programs"),
        ],
    )
    categories = forms.MultipleChoiceField(
        choices=CATEGORY_CHOICES,
        required=False,
        label="Only these categories",
        help_text="For a tools key. Choose none to let it read everything.",
    )
    all_owners = forms.BooleanField(
        required=False,
        label="For all owners instead of one",
        help_text="Each request then names its owner in the X-Iris-Owner header.",
    )

    def __init__(self, scope: OwnerScope, data: Any) -> None:
        super().__init__(scope, data, empty_label="Choose an owner" if scope.is_superuser else None)
        if not scope.is_superuser:
            del self.fields["all_owners"]

    def clean(self) -> None:
        owner, all_owners = self.cleaned_data.get("owner"), self.cleaned_data.get("all_owners")
        if owner and all_owners:
            raise forms.ValidationError(
                f"You chose {owner.name} and also ticked the box for all owners. Clear one of the two."
            )
        if not owner and not all_owners and "owner" not in self.errors:
            raise forms.ValidationError("Choose an owner, or tick the box for all owners.")


def add_key_view(request: HttpRequest) -> HttpResponse:
    require_permissions(request, "owners.add_apikey")
    form = KeyForm(get_scope(request), get_post_data(request))
    if form.is_valid():
        data = form.cleaned_data
        require_permissions(request, *PERMISSIONS_BY_SCOPE[data["scope"]])
        with report_errors_on_form(form):
            key, token = create_key(
                data["owner"], data["scope"], data["label"], cast(User, request.user), data["categories"]
            )
            # No redirect, which would require storing the token in the session or a cookie.
            base = request.build_absolute_uri("/")
            configs = build_http_configs(base, token, is_for_all_owners=key.owner is None)
            return render_page(
                request,
                "key_created",
                "Your new key",
                key=key,
                token=token,
                base=base,
                client_configs=configs,
            )
    return render_page(request, "key_add", "Create an API key", form=form)


@require_POST
def revoke_key_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "owners.change_apikey")
    revoke_key(get_scope(request).find(ApiKey.objects.all(), pk))
    return redirect_with_message(request, "Revoked. It no longer opens anything.")
