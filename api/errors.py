"""Maps exceptions to one error response schema. A `detail` never echoes request content."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import pydantic
from django.conf import settings
from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import UnreadablePostError
from ninja.errors import HttpError, ValidationError

from inference.hub import ModelUnavailable
from memories.indexing import EmbedderChangedError
from owners.errors import InvalidRequestError, InvalidStateError, NotFoundError

ERROR_CODES = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "wrong_method",
    409: "wrong_state",
    413: "too_large",
    422: "invalid",
    429: "rate_limited",
    500: "server_error",
    503: "unavailable",
}
MAX_VALIDATION_ERRORS = 5

logger = logging.getLogger(__name__)


class Problem(pydantic.BaseModel):
    error: str = pydantic.Field(description=f"One of: {', '.join(ERROR_CODES.values())}.")
    detail: str = pydantic.Field(description="What went wrong, and what to do about it.")


def build_problem(error: Exception) -> tuple[int, Problem]:
    status, detail = describe_exception(error)
    return status, Problem(error=ERROR_CODES[status], detail=detail)


def describe_exception(error: Exception) -> tuple[int, str]:
    match error:
        case ModelUnavailable() | EmbedderChangedError():
            return 503, str(error)
        case NotFoundError():
            return 404, str(error)
        case InvalidStateError():
            return 409, str(error)
        case InvalidRequestError():
            return 422, str(error)
        case HttpError(__cause__=HttpError() as cause):  # ninja wraps what the parser raises
            return describe_exception(cause)
        case HttpError():
            return error.status_code, error.message
        case ValidationError():  # each `loc` starts with the request part and the view's parameter
            return 422, format_validation_errors(
                [{**item, "loc": strip_location_prefix(item["loc"])} for item in error.errors]
            )
        case pydantic.ValidationError():
            return 422, format_validation_errors(error.errors())
        case RequestDataTooBig():
            limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
            return (
                413,
                f"The request body exceeds the limit of {limit:,} bytes. Split it into several requests.",
            )
        case SuspiciousOperation() | UnreadablePostError():
            return 400, "The request is malformed. Check its query string and headers."
        case OperationalError() | InterfaceError():
            logger.error("The database is not available (%s).", error)
            return 503, "The database is not available. Try again shortly."
    logger.error("Unhandled exception in an API call.", exc_info=error)
    return 500, "Internal server error. The server log contains the traceback."


def strip_location_prefix(location: Sequence[str | int]) -> Sequence[str | int]:
    return location[2:] if location[0] == "body" else location[1:]


def format_validation_errors(errors: Sequence[Mapping[str, Any]]) -> str:
    return " ".join(map(format_validation_error, errors[:MAX_VALIDATION_ERRORS]))


def format_validation_error(error: Mapping[str, Any]) -> str:
    # For a union, pydantic appends the member type to `loc`; it is not part of the argument name.
    name = ".".join(part for part in map(str, error["loc"]) if "[" not in part and part not in ("str", "int"))
    if error["type"] == "missing" and name:
        return f"{name}: This argument is required."
    if error["type"] in ("missing", "model_type", "model_attributes_type"):
        return f"{name or 'The arguments'} must be a JSON object."
    message = error["msg"].removeprefix("Value error, ")
    return f"{name}: {message}." if name else f"{message}."
