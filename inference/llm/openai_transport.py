"""The Chat Completions API of an OpenAI-compatible server, such as Ollama, llama.cpp or vLLM."""

import json
import logging
import re
from typing import Any

import openai
from pydantic import BaseModel, Field, ValidationError

from inference.judge import JudgeMisconfigured, Usage
from inference.llm.tokens import estimate_tokens, serialize_json
from inference.llm.transport import (
    CONNECT_TIMEOUT_SECONDS,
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

# The SDK requires a key, and reads OPENAI_API_KEY if it is given none.
PLACEHOLDER_API_KEY = "none"
CHAT_TEMPLATE_TOKENS = 50
MIN_OUTPUT_TOKENS = 200
# Ollama truncates to no fewer tokens than this. A lower count comes from a proxy that does not count.
MIN_TRUNCATED_PROMPT_TOKENS = 2000
WORD_PATTERN = re.compile(r"[A-Za-z0-9]+")

logging.getLogger("openai._base_client").setLevel(logging.WARNING)  # it logs each retry at INFO


class CompletionMessage(BaseModel):
    content: str | None = None
    refusal: str | None = None


class CompletionChoice(BaseModel):
    message: CompletionMessage
    finish_reason: str | None = None


class CompletionUsage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(BaseModel):
    """The fields that are read. The SDK does not validate responses, and servers omit different fields."""

    choices: list[CompletionChoice] = Field(min_length=1)
    usage: CompletionUsage | None = None


class OpenAITransport(Transport):
    judge_name = "openai"
    server_name = "The model server"
    api_key_setting = "IRIS_OPENAI_API_KEY"
    model_setting = "IRIS_OPENAI_MODEL"
    base_url_setting = "IRIS_OPENAI_BASE_URL"

    def __init__(self, base_url: str, model: str, context_tokens: int, api_key: str = "") -> None:
        self.model = model
        self.context_tokens = context_tokens
        self.client = openai.OpenAI(
            api_key=self.validate_api_key(api_key or PLACEHOLDER_API_KEY),
            base_url=self.validate_base_url(base_url),
            timeout=openai.Timeout(TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS),
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, event_hooks={"response": [disable_long_retry]}
            ),
        )
        # No argument stops the SDK from reading these from OPENAI_* variables meant for another program.
        self.client.admin_api_key = self.client.organization = self.client.project = None
        self.client._custom_headers = {}

    def send_request(self, request: StructuredRequest[ResponseT], usage: Usage) -> str:
        content = serialize_json(request.payload)
        prompt_tokens = estimate_tokens(request.system_prompt + content) + CHAT_TEMPLATE_TOKENS
        if prompt_tokens + MIN_OUTPUT_TOKENS > self.context_tokens:
            raise InvalidResponseError(
                f"The text does not fit in IRIS_OPENAI_CONTEXT_TOKENS ({self.context_tokens:,})."
            )
        usage.calls += 1
        completion = self._create_completion(request, content, self.context_tokens - prompt_tokens)

        choice, counts = completion.choices[0], completion.usage or CompletionUsage()
        text = choice.message.content or ""
        usage.input_tokens += counts.prompt_tokens or prompt_tokens
        usage.output_tokens += counts.completion_tokens or estimate_tokens(text)
        # Every word is at least one token, so a lower count means that the server truncated the prompt.
        word_count = len(WORD_PATTERN.findall(request.system_prompt + content))
        if counts.prompt_tokens and MIN_TRUNCATED_PROMPT_TOKENS <= counts.prompt_tokens < word_count:
            raise self._build_context_error(f"truncated a prompt to {counts.prompt_tokens:,} tokens")
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise InvalidResponseError(REFUSAL_MESSAGE)
        if choice.finish_reason == "length":
            raise InvalidResponseError(TRUNCATION_MESSAGE)
        return text

    def _create_completion(
        self, request: StructuredRequest[ResponseT], content: str, available_tokens: int
    ) -> Completion:
        try:
            response = self.client.chat.completions.with_raw_response.create(
                model=self.model,
                messages=[
                    {"role": "system", "content": request.system_prompt},
                    {"role": "user", "content": content},
                ],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "answers", "strict": True, "schema": build_schema(request)},
                },
                temperature=0,  # Ollama defaults to 1
                # Ollama does not read max_completion_tokens.
                max_tokens=min(available_tokens, MAX_OUTPUT_TOKENS),
            )
        except openai.APIStatusError as error:
            raise self._translate_status_error(error) from None
        except openai.APIConnectionError as error:
            raise self.build_connection_error(isinstance(error, openai.APITimeoutError)) from None
        try:
            return Completion.model_validate(json.loads(response.text))
        except ValidationError:
            raise self.build_wrong_api_error(response.status_code) from None
        except json.JSONDecodeError:
            if "json" in response.headers.get("content-type", ""):
                raise self.build_malformed_response_error() from None
            raise self.build_wrong_api_error(response.status_code) from None

    def _translate_status_error(self, error: openai.APIStatusError) -> Exception:
        body = error.body if isinstance(error.body, dict) else {"message": error.body}
        server_context_tokens = body.get("n_ctx")  # llama.cpp reports it with an overflow
        if isinstance(server_context_tokens, int) and server_context_tokens < self.context_tokens:
            return self._build_context_error(f"has a context of {server_context_tokens:,} tokens")
        status = 402 if error.code == "insufficient_quota" else error.status_code
        return self.build_status_error(status, body.get("message"))

    def _build_context_error(self, observation: str) -> JudgeMisconfigured:
        return JudgeMisconfigured(
            f"{self.server_name} {observation}, but IRIS_OPENAI_CONTEXT_TOKENS is {self.context_tokens:,}. "
            "Lower the setting, or raise the server's context length."
        )


def build_schema(request: StructuredRequest[ResponseT]) -> dict[str, Any]:
    """Return the response schema with the answers' count and ids fixed; small models get both wrong."""
    schema = request.response_model.model_json_schema()
    inlined: dict[str, Any] = inline_references(schema, schema.pop("$defs"))
    answers = inlined["properties"]["answers"]
    answers["minItems"] = answers["maxItems"] = len(request.item_ids)
    if request.item_ids:
        answers["items"]["properties"]["id"]["enum"] = list(request.item_ids)
    return inlined


def inline_references(node: Any, definitions: dict[str, Any]) -> Any:
    """Replace each `$ref` with its definition, since llama.cpp does not resolve nested references."""
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return inline_references(definitions[node["$ref"].rpartition("/")[2]], definitions)
    inlined = {key: inline_references(value, definitions) for key, value in node.items()}
    return inlined | {"additionalProperties": False} if node.get("type") == "object" else inlined
