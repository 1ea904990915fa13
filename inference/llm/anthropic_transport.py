"""Anthropic's Messages API."""

import json
import logging

import anthropic
from anthropic.types import Message

from inference.judge import Usage
from inference.llm.tokens import serialize_json
from inference.llm.transport import (
    CONNECT_TIMEOUT_SECONDS,
    INVALID_RESPONSE_MESSAGE,
    MAX_OUTPUT_TOKENS,
    REFUSAL_MESSAGE,
    TIMEOUT_SECONDS,
    TRUNCATION_MESSAGE,
    InvalidResponseError,
    ResponseT,
    StructuredRequest,
    Transport,
    disable_long_retry,
)

DEFAULT_BASE_URL = "https://api.anthropic.com"
STOP_REASON_MESSAGES = {
    "refusal": REFUSAL_MESSAGE,
    "max_tokens": TRUNCATION_MESSAGE,
    "model_context_window_exceeded": TRUNCATION_MESSAGE,
}

# The SDK logs each retry at INFO, and each request body, which contains stored text, at DEBUG.
logging.getLogger("anthropic._base_client").setLevel(logging.WARNING)


class AnthropicTransport(Transport):
    judge_name = "claude"
    context_tokens = 200_000
    server_name = "The Claude API"
    api_key_setting = "ANTHROPIC_API_KEY"
    model_setting = "IRIS_CLAUDE_MODEL"
    base_url_setting = "ANTHROPIC_BASE_URL"

    def __init__(self, api_key: str, model: str, base_url: str | None = None, workspace_id: str = "") -> None:
        self.model = model
        self.workspace_id = workspace_id
        # The SDK reads every omitted argument from the environment.
        self.client = anthropic.Anthropic(
            api_key=self.validate_api_key(api_key),
            base_url=self.validate_base_url(base_url or DEFAULT_BASE_URL),
            timeout=anthropic.Timeout(TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS),
            open_telemetry=False,
            http_client=anthropic.DefaultHttpxClient(
                follow_redirects=False, event_hooks={"response": [disable_long_retry]}
            ),
        )
        # No argument disables ANTHROPIC_CUSTOM_HEADERS, which can contain another program's credentials.
        self.client._custom_headers = {}

    def send_request(self, request: StructuredRequest[ResponseT], usage: Usage) -> str:
        usage.calls += 1
        schema = anthropic.transform_schema(request.response_model)
        try:
            message = self.client.messages.create(
                model=self.model,
                max_tokens=MAX_OUTPUT_TOKENS,
                system=request.system_prompt,
                messages=[{"role": "user", "content": serialize_json(request.payload)}],
                output_config={"format": {"type": "json_schema", "schema": schema}},
                workspace_id=self.workspace_id or anthropic.omit,
            )
        except anthropic.APIStatusError as error:
            status = 402 if error.type == "billing_error" else error.status_code
            raise self.build_status_error(status, error.api_message) from None
        except anthropic.APIConnectionError as error:
            raise self.build_connection_error(isinstance(error, anthropic.APITimeoutError)) from None
        except (anthropic.APIResponseValidationError, json.JSONDecodeError):
            raise self.build_malformed_response_error() from None
        # The SDK returns any body that came with status 200, including HTML.
        if not isinstance(message, Message) or message.usage is None or message.content is None:
            raise self.build_wrong_api_error(200)

        counts = message.usage
        cached_tokens = (counts.cache_creation_input_tokens or 0) + (counts.cache_read_input_tokens or 0)
        usage.input_tokens += counts.input_tokens + cached_tokens
        usage.output_tokens += counts.output_tokens
        if message.stop_reason != "end_turn":
            raise InvalidResponseError(
                STOP_REASON_MESSAGES.get(message.stop_reason or "", INVALID_RESPONSE_MESSAGE)
            )
        return "".join(block.text for block in message.content if block.type == "text")
