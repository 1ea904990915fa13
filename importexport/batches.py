"""Batching and bulk insertion."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Model
from pgvector import HalfVector

T = TypeVar("T")


def iter_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def copy_rows(model: type[Model], rows: Sequence[dict[str, Any]]) -> None:
    """Insert rows, given by column, with a binary COPY: `bulk_create` takes as long as embedding them."""
    if not rows:
        return
    fields = [field for field in model._meta.fields if field is not model._meta.auto_field]
    defaults = {field.attname: field.get_default() for field in fields}
    types = [str(field.db_type(connection)).partition("(")[0] for field in fields]
    columns = ", ".join(f'"{name}"' for name in defaults)
    statement = f"COPY {model._meta.db_table} ({columns}) FROM STDIN (FORMAT BINARY)"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(statement) as copy:
        copy.set_types(["bytea" if name == "halfvec" else name for name in types])
        for row in rows:
            if row.get("embedding") is not None:
                row = {**row, "embedding": HalfVector(row["embedding"]).to_binary()}
            copy.write_row([row.get(name, default) for name, default in defaults.items()])
