"""Pagination in id order, which is unique and stable."""

import uuid
from typing import Annotated, Any, Generic, Literal, TypeVar

from django.db.models import QuerySet
from pydantic import Field

from api.arguments import CASE_INSENSITIVE, Arguments, CategoryArgument, QueryText, TypeArgument
from api.responses import ResponseModel

MAX_PAGE_SIZE = 1000

Item = TypeVar("Item", bound=ResponseModel)


class Page(ResponseModel, Generic[Item]):
    items: list[Item]
    count: int = Field(description="The number of matching rows on all pages.")
    next_cursor: uuid.UUID | None = Field(description="The `cursor` for the next page; null on the last.")


class Paging(Arguments):
    """A subclass's fields are equality filters on the columns of the same name."""

    limit: int = Field(100, ge=1, le=MAX_PAGE_SIZE)
    cursor: uuid.UUID | None = Field(None, description="`next_cursor` of the previous page.")
    offset: int = Field(
        0, ge=0, le=10**9, description="Rows to skip. Unlike `cursor`, it shifts with erasures."
    )
    order: Annotated[Literal["oldest", "newest"], CASE_INSENSITIVE] = "oldest"

    def get_filters(self) -> dict[str, Any]:
        filters = self.model_dump(exclude=set(Paging.model_fields), exclude_none=True)
        return {"content__icontains" if name == "q" else name: value for name, value in filters.items()}

    def paginate(self, rows: QuerySet[Any]) -> dict[str, Any]:
        rows = rows.filter(**self.get_filters()).order_by("pk" if self.order == "oldest" else "-pk")
        remaining = rows
        if self.cursor:
            remaining = (
                rows.filter(pk__gt=self.cursor) if self.order == "oldest" else rows.filter(pk__lt=self.cursor)
            )
        # Select the ids first, so that annotations are computed only for the rows on this page.
        ids = list(remaining.values_list("pk", flat=True)[self.offset : self.offset + self.limit + 1])
        return {
            "items": list(rows.filter(pk__in=ids[: self.limit])),
            "count": rows.count(),
            "next_cursor": ids[-2] if len(ids) > self.limit else None,
        }


class ContentPaging(Paging):
    q: QueryText | None = Field(None, description="A case-insensitive substring of `content`.")
    category: CategoryArgument | None = None
    type: TypeArgument | None = None
