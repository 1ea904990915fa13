"""A segment of a search index: rows as NumPy arrays, and their serialized form."""

import math
import mmap
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from inference.embedder import Vectors
from inference.judge import Category
from inference.keywords import extract_keywords, format_month, hash_keywords
from inference.quantization import quantize_rows
from inference.situations import ALWAYS_COLUMN
from memories.local_time import resolve_utc_offset

Positions = NDArray[np.intp]

FORMAT_VERSION = 7  # increment when the arrays or the keyword extraction change
ROW_DTYPE = np.dtype(
    [
        ("id", "V16"),
        ("row_hash", "i8"),
        ("stated_at", "f8"),
        ("first_stated_at", "f8"),
        ("expiry", "f8"),
        ("utc_offset", "i2"),
        ("category", "u2"),
        ("weight", "f4"),
        ("scale", "f4"),
        ("start", "u4"),
        ("length", "u4"),
        ("sort_key", "S24"),  # `stated_at`, then the id
        ("is_standing", "?"),  # relevant to every message
    ]
)
NO_UTC_OFFSET = -(2**15)
CATEGORY_BITS = {category.value: 1 << position for position, category in enumerate(Category)}
HEADER = struct.Struct("<5Q")


@dataclass(frozen=True)
class IndexEntry:
    id: bytes
    row_hash: int  # differs once the row has changed
    content: str
    stated_at: datetime
    weight: float
    details: dict[str, Any]  # the IndexSource's `details`, as JSON values
    context: str = ""  # adds keywords, and is never shown

    def to_row(self) -> tuple[Any, ...]:
        """Return the fields of ROW_DTYPE. The details that searches filter by get columns of their own."""
        timestamp, expires_at = self.stated_at.timestamp(), self.details.get("expires_at")
        earlier_dates = self.details.get("earlier_dates")
        utc_offset = resolve_utc_offset(self.stated_at, self.details.get("utc_offset"))
        return (
            self.id,
            self.row_hash,
            timestamp,
            datetime.fromisoformat(earlier_dates[0]).timestamp() if earlier_dates else timestamp,
            datetime.fromisoformat(expires_at).timestamp() if expires_at else math.inf,
            NO_UTC_OFFSET if utc_offset is None else utc_offset,
            get_category_bit(self.details.get("sure_category", "")),
            self.weight,
            *(0, 0, 0),
            (round(timestamp * 1e6) + 2**63).to_bytes(8) + self.id,
            False,
        )

    def to_json(self) -> bytes:
        """Omit empty details, which are most of them."""
        details = {name: value for name, value in self.details.items() if value is not None and value != []}
        details.pop("sure_category", None)
        return to_json({"content": self.content, **details})


def get_category_bit(category: str) -> int:
    return CATEGORY_BITS.get(category, 0)


