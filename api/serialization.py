"""JSON parsing and rendering, and the input checks that apply to every route."""

import json
import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.parser import Parser
from ninja.renderers import JSONRenderer
from pydantic_core import to_json

from api.arguments import check_argument_names

MAX_DEPTH = 64
MAX_VALUES = 250_000
JSON_STRING_PATTERN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
TOO_DEEP_MESSAGE = f"The request body exceeds the nesting limit of {MAX_DEPTH} levels."


class BodyParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return parse_json(request.body)


def parse_json(content: bytes) -> Any:
    # Checked before parsing, because an empty list takes 3 bytes as JSON and 60 in memory.
    if (
        count_json_values(content) > MAX_VALUES
        and count_json_values(JSON_STRING_PATTERN.sub(b"", content, 2 * MAX_VALUES)) > MAX_VALUES
    ):
        raise HttpError(413, f"The request body exceeds the limit of {MAX_VALUES:,} JSON values.")
    try:
        body = json.loads(content, strict=False)  # allows unescaped line breaks in strings
    except json.JSONDecodeError as error:
        raise HttpError(400, f"The request body is not valid JSON. {error}.") from None
    except ValueError:
        raise HttpError(400, "The request body is not UTF-8, or a number has too many digits.") from None
    except RecursionError:
        raise HttpError(400, TOO_DEEP_MESSAGE) from None
    check_depth(body)
    return body


def count_json_values(content: bytes) -> int:
    """Return an upper bound: each value in an array or object follows one of these delimiters."""
    return sum(map(content.count, b",[{"))


def check_depth(body: Any) -> None:
    nodes = [body]
    for _ in range(MAX_DEPTH + 1):
        if not (parents := [node for node in nodes if isinstance(node, dict | list)]):
            return
        nodes = [child for node in parents for child in (node.values() if isinstance(node, dict) else node)]
    raise HttpError(400, TOO_DEEP_MESSAGE)


class Renderer(JSONRenderer):
    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return to_json(data)


def reject_unknown_input(view: Callable[..., Any]) -> Callable[..., Any]:
    """Reject an unknown query parameter or an unexpected body.

    Ninja ignores both, so a misplaced `dry_run` would erase data. Views must name their query parameters
    `query` and their body `body`.
    """

    @wraps(view)
    def check_request(request: HttpRequest, **kwargs: Any) -> Any:
        if request.META.get("QUERY_STRING"):
            try:
                check_argument_names(
                    request.GET, type(kwargs["query"]).model_fields if "query" in kwargs else []
                )
            except ValueError as error:
                raise HttpError(422, f"In the query string: {error}.") from None
            if any(len(values) > 1 for _, values in request.GET.lists()):
                raise HttpError(422, "A query parameter is repeated. Each may occur only once.")
        if "body" not in kwargs and request.body.strip() not in (b"", b"{}", b"null"):
            raise HttpError(422, "This route takes no body. Pass its parameters in the query string.")
        return view(request, **kwargs)

    return check_request
