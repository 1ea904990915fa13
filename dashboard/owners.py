import uuid
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.db.models import Func, IntegerField, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from conflicts.models import Conflict
from dashboard.access import SUPERUSER, find_similar_user, grant_access, revoke_access
from dashboard.changelist import ReadOnlyListAdmin
from dashboard.forms import Form, build_owner_field
from dashboard.scope import OWNER_SESSION_KEY, get_scope
from dashboard.site import site
from dashboard.view_helpers import (
    get_post_data,
    redirect_back,
    redirect_with_message,
    render_page,
    report_errors_on_form,
    require_permissions,
)
from memories.models import Memory
from owners.changes import create_owner, set_time_zone
from owners.errors import InvalidRequestError
from owners.models import MAX_NAME_LENGTH, Owner
from truths.models import Truth


def annotate_counts(owners: QuerySet[Owner]) -> QuerySet[Owner]:
    def build_count(rows: QuerySet[Any]) -> Subquery:
        total = Func("owner", function="COUNT", output_field=IntegerField())
        return Subquery(rows.filter(owner=OuterRef("pk")).order_by().values(total=total))

    return owners.annotate(
        truths=build_count(Truth.objects.active()),
        memories=build_count(Memory.objects.active()),
        conflicts=build_count(Conflict.objects.open()),
    )


@admin.register(Owner, site=site)
class OwnerAdmin(ReadOnlyListAdmin):
    template, title = "owners", "Owners"
    search_fields = ["name"]
    list_per_page = 25

    def get_queryset(self, request: HttpRequest) -> QuerySet[Owner]:
        return annotate_counts(get_scope(request).visible_owners)


class NewOwnerForm(Form):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, help_text="Keys, imports and commands use this name.")


class AccessForm(Form):
    username = forms.CharField(max_length=150, validators=[User.username_validator])
    password = forms.CharField(
        required=False,
        strip=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        help_text="For a new user. Leave it empty for one who exists.",
    )

    def get_or_build_user(self) -> User:
        name, password = self.cleaned_data["username"], self.cleaned_data["password"]
        if user := find_similar_user(name):
            if password:
                raise InvalidRequestError(
                    "That user exists. Leave the password empty, or choose another name."
                )
            if user.username != name:
                raise InvalidRequestError(f"There is no such user. Did you mean {user.username}?")
            return user
        if not password:
            raise InvalidRequestError("There is no such user. Give a password to create one.")
        user = User(username=User.normalize_username(name))
        user.set_password(password)
        return user

    def clean_password(self) -> str:
        if password := self.cleaned_data["password"]:
            validate_password(password)
        return str(password)


def add_owner_view(request: HttpRequest) -> HttpResponse:
    require_permissions(request, SUPERUSER)
    form = NewOwnerForm(get_post_data(request))
    if form.is_valid():
        with report_errors_on_form(form):
            owner = create_owner(form.cleaned_data["name"])
            return redirect_with_message(
                request, "The owner is ready for a key or an import.", "owners_owner_change", owner.pk
            )
    return render_page(request, "owner_add", "Add an owner", form=form)


def describe_granted_access(user: User) -> str:
    if not user.is_active:
        return "Linked, but this user is deactivated and cannot sign in. Activate them under Users."
    if not user.has_usable_password():
        return "Linked, but this user has no password and cannot sign in. Set one under Users."
    if user.is_superuser:
        return "Linked. As a superuser they see every owner already."
    return "They can now sign in and see this owner."


def show_owner(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "owners.view_owner")
    owner = get_object_or_404(annotate_counts(get_scope(request).visible_owners), pk=pk)
    form = AccessForm(get_post_data(request))
    if form.is_bound:
        require_permissions(request, SUPERUSER)
    if form.is_valid():
        with report_errors_on_form(form):
            grant_access(user := form.get_or_build_user(), owner)
            return redirect_with_message(request, describe_granted_access(user), "owners_owner_change", pk)
    return render_page(request, "owner", "Owner", owner=owner, form=form)


@require_POST
def set_time_zone_view(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    require_permissions(request, "memories.change_memory")
    set_time_zone(get_scope(request).find_owner(pk), request.POST.get("time_zone", ""))
    return redirect_with_message(request, "The time zone is saved.")


@require_POST
def revoke_access_view(request: HttpRequest, pk: uuid.UUID, user_id: int) -> HttpResponse:
    require_permissions(request, SUPERUSER)
    revoke_access(user_id, get_scope(request).find_owner(pk))
    if User.objects.filter(pk=user_id, is_superuser=True).exists():
        return redirect_with_message(request, "Unlinked, but as a superuser they still see every owner.")
    return redirect_with_message(request, "They no longer see this owner, and their keys to it are revoked.")


@require_POST
def select_owner_view(request: HttpRequest) -> HttpResponse:
    try:
        owner = build_owner_field(get_scope(request), "All owners").clean(request.POST.get("owner"))
    except forms.ValidationError:
        raise InvalidRequestError("There is no such owner.") from None
    request.session[OWNER_SESSION_KEY] = owner and str(owner.pk)
    return redirect_back(request)
