"""Argument types. Unambiguous variants of a value are accepted; unknown arguments are rejected."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from enum import Enum
from typing import Annotated, Any

from django.utils import timezone
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)

from importexport.dates import DateParser
from importexport.options import OptionError
from inference.judge import Category, MemoryType
from memories.periods import Period, iter_periods
from memories.text import MAX_CONTENT_LENGTH, MAX_ID_LENGTH, clean_id, strip_unstorable
from owners.errors import InvalidRequestError
from retrieval.query import MAX_QUERY_LENGTH
from truths.models import MAX_TRUTH_LENGTH

MAX_RESULTS = 100
MIN_YEAR, MAX_YEAR = 1900, 2999


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_enum_values=True)

    @model_validator(mode="before")
    @classmethod
    def drop_empty_arguments(cls, arguments: Any) -> Any:
        """Null or an empty string for an optional argument means that it was left out."""
        if not isinstance(arguments, dict):
            return arguments
        fields = cls.__pydantic_fields__
        check_argument_names(arguments, fields)
        return {
            name: value
            for name, value in arguments.items()
            if value is not None and (value != "" or name == "content" or fields[name].is_required())
        }


def check_argument_names(names: Collection[str], allowed_names: Collection[str]) -> None:
    for name in names:
        if name not in allowed_names:
            # An unknown name can be arbitrary text, such as a pasted secret.
            shown = f" {name!r}" if len(name) <= 20 and name.isidentifier() else ""
            raise ValueError(
                f"Unknown argument{shown}. This call takes: {', '.join(allowed_names) or 'none'}"
            )


def strip_unstorable_value(value: Any) -> Any:
    return strip_unstorable(value) if isinstance(value, str) else value


def convert_int_to_str(value: Any) -> Any:
    return str(value) if type(value) is int else value


def normalize_choice(value: Any) -> Any:
    return value.strip().lower().replace("-", "_").replace(" ", "_") if isinstance(value, str) else value


def parse_timestamp(value: Any) -> datetime | None:
    """Today's date with no time means now, because midnight would precede today's other statements."""
    dates = DateParser()
    try:
        timestamp = dates.parse(value)
        if order := dates.infer_order():
            timestamp = DateParser(order).parse(value)
    except OptionError:
        raise ValueError(
            "The day and the month could be either way round. Write it like 2026-03-04"
        ) from None
    except InvalidRequestError as error:
        raise ValueError(str(error).rstrip(".")) from None
    return None if ":" not in str(value) and timestamp == get_today_start() else timestamp


def get_today_start() -> datetime:
    return datetime.combine(timezone.localdate(), time(), UTC)


def parse_date_argument(name: str, value: str | None, now: datetime, prefer_future: bool = False) -> Period:
    """Return the day or period that `value` names. An ISO 8601 time gives a period of no length."""
    if value is None:
        return Period()
    with suppress(ValueError):
        if ":" in value and MIN_YEAR <= (timestamp := datetime.fromisoformat(value.strip())).year <= MAX_YEAR:
            return Period(timestamp, timestamp)
    periods = list(iter_periods(f"in {value}", now, prefer_future))
    if len(periods) != 1 or ":" in value:
        raise InvalidRequestError(
            f"`{name}` takes a date such as 2026-03-04, a time such as 2026-03-04T21:30:00-08:00, "
            'or one period such as "yesterday" or "last March".'
        )
    return Period(*periods[0])


def parse_period(since: str | None, until: str | None, zone: tzinfo) -> Period | None:
    """Both ends are included."""
    if since is None and until is None:
        return None
    now = timezone.now().astimezone(zone)
    start, last = parse_date_argument("since", since, now).start, parse_date_argument("until", until, now)
    end = last.end and last.end + timedelta(microseconds=last.start == last.end)
    if start and end and start.replace(tzinfo=start.tzinfo or zone) >= end.replace(tzinfo=end.tzinfo or zone):
        raise InvalidRequestError("`since` is later than `until`.")
    return Period(start, end)


def split_choices(value: Any) -> Any:
    """A string is a comma-separated list, and an empty list means that the argument was left out."""
    return value.split(",") if isinstance(value, str) else None if value == [] else value


def build_enum_schema(options: type[Enum]) -> Any:
    """Inline the values, because an LLM handles a tool schema better without `$ref`."""
    return WithJsonSchema({"type": "string", "enum": [option.value for option in options]})


STORABLE = BeforeValidator(strip_unstorable_value)
CASE_INSENSITIVE = BeforeValidator(normalize_choice)

MemoryText = Annotated[str, Field(min_length=1, max_length=MAX_CONTENT_LENGTH), STORABLE]
TruthText = Annotated[str, Field(min_length=1, max_length=MAX_TRUTH_LENGTH), STORABLE]
QueryText = Annotated[str, Field(max_length=MAX_QUERY_LENGTH), STORABLE]
Id = Annotated[str, Field(max_length=MAX_ID_LENGTH), BeforeValidator(convert_int_to_str)]
ConversationId = Annotated[Id, AfterValidator(clean_id)]
Timestamp = Annotated[datetime | None, BeforeValidator(parse_timestamp)]
Importance = Annotated[float, Field(ge=0, le=1)]
Limit = Annotated[int, Field(ge=1, le=MAX_RESULTS)]
CategoryArgument = Annotated[Category, CASE_INSENSITIVE, build_enum_schema(Category)]
TypeArgument = Annotated[MemoryType, CASE_INSENSITIVE, build_enum_schema(MemoryType)]
OptionalTruthText = Annotated[TruthText | None, BeforeValidator(lambda text: text or None)]
DateText = Annotated[Annotated[str, Field(max_length=100)] | None, BeforeValidator(convert_int_to_str)]
Categories = Annotated[
    list[CategoryArgument] | None, BeforeValidator(split_choices), Field(description="Only these categories.")
]
Conversation = Annotated[
    ConversationId | None,
    Field(description="The conversation's id, if you were given one. Never make one up."),
]
