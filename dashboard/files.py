"""Uploading a file to import, and downloading an export."""

import uuid
from dataclasses import replace
from functools import partial
from typing import Any, cast

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from unfold.widgets import UnfoldAdminFileFieldWidget

from dashboard.access import READ_PERMISSIONS, WRITE_PERMISSIONS, adopt_replacement_owner
from dashboard.forms import OwnerScopedForm
from dashboard.progress import publish_import_progress
from dashboard.scope import OWNER_SESSION_KEY, OwnerScope, get_scope
from dashboard.uploads import MAX_UPLOAD_MB
from dashboard.view_helpers import get_post_data, render_page, report_errors_on_form, require_permissions
from distillation.tasks import request_manual_run
from importexport.exporting import FORMATS, MEDIA_TYPES
from importexport.importing import ProgressCallback, import_files
from importexport.models import Import
from importexport.options import DATE_ORDERS, ImportOptions, OptionError, substitute_option_labels
from importexport.report import Report, format_count
from owners.changes import create_owner
from owners.errors import OwnerMismatchError
from owners.models import MAX_NAME_LENGTH, Owner

MAX_LISTED_IMPORTS = 20


class MultipleFileWidget(UnfoldAdminFileFieldWidget):  # type: ignore[misc]
    allow_multiple_selected = True


class MultipleFileField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        return [forms.FileField.clean(self, file, initial) for file in data or [None]]


class ImportForm(OwnerScopedForm):
    file = MultipleFileField(
        label="Files",
        allow_empty_file=True,
        widget=MultipleFileWidget({"data-max-mb": MAX_UPLOAD_MB}),
        help_text=f"One or several, up to {MAX_UPLOAD_MB} MB in all. The import_memories command takes more.",
    )
    dates = forms.ChoiceField(
        label="Date order",
        required=False,
        choices=[("", "Work it out"), *((order, order.capitalize()) for order in DATE_ORDERS)],
        help_text="How to read a date such as 01-02-03.",
    )
    encoding = forms.CharField(required=False, max_length=40, help_text="If not UTF-8, such as cp1250.")
    me = forms.CharField(
        label="Name in the file",
        required=False,
        help_text="What the owner is called in a pasted chat, a table, or a file of the MCP memory server.",
    )
    account = forms.CharField(required=False, help_text="If a Claude export holds several accounts.")
    new_owner = forms.CharField(
        label="Or add a new owner",
        required=False,
        max_length=MAX_NAME_LENGTH,
        widget=forms.TextInput({"placeholder": "Their name"}),
    )
    # The owner that was selected when the page was rendered. It receives a file that names no owner.
    default_owner = forms.CharField(required=False, widget=forms.HiddenInput)
    # A confirmed OwnerMismatchError, as "file owner<tab>target owner". Names contain no tabs.
    reassign = forms.CharField(required=False)

    def __init__(self, scope: OwnerScope, data: Any, files: Any, can_add_owner: bool) -> None:
        self.scope = scope
        empty_label = "Choose an owner" if can_add_owner else None
        if scope.is_superuser:
            empty_label = "Whoever the file names" + (f", or else {scope.owner.name}" if scope.owner else "")
        super().__init__(scope, data, files, empty_label=empty_label)
        if scope.is_superuser:
            self.initial = {"owner": None, "default_owner": scope.owner and scope.owner.name}
        if not can_add_owner:
            del self.fields["new_owner"]
        elif not scope.owners:
            self.fields["owner"].widget = forms.HiddenInput()
            self.fields["owner"].label = self.fields["new_owner"].label = "Name"
            self.fields["new_owner"].widget.attrs["placeholder"] = (
                "Whom the memories are about, most likely you"
            )

    def clean_new_owner(self) -> str:
        name: str = self.cleaned_data["new_owner"]
        if name and Owner.objects.filter(name=name).exists():
            raise forms.ValidationError("An owner with that name exists already.")
        return name

    def clean(self) -> None:
        owner, new_owner = self.cleaned_data.get("owner"), self.cleaned_data.get("new_owner")
        if owner and new_owner:
            raise forms.ValidationError("Choose an owner or add a new one, not both.")
        if not (owner or new_owner or self.scope.is_superuser or self.errors):
            raise forms.ValidationError("Say whose memories these are.")

    def run_import(self, dry_run: bool, on_progress: ProgressCallback) -> Report:
        """Raise OwnerMismatchError if the file names another owner than the chosen one, unless confirmed."""
        data = self.cleaned_data
        chosen_name = data["owner"].name if data["owner"] else data.get("new_owner")
        target = chosen_name or data["default_owner"]
        file_owner, _, confirmed_target = data["reassign"].partition("\t")
        allowed_owners = (target, file_owner) if chosen_name and confirmed_target == target else (target,)
        options = ImportOptions(data["encoding"], data["dates"], data["me"], data["account"], allowed_owners)
        import_uploads = partial(import_files, data["file"], dry_run=dry_run, on_progress=on_progress)
        try:
            return import_uploads(target or None, options=options)
        except OwnerMismatchError:
            if chosen_name:
                raise
        return import_uploads(options=replace(options, allowed_owners=()))

    def get_option_labels(self) -> dict[str, str]:
        return {field.name: f"“{field.label}”" for field in self}


