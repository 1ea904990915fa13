"""Users and groups. They affect every owner, so only a superuser has access."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import GroupAdmin, UserAdmin
from django.contrib.auth.models import Group, User
from django.http import HttpRequest
from unfold.admin import ModelAdmin
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm
from unfold.widgets import UnfoldAdminSelectWidget

from dashboard.access import SUPERUSER, find_similar_user, grant_access, revoke_unauthorized_keys
from dashboard.site import site
from dashboard.view_helpers import require_permissions
from owners.models import Owner


class SuperuserOnlyAdmin(ModelAdmin):  # type: ignore[misc]
    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return request.user.is_superuser

    has_module_permission = has_add_permission = has_view_permission
    has_change_permission = has_delete_permission = has_view_permission

    def get_queryset(self, request: HttpRequest) -> Any:
        """Some Django views fetch the row before checking permissions, which reveals whether it exists."""
        require_permissions(request, SUPERUSER)
        return super().get_queryset(request)


class KeyRevokingAdmin(SuperuserOnlyAdmin):
    """For users and groups: a change to either can take away the access that an API key depends on."""

    def save_related(self, *args: Any, **kwargs: Any) -> None:
        super().save_related(*args, **kwargs)
        revoke_unauthorized_keys()

    def delete_model(self, *args: Any, **kwargs: Any) -> None:
        super().delete_model(*args, **kwargs)
        revoke_unauthorized_keys()

    def delete_queryset(self, *args: Any, **kwargs: Any) -> None:
        super().delete_queryset(*args, **kwargs)
        revoke_unauthorized_keys()


def validate_distinct_username(username: str, user_id: int | None) -> str:
    if other := find_similar_user(username, user_id):
        raise forms.ValidationError(f"The user {other.username} exists. Case and width make no difference.")
    return username


class SiteUserCreationForm(UserCreationForm):  # type: ignore[misc]
    owner = forms.ModelChoiceField(
        Owner.objects.all(),
        required=False,
        empty_label="Nobody yet",
        widget=UnfoldAdminSelectWidget,
        help_text="Whose memory they look after.",
    )

    def clean_username(self) -> str:
        return validate_distinct_username(self.cleaned_data["username"], None)


class SiteUserChangeForm(UserChangeForm):  # type: ignore[misc]
    editor_id: int

    def clean_username(self) -> str:
        username: str = self.cleaned_data["username"]
        is_changed = "username" in self.changed_data
        return validate_distinct_username(username, self.instance.pk) if is_changed else username

    def clean(self) -> Any:
        """Superusers cannot demote themselves, so at least one always remains."""
        for name in ("is_active", "is_staff", "is_superuser"):
            if self.instance.pk == self.editor_id and not self.cleaned_data.get(name):
                self.add_error(name, "You cannot remove your own access. Another superuser can.")
        return super().clean()


@admin.register(User, site=site)
class SiteUserAdmin(UserAdmin, KeyRevokingAdmin):  # type: ignore[misc, type-arg]
    form = SiteUserChangeForm
    add_form = SiteUserCreationForm
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "owner")}),)
    change_password_form = AdminPasswordChangeForm
    list_before_template = "iris/parts/access_hint.html"
    list_display = ("username", "describe_owners", "is_active", "last_login")

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("owners")

    def get_form(self, request: HttpRequest, obj: User | None = None, **kwargs: Any) -> Any:  # type: ignore[override]
        form_class: Any = super().get_form(request, obj, **kwargs)  # a new class for each request
        form_class.editor_id = request.user.pk
        return form_class

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return request.user.is_superuser and obj != request.user

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff |= not change  # required to sign in
        obj.save()
        if owner := form.cleaned_data.get("owner"):
            grant_access(obj, owner)

    @admin.display(description="Sees")
    def describe_owners(self, user: User) -> str:
        if user.is_superuser:
            return "Every owner"
        return ", ".join(owner.name for owner in user.owners.all()) or "Nobody"


@admin.register(Group, site=site)
class SiteGroupAdmin(GroupAdmin, KeyRevokingAdmin):  # type: ignore[misc]
    list_before_template = SiteUserAdmin.list_before_template
