"""API key authentication and rate limiting."""

import time
import uuid
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

from django.conf import settings
from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security.base import AuthBase

from api.caller import DEFAULT_HOST, Caller
from owners.changes import validate_owner_name
from owners.errors import InvalidRequestError
from owners.keys import authenticate
from owners.models import ApiKey
from truths.accesses import flush_accesses


class Request(HttpRequest):
    """An authenticated request."""

    auth: Caller


class ApiKeyAuth(AuthBase):
    openapi_type, openapi_scheme = "http", "bearer"
    scope: ApiKey.Scope

    def __call__(self, request: HttpRequest) -> Caller:
        return authenticate_request(request.META, self.scope)


class ToolKey(ApiKeyAuth):
    scope = ApiKey.Scope.TOOL


class ManageKey(ApiKeyAuth):
    scope = ApiKey.Scope.MANAGE


def authenticate_request(headers: Mapping[str, str], scope: ApiKey.Scope = ApiKey.Scope.TOOL) -> Caller:
    scheme, _, token = headers.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
    owner_name = get_owner_name(headers)
    if scheme.lower() != "bearer" or not (grant := authenticate(token.strip(), owner_name)):
        raise HttpError(
            401,
            "The key is missing, unknown or revoked. Send `Authorization: Bearer KEY`, "
            "with a key from the create_api_key command or the admin.",
        )
    check_rate_limit(grant.key_id)
    if grant.scope not in (scope, ApiKey.Scope.MANAGE):
        raise HttpError(403, "This route requires a manage key. Create one with `create_api_key --manage`.")
    if grant.owner and owner_name not in ("", grant.owner.name):
        raise HttpError(403, "X-Iris-Owner does not match the key's owner. Omit the header.")
    if grant.owner and scope == ApiKey.Scope.MANAGE:
        flush_accesses(grant.owner.pk)
    return Caller(
        grant.owner.name if grant.owner else owner_name,
        grant.owner,
        key_prefix=grant.prefix,
        categories=grant.categories or None,
        host=headers.get("HTTP_HOST", DEFAULT_HOST),
    )


def get_owner_name(headers: Mapping[str, str]) -> str:
    """Percent-encoded names use a separate header; otherwise "al%69ce" could impersonate "alice"."""
    plain, encoded = headers.get("HTTP_X_IRIS_OWNER"), headers.get("HTTP_X_IRIS_OWNER_ENCODED")
    if plain is None:
        return "" if encoded is None else validate_owner_name(unquote(encoded, errors="surrogateescape"))
    if encoded is not None or not plain or not plain.isascii():  # the server empties a non-ASCII value
        raise InvalidRequestError(
            "X-Iris-Owner takes a name in ASCII. For any other name, send X-Iris-Owner-Encoded "
            "instead, with the name percent-encoded as in a URL."
        )
    return validate_owner_name(plain)


@lru_cache(maxsize=1)
def get_request_counts(minute: int) -> Counter[uuid.UUID]:
    return Counter()


def check_rate_limit(key_id: uuid.UUID) -> None:
    """Counts are per process, because a shared counter would add a write to every request."""
    counts = get_request_counts(int(time.time() // 60))
    counts[key_id] += 1
    if counts[key_id] > (limit := settings.IRIS_REQUESTS_PER_MINUTE):
        raise HttpError(429, f"The key exceeded the limit of {limit:,} requests per minute.")


def get_retry_after_seconds() -> int:
    return 60 - int(time.time() % 60)
