"""The part of a structured-output request, and of its error handling, that every API shares."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from inference.judge import JudgeMisconfigured, JudgeUnavailable, Usage

ResponseT = TypeVar("ResponseT", bound=BaseModel)

MAX_OUTPUT_TOKENS = 16_000  # including reasoning tokens
TIMEOUT_SECONDS = 480.0
CONNECT_TIMEOUT_SECONDS = 10.0
MAX_RETRY_AFTER_SECONDS = 60

REFUSAL_MESSAGE = "The model refused to answer."
TRUNCATION_MESSAGE = "The model's response was cut off at the token limit."
INVALID_RESPONSE_MESSAGE = "The model's response does not match the JSON schema."


class InvalidResponseError(Exception):
    """The response is unusable, possibly because of an item in the batch."""


class RequestRejectedError(InvalidResponseError):
    """The API rejected the request, because of either its content or the account or model."""

    def __init__(self, message: str, detail: object) -> None:
        super().__init__(message)
        self.detail = " ".join(str(detail or "no reason given").split())[:300]


@dataclass(frozen=True)
class StructuredRequest(Generic[ResponseT]):
    system_prompt: str
    payload: Mapping[str, object]
    response_model: type[ResponseT]
    # The response must have exactly one answer for each of these.
    item_ids: Sequence[int]


class Transport(ABC):
    """Exceptions are raised `from None`, because a cause can quote stored text in a traceback."""

    judge_name: str
    model: str
    context_tokens: int
    # For error messages.
    server_name: str
    api_key_setting: str
    model_setting: str
    base_url_setting: str

    @abstractmethod
    def send_request(self, request: StructuredRequest[ResponseT], usage: Usage) -> str:
        """Make one API call, add it to `usage`, and return the text of a complete response."""

    def request_structured(self, request: StructuredRequest[ResponseT], usage: Usage) -> ResponseT:
        try:
            text = self.send_request(request, usage)
        except RequestRejectedError:
            self._check_empty_request(request, usage)
            raise
        try:
            return request.response_model.model_validate_json(text)
        except ValidationError:
            raise InvalidResponseError(INVALID_RESPONSE_MESSAGE) from None

    def _check_empty_request(self, request: StructuredRequest[ResponseT], usage: Usage) -> None:
        """HTTP 400 covers both a bad item and a bad account or model; an empty request tells them apart.

        Its error detail contains no stored text, so it can be shown.
        """
        try:
            self.send_request(replace(request, payload={"items": []}, item_ids=[]), usage)
        except RequestRejectedError as error:
            raise JudgeMisconfigured(
                f"{self.server_name} rejects every request: check {self.model_setting} ({self.model}) and "
                f"{self.api_key_setting}. Its error is: {error.detail}"
            ) from None
        except InvalidResponseError:
            pass  # the empty request was accepted, so an item caused the rejection

    def validate_api_key(self, api_key: str) -> str:
        api_key = api_key.strip()
        if not (api_key and api_key.isascii() and api_key.isprintable()):
            raise JudgeMisconfigured(f"{self.api_key_setting} is empty or is not printable ASCII.")
        return api_key

    def validate_base_url(self, base_url: str) -> str:
        if not base_url.lower().startswith(("http://", "https://")):
            raise JudgeMisconfigured(f"{self.base_url_setting} must begin with https:// or http://.")
        return base_url

    def build_connection_error(self, is_timeout: bool) -> JudgeUnavailable:
        if is_timeout:
            return JudgeUnavailable(f"{self.server_name} timed out.")
        return JudgeUnavailable(f"{self.server_name} could not be reached; check {self.base_url_setting}.")

    def build_malformed_response_error(self) -> JudgeUnavailable:
        return JudgeUnavailable(f"{self.server_name} sent a malformed response.")

    def build_wrong_api_error(self, status: int) -> JudgeMisconfigured:
        return JudgeMisconfigured(
            f"The server at {self.base_url_setting} does not implement the expected API (HTTP {status})."
        )

    def build_status_error(self, status: int, detail: object) -> Exception:
        model = f"{self.model_setting} ({self.model})"
        if status == 401:
            return JudgeMisconfigured(f"{self.server_name} does not accept {self.api_key_setting}.")
        if status == 402:
            return JudgeMisconfigured(f"The account of {self.api_key_setting} has no credit.")
        if status == 403:
            return JudgeMisconfigured(f"{self.api_key_setting} has no permission to use {model}.")
        if status == 404:
            return JudgeMisconfigured(f"{model} is not a known model, or {self.base_url_setting} is wrong.")
        if status == 429:
            return JudgeUnavailable(f"{self.server_name} reports a rate or spending limit (HTTP 429).")
        if status in (408, 409, 499) or status >= 500:
            return JudgeUnavailable(f"{self.server_name} is overloaded or failing (HTTP {status}).")
        if status in (400, 413, 422):
            return RequestRejectedError(f"{self.server_name} rejected the request (HTTP {status}).", detail)
        return self.build_wrong_api_error(status)


def disable_long_retry(response: httpx2.Response) -> None:
    """The SDKs sleep for the Retry-After delay. Pending work can wait without blocking a worker."""
    for header, units_per_second in (("retry-after", 1), ("retry-after-ms", 1000)):
        delay = response.headers.get(header, "0")
        is_number = delay.replace(".", "", 1).isdecimal()
        if not is_number or float(delay) > MAX_RETRY_AFTER_SECONDS * units_per_second:
            response.headers["x-should-retry"] = "false"
