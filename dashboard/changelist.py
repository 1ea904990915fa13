"""Read-only changelists: Django's search, filters and pagination, without its forms and actions."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from django.contrib.admin import SimpleListFilter
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ChangeList
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from unfold.admin import ModelAdmin

from dashboard.forms import CATEGORY_CHOICES, TYPE_CHOICES
from dashboard.scope import ALL_OWNERS_PARAMETER, get_scope
from dashboard.view_helpers import render_page, require_permissions, wrap_admin_view
from memories.text import strip_unstorable

COUNT_AHEAD = 1_000
MAX_QUERY_LENGTH = 200
APOSTROPHES = "'’‘ʼ"
SEARCH_TERM_PATTERN = re.compile(r'["“”]([^"“”]+)["“”]|([^\s"“”]+)')


def build_search_filter(query: str, field_names: Sequence[str]) -> Q:
    """Require each word or quoted phrase of `query` in one of the fields. All apostrophes are equivalent."""
    condition = Q()
    query = unicodedata.normalize("NFC", strip_unstorable(query[:MAX_QUERY_LENGTH]))
    for phrase, word in SEARCH_TERM_PATTERN.findall(query):
        parts = re.split(f"[{APOSTROPHES}]", phrase or word)
        pattern = f"[{APOSTROPHES}]".join(map(re.escape, parts))
        condition &= Q(*((f"{name}__iregex", pattern) for name in field_names), _connector=Q.OR)
    return condition


class ChoiceFilter(SimpleListFilter):
    """A filter with a fixed set of choices. The option with the key "" is the default."""

    options: ClassVar[dict[str, tuple[str, Q]]]

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, option[0]) for value, option in self.options.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(self.options.get(self.value() or "", self.options[""])[1])


def build_choice_filter(name: str, options: dict[str, tuple[str, Q]]) -> type[ChoiceFilter]:
    return type(name, (ChoiceFilter,), {"title": name, "parameter_name": name, "options": options})


def build_field_filter(name: str, choices: Any) -> type[ChoiceFilter]:
    options = {value: (label, Q(**{name: value})) for value, label in choices}
    return build_choice_filter(name, {"": (f"Any {name}", Q())} | options)


def build_boolean_filter(name: str, true_label: str, false_label: str) -> type[ChoiceFilter]:
    return build_choice_filter(
        name,
        {
            "": (f"{true_label} or not", Q()),
            "yes": (true_label, Q(**{name: True})),
            "no": (false_label, Q(**{name: False})),
        },
    )


CATEGORY_FILTER = build_field_filter("category", CATEGORY_CHOICES)
TYPE_FILTER = build_field_filter("type", TYPE_CHOICES)


class OrderingFilter(SimpleListFilter):
    """Only the default order uses an index, so no other is offered when `shows_many_owners` is true."""

    title = parameter_name = "order"
    orders = {
        "": ("Newest first", "-id"),
        "used": ("Most accessed", "-access_count"),
        "said": ("Last said", "-stated_at"),
        "generation": ("Highest generation", "-generation"),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return (
            []
            if get_scope(request).shows_many_owners
            else [(key, order[0]) for key, order in self.orders.items()]
        )

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.order_by(self.orders.get(self.value() or "", self.orders[""])[1])


class BoundedCountPaginator(Paginator):  # type: ignore[type-arg]
    """Counts at most `count_limit` rows, so that the response time does not grow with the table."""

    count_limit = COUNT_AHEAD

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[: self.count_limit].count())


class ScopedChangeList(ChangeList):
    def get_filters_params(self, params: Any = None) -> Any:
        return {
            name: value
            for name, value in super().get_filters_params(params).items()
            if name != ALL_OWNERS_PARAMETER
        }


class ReadOnlyListAdmin(ModelAdmin):  # type: ignore[misc]
    """Routes only the changelist. Writes go through the views in `dashboard.urls`."""

    template: str
    title: str
    actions = None
    list_per_page = 50
    list_max_show_all = 0
    show_full_result_count = False

    def get_base_queryset(self) -> QuerySet[Any]:
        raise NotImplementedError

    def get_extra_context(self, request: HttpRequest, rows: list[Any]) -> dict[str, Any]:
        """Return additional template context for the page of `rows`."""
        return {}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return get_scope(request).filter_selected(self.get_base_queryset()).prefetch_related("owner")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        return queryset.filter(build_search_filter(search_term, self.search_fields)), False

    def get_urls(self) -> list[URLPattern]:
        name = f"{self.opts.app_label}_{self.opts.model_name}_changelist"
        return [path("", wrap_admin_view(self.changelist_view), name=name)]

    def get_changelist(self, request: HttpRequest) -> type[ChangeList]:
        return ScopedChangeList

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        """Django's default allows a lookup on any column, including `Owner.secret`."""
        return lookup in {list_filter.parameter_name for list_filter in self.list_filter}

    def get_paginator(
        self, request: HttpRequest, queryset: Any, per_page: int, **kwargs: Any
    ) -> BoundedCountPaginator:
        paginator = BoundedCountPaginator(queryset, per_page, **kwargs)
        paginator.count_limit += (get_page_number(request) - 1) * per_page
        return paginator

    def changelist_view(self, request: HttpRequest) -> HttpResponse:
        require_permissions(request, f"{self.opts.app_label}.view_{self.opts.model_name}")
        try:
            changelist = self.get_changelist_instance(request)
        except IncorrectLookupParameters:  # for example, a page number that is out of range
            return redirect(request.path)
        page = changelist.paginator.get_page(changelist.page_num)
        # Select the ids first. With a slice, PostgreSQL evaluates some annotations for the whole table.
        rows = list(changelist.queryset.filter(pk__in=list(page.object_list.values_list("pk", flat=True))))
        is_filtered = changelist.query or any(spec.value() for spec in changelist.filter_specs)
        context = self.get_extra_context(request, rows) | {
            "is_filtered": is_filtered,
            "is_searchable": bool(self.search_fields),
            "query": changelist.query,
            "filters": changelist.filter_specs,
        }
        return render_page(request, self.template, self.title, rows=rows, page=page, **context)


def get_page_number(request: HttpRequest) -> int:
    value = request.GET.get("p", "")
    return max(1, int(value)) if value.isdecimal() and len(value) < 7 else 1