@dataclass(frozen=True)
class Segment:
    """Rows in chronological order. Immutable, so threads can share it."""

    rows: NDArray[Any]
    vectors: NDArray[np.int8]  # quantized; multiply by the row's scale
    features: NDArray[np.uint8]  # further ranking features, defined by the IndexSource
    keyword_hashes: NDArray[np.uint32]  # sorted hashes, one for each keyword of each row
    keyword_rows: NDArray[np.unsignedinteger[Any]]  # the row index of each hash
    texts: NDArray[np.uint8]  # each row's content and details as JSON, at its start
    vector_sum: Vectors
    mapping: mmap.mmap | None = None  # the file that the arrays are views of, if any

    @classmethod
    def from_entries(
        cls, entries: Sequence[IndexEntry], vectors: Vectors, features: NDArray[np.uint8]
    ) -> Self:
        """The rows and keyword hashes are unsorted until `merge`."""
        quantized, scales = quantize_rows(vectors)
        hashes_by_row = [
            hash_keywords(
                extract_keywords(f"{entry.content}\n{entry.context}") | {format_month(entry.stated_at)}
            )
            for entry in entries
        ]
        rows = np.array([entry.to_row() for entry in entries], ROW_DTYPE)
        rows["scale"] = scales
        rows["is_standing"] = features[:, ALWAYS_COLUMN] if features.size else False
        return cls(
            rows=rows,
            vectors=quantized,
            features=features,
            keyword_hashes=np.array(list(chain.from_iterable(hashes_by_row)), np.uint32),
            keyword_rows=np.repeat(np.arange(len(entries), dtype=np.uint32), list(map(len, hashes_by_row))),
            texts=pack_texts(rows, [entry.to_json() for entry in entries]),
            vector_sum=np.zeros(vectors.shape[1], np.float32),
        )

    @classmethod
    def merge(cls, parts: Sequence["Segment"], is_kept: NDArray[np.bool_]) -> Self:
        """Return a sorted segment of the rows in `parts` for which `is_kept` is true."""
        rows = concatenate_rows([part.rows for part in parts])
        selected = np.flatnonzero(is_kept)
        selected = selected[np.argsort(rows["sort_key"][selected], kind="stable")]
        new_positions = np.full(len(rows), -1)
        new_positions[selected] = np.arange(len(selected))
        starts = np.cumsum([0, *(len(part) for part in parts)])
        keyword_rows = np.concatenate(
            [new_positions[start:][part.keyword_rows] for part, start in zip(parts, starts, strict=False)]
        )
        keyword_hashes = np.concatenate([part.keyword_hashes for part in parts])[keyword_rows >= 0]
        order = np.argsort(keyword_hashes, kind="stable")
        vectors = np.concatenate([part.vectors for part in parts])[selected]
        texts = [text for part in parts for text in get_text_slices(part.texts, part.rows)]
        rows = rows[selected]
        return cls(
            rows=rows,
            vectors=vectors,
            features=np.concatenate([part.features for part in parts])[selected],
            keyword_hashes=keyword_hashes[order],
            keyword_rows=keyword_rows[keyword_rows >= 0][order].astype(get_row_index_dtype(len(selected))),
            texts=pack_texts(rows, [texts[position] for position in selected.tolist()]),
            vector_sum=np.einsum("i,ij->j", rows["scale"], vectors),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def size(self) -> int:
        return sum(array.nbytes for array in self.get_arrays())

    @cached_property
    def id_order(self) -> tuple[NDArray[np.bytes_], Positions]:
        """The ids in ascending order, and the position of each."""
        ids = self.rows["id"].view("S16")
        order = np.argsort(ids)
        return ids[order], order

    def find_positions(self, ids: NDArray[np.void]) -> Positions:
        """Return the positions of those `ids` that the segment has."""
        sorted_ids, order = self.id_order
        first, after = (sorted_ids.searchsorted(ids.view("S16"), side) for side in ("left", "right"))
        return order[first[after > first]]

    def sum_vectors(self, positions: Positions) -> Vectors:
        total: Vectors = self.rows["scale"][positions] @ self.vectors[positions]
        return total

    def find_keyword_rows(self, hashes: NDArray[np.uint32]) -> list[NDArray[np.unsignedinteger[Any]]]:
        """Return, for each of `hashes`, the positions of the rows that have that keyword."""
        starts, ends = (self.keyword_hashes.searchsorted(hashes, side).tolist() for side in ("left", "right"))
        return [self.keyword_rows[start:end] for start, end in zip(starts, ends, strict=True)]

    def get_arrays(self) -> list[NDArray[Any]]:
        return [
            self.rows,
            self.vector_sum,
            self.keyword_hashes,
            self.keyword_rows,
            self.vectors,
            self.features,
            self.texts,
        ]

    def dump(self) -> bytes:
        header = HEADER.pack(
            len(self),
            self.vectors.shape[1],
            self.features.shape[1],
            len(self.keyword_hashes),
            len(self.texts),
        )
        return b"".join([header, *(array.tobytes() for array in self.get_arrays())])

    @classmethod
    def load(cls, data: bytes | mmap.mmap) -> Self:
        """Views of `data`, which is not copied."""
        row_count, width, feature_count, keyword_count, text_size = HEADER.unpack_from(data)
        offset = HEADER.size

        def read_array(dtype: Any, *shape: int) -> NDArray[Any]:
            nonlocal offset
            array: NDArray[Any] = np.ndarray(shape, dtype, data, offset)
            offset += array.nbytes
            return array

        return cls(
            rows=read_array(ROW_DTYPE, row_count),
            vector_sum=read_array(np.float32, width),
            keyword_hashes=read_array(np.uint32, keyword_count),
            keyword_rows=read_array(get_row_index_dtype(row_count), keyword_count),
            vectors=read_array(np.int8, row_count, width),
            features=read_array(np.uint8, row_count, feature_count),
            texts=read_array(np.uint8, text_size),
            mapping=data if isinstance(data, mmap.mmap) else None,
        )


def concatenate_rows(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """NumPy would copy structured arrays field by field."""
    return np.concatenate([part.view(f"V{ROW_DTYPE.itemsize}") for part in parts]).view(ROW_DTYPE)


def get_text_slices(texts: NDArray[np.uint8], rows: NDArray[Any]) -> list[memoryview]:
    data, spans = texts.data, zip(rows["start"].tolist(), rows["length"].tolist(), strict=True)
    return [data[start : start + length] for start, length in spans]


def get_row_index_dtype(row_count: int) -> type[np.unsignedinteger[Any]]:
    return np.uint16 if row_count <= 2**16 else np.uint32


def pack_texts(rows: NDArray[Any], texts: Sequence[bytes | memoryview]) -> NDArray[np.uint8]:
    """Concatenate `texts`, and set each row's `start` and `length`."""
    rows["length"] = [len(text) for text in texts]
    rows["start"] = rows["length"].cumsum() - rows["length"]
    return np.frombuffer(b"".join(texts), np.uint8)