def start_distillation(request: HttpRequest, report: Report) -> HttpResponse:
    """Select the imported owner, schedule a run, and redirect to its progress."""
    owners = list(Owner.objects.filter(name__in=report.owners))
    request.session[OWNER_SESSION_KEY] = str(owners[0].pk) if len(owners) == 1 else None
    counts = [format_count(count, kind) for kind, count in (+report.added).items() if kind != "receipt"]
    messages.success(request, f"Imported {', '.join(counts)}." if counts else "Nothing new to import.")
    if not counts or not request.user.has_perms(["distillation.add_run", "distillation.view_run"]):
        return redirect("admin:profile")
    for owner in owners:
        request_manual_run(owner)
    return redirect("admin:progress")


def import_view(request: HttpRequest) -> HttpResponse:
    """A POST with `dry_run` renders a preview. The browser then posts the same files again to confirm."""
    require_permissions(request, *WRITE_PERMISSIONS)
    user, is_dry_run = cast(User, request.user), "dry_run" in request.POST
    can_add_owner = user.has_perm("owners.add_owner")
    form = ImportForm(get_scope(request), get_post_data(request), request.FILES or None, can_add_owner)
    report = mismatch = None
    needs_option = False
    if form.is_valid():
        with report_errors_on_form(form), publish_import_progress(request) as on_progress:
            new_owner = form.cleaned_data.get("new_owner")
            if new_owner and not is_dry_run and not user.is_superuser:
                # Created first, so that the user is never linked to an owner that appeared during the import.
                adopt_replacement_owner(user, create_owner(new_owner))
            try:
                report = form.run_import(is_dry_run, on_progress)
            except OwnerMismatchError as error:
                mismatch = error
            except OptionError as error:
                needs_option = error.option != "owner"
                form.add_error(None, substitute_option_labels(str(error), form.get_option_labels()))
    if report and not is_dry_run:
        return start_distillation(request, report)
    return render_page(
        request,
        "import",
        "Import",
        form=form,
        report=report,
        lines=report and report.format_lines(form.get_option_labels())[:-1],  # the last line says "dry run"
        has_new_rows=report and report.added.total(),
        needs_option=needs_option,
        mismatch=mismatch,
        imports=get_scope(request).filter_selected(Import.objects.for_listing())[:MAX_LISTED_IMPORTS],
    )


def export_view(request: HttpRequest, pk: uuid.UUID) -> StreamingHttpResponse:
    require_permissions(request, *READ_PERMISSIONS)
    owner = get_scope(request).find_owner(pk)
    extension = "csv" if request.GET.get("format") == "csv" else "jsonl"
    name = slugify(f"iris {owner.name} {timezone.localdate()}", allow_unicode=True)
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.{extension}")}
    return StreamingHttpResponse(
        FORMATS[extension](owner), content_type=MEDIA_TYPES[extension], headers=headers
    )
