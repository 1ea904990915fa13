"""Pydantic types that accept a value as JSON holds it, or as people and spreadsheets write it."""

import re
import unicodedata
import uuid
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal

from django.contrib.postgres.fields import ArrayField
from django.db import models
from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError, ValidationInfo

from importexport.dates import DateParser
from importexport.records import normalize_name, prefix_errors
from importexport.report import quote_value
from memories.secrets import mask_secrets
from memories.text import clamp_to_now, clean_id, strip_unstorable
from owners.errors import InvalidRequestError

MAX_TEXT_LENGTH = 100_000
# Pydantic reads the English words.
BOOLEANS = dict.fromkeys(("x", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "vero"), True)
BOOLEANS |= dict.fromkeys(("falsch", "nein", "faux", "non", "falso"), False)
GROUP_SEPARATOR_PATTERN = re.compile(r"(?<=\d)(?<!^0)[,.'’\s](?=\d{3}\b)")


def normalize_value(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)[:100]).strip().casefold().replace(",", ".")


def normalize_count(value: object) -> object:
    return GROUP_SEPARATOR_PATTERN.sub("", normalize_value(value)) if isinstance(value, str) else value


def parse_date(value: object, info: ValidationInfo) -> datetime:
    """The validation context is the file's DateParser."""
    dates: Any = info.context
    with prefix_errors(info.field_name or ""):
        timestamp: datetime = dates.parse(value, allow_future=info.field_name == "expires_at")
    return timestamp if info.field_name == "expires_at" else clamp_to_now(timestamp)


Text = Annotated[
    str,
    Field(max_length=MAX_TEXT_LENGTH),
    BeforeValidator(lambda value: strip_unstorable(value) if isinstance(value, str) else value),
]
# An owner name or a conversation id, which other systems store as integers.
Label = Annotated[Text, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Count = Annotated[int, Field(ge=0, le=1_000_000_000), BeforeValidator(normalize_count)]
Fraction = Annotated[
    float, Field(ge=0, le=1), BeforeValidator(lambda value: re.sub(" ?%$", "e-2", normalize_value(value)))
]
Boolean = Annotated[bool, BeforeValidator(lambda value: BOOLEANS.get(text := normalize_value(value), text))]
Date = Annotated[datetime, BeforeValidator(parse_date)]


def build_choice_type(choices: Iterable[str]) -> Any:
    names = {normalize_name(choice): choice for choice in choices}
    normalize = BeforeValidator(lambda value: names.get(normalize_name(str(value)[:50]), value))
    return Annotated[Literal[tuple(names.values())], normalize]


def build_field_type(field: "models.Field[Any, Any]") -> Any:
    match field:
        case models.CharField(choices=[_, *_]):
            return build_choice_type(choice for choice, _ in field.flatchoices)
        case models.Field(name="conversation" | "message"):
            return Annotated[Label, AfterValidator(clean_id)]
        case models.CharField() | models.TextField():
            mask = str if field.name in ("content", "actor", "resolved_by") else mask_secrets
            return Annotated[Text, AfterValidator(lambda text: mask(text)[: field.max_length])]
        case models.IntegerField(name="utc_offset"):
            return Annotated[int, Field(gt=-24 * 60, lt=24 * 60)]
        case models.SmallIntegerField():
            return Annotated[Count, Field(le=30_000)]
        case models.IntegerField():
            return Count
        case ArrayField():
            return list[build_field_type(field.base_field)]  # type: ignore[misc]
        case models.ManyToManyField():
            return list[uuid.UUID]
        case models.JSONField():  # the components of a score
            return dict[Text, Count]
    types = {models.DateTimeField: Date, models.BooleanField: Boolean, models.FloatField: Fraction}
    return types.get(type(field), uuid.UUID)


get_adapter = cache(TypeAdapter)


def validate_value(annotation: Any, value: object, name: str = "", dates: DateParser | None = None) -> Any:
    """Validate `value`, and raise InvalidRequestError with the path of the first invalid field."""
    try:
        return get_adapter(annotation).validate_python(value, context=dates)
    except ValidationError as error:
        detail = error.errors()[0]
        path = name or ".".join(map(str, detail["loc"]))
        if detail["type"] == "missing" or detail["input"] is None:
            raise InvalidRequestError(f"{path} is missing or empty.") from None
        raise InvalidRequestError(f"{path} is {quote_value(detail['input'])}. {detail['msg']}.") from None
