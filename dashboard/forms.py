"""Forms that several views share. They validate input and never save."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms

from dashboard.scope import OwnerScope
from inference.judge import Category, MemoryType
from memories.models import Memory
from owners.changes import lock_owner, reload_row
from owners.errors import InvalidStateError
from owners.models import Owner
from truths.models import Truth

CATEGORY_CHOICES = [(category.value, category.title()) for category in Category]
TYPE_CHOICES = [(memory_type.value, memory_type.title()) for memory_type in MemoryType]


class Form(forms.Form):
    template_name = "iris/parts/form.html"


class MultilineField(forms.CharField):
    widget = forms.Textarea(attrs={"rows": 3, "dir": "auto"})

    def to_python(self, value: Any) -> str:
        """A browser sends line breaks as CRLF, which would make unchanged text compare as edited."""
        return str(super().to_python(value)).replace("\r\n", "\n")


def build_owner_field(scope: OwnerScope, empty_label: str | None = None) -> "forms.ModelChoiceField[Owner]":
    """The form posts its owner, so that switching the owner in another tab cannot redirect the write.

    `empty_label` makes the field optional and labels the empty choice.
    """
    widget: forms.Widget = forms.Select()
    if scope.has_many_owners:
        widget = forms.TextInput(attrs={"placeholder": empty_label or "Their name"})
    elif scope.owner and not scope.has_multiple_owners and not empty_label:
        widget = forms.HiddenInput()
    return forms.ModelChoiceField(
        scope.visible_owners,
        to_field_name="name",
        initial=scope.owner,
        required=not empty_label,
        empty_label=empty_label or "Choose an owner",
        widget=widget,
        error_messages={"invalid_choice": "There is no such owner."},
    )


class OwnerScopedForm(Form):
    field_order = ["owner"]

    def __init__(self, scope: OwnerScope, *args: Any, empty_label: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["owner"] = build_owner_field(scope, empty_label)
        self.order_fields(self.field_order)


class ContentForm(Form):
    content = MultilineField(label="Text")
    category = forms.ChoiceField(choices=CATEGORY_CHOICES)
    type = forms.ChoiceField(choices=TYPE_CHOICES)


class EditForm(ContentForm):
    """Edits a truth or a memory, unless it has changed since the form was rendered."""

    seen = forms.CharField(widget=forms.HiddenInput)

    def __init__(self, data: Any, row: Memory | Truth, **kwargs: Any) -> None:
        super().__init__(data and data.copy(), **kwargs)
        self.row = row
        self.initial = {**self.get_field_values(), "seen": self.compute_checksum()}

    def get_field_values(self) -> dict[str, Any]:
        return {name: getattr(self.row, name) for name in self.fields if name != "seen"}

    def compute_checksum(self) -> str:
        return hashlib.sha256(repr((self.get_field_values(), self.row.status)).encode()).hexdigest()

    @contextmanager
    def lock_if_unchanged(self) -> Iterator[None]:
        """Hold the owner's lock from the check to the write."""
        with lock_owner(self.row.owner_id):
            reload_row(self.row)
            if self.cleaned_data["seen"] != self.compute_checksum():
                self.data["seen"] = self.compute_checksum()  # type: ignore[index]
                raise InvalidStateError(
                    "This changed while you were editing, so nothing was saved. "
                    "Read what it says now, and save again to replace that with your version."
                )
            yield
