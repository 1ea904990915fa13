"""A loopback server for the Messages and Chat Completions APIs, to drive the real SDKs with a dummy key.

with FakeLLMServer(build_judge_responder(compare=lambda existing, new: None)) as server:
    server.enqueue_responses(build_error(429), build_truncated_response())  # served before the callback
    judge = server.build_judge("openai")
"""

import json
import threading
from collections import deque
from dataclasses import asdict, dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from inference.judge import Appraisal, PassageAnalysis
from inference.llm import prompts
from inference.llm.anthropic_transport import AnthropicTransport
from inference.llm.judge import LLMJudge
from inference.llm.openai_transport import OpenAITransport

KEY = "dummy-key"
JUDGE_NAMES = ("claude", "openai")
LARGE_CONTEXT_TOKENS = 200_000
INPUT_TOKENS = 100
OUTPUT_TOKENS = 10
MESSAGES_PATH = "/v1/messages"
COMPLETIONS_PATH = "/v1/chat/completions"

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
FINISH_REASONS = {"end_turn": "stop", "max_tokens": "length", "refusal": "content_filter"}


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def system_prompt(self):
        return self.body["messages"][0]["content"] if self.path == COMPLETIONS_PATH else self.body["system"]

    @property
    def kind(self):
        kinds = {prompts.COMPARE: "compare", prompts.APPRAISE: "appraise", prompts.EXTRACT: "extract"}
        return kinds.get(str(self.system_prompt), "chat")

    @property
    def text(self):
        """The last message. In a judge's request it contains all of the stored text."""
        return self.body["messages"][-1]["content"]

    @property
    def payload(self):
        return json.loads(self.text)

    @property
    def items(self):
        """The entries that need an answer."""
        messages = [message for entries in self.payload.get("conversations", []) for message in entries]
        return self.payload.get("items") or [message for message in messages if "id" in message]


@dataclass
class Response:
    body: dict | str
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


def build_message(*blocks, stop_reason="end_turn"):
    """Build a Messages API response, which the server converts if need be. A string is a text block."""
    return Response(
        {
            "id": "msg_fake",
            "type": "message",
            "role": "assistant",
            "model": "fake",
            "content": [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks],
            "stop_reason": stop_reason,
            "stop_sequence": None,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }
    )


def convert_to_completion(message):
    text = "".join(block["text"] for block in message["content"] if block["type"] == "text")
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": FINISH_REASONS.get(message["stop_reason"], "length"),
    }
    usage = message["usage"]
    return {
        "object": "chat.completion",
        "choices": [choice],
        "usage": {"prompt_tokens": usage["input_tokens"], "completion_tokens": usage["output_tokens"]},
    }


def build_tool_use(name, arguments, id="toolu_1"):
    return build_message(
        {"type": "tool_use", "id": id, "name": name, "input": arguments}, stop_reason="tool_use"
    )


def build_answers(*answers):
    thinking = {"type": "thinking", "thinking": "", "signature": "none"}
    return build_message(thinking, json.dumps({"answers": answers}))


def build_refusal():
    return build_message(stop_reason="refusal")


def build_truncated_response():
    return build_message('{"answers": [{"id": 1, "', stop_reason="max_tokens")


def build_error(status, text="Something went wrong.", **fields):
    """The SDKs try a 429 or 5xx three times; the header shortens the delay between tries."""
    error = {"type": ERROR_TYPES.get(status, "api_error"), "message": text, **fields}
    return Response({"type": "error", "error": error}, status, {"retry-after-ms": "1"})


def serialize_spans(spans):
    return [{"first_words": span[:30], "last_words": span[-30:]} for span in spans]


def build_judge_responder(
    compare=lambda existing, new: None, appraise=lambda text: None, extract=lambda text: []
):
    """Answer the judge's requests from callbacks that take strings.

    They return a Comparison or None (unrelated); an Appraisal or None (not lasting); and a PassageAnalysis
    or a list of Extractions.
    """

    def answer_comparison(item, payload):
        texts = {entry["id"]: entry["text"] for entry in payload["texts"]}
        ranges = [[int(bound) for bound in part.split("-")] for part in item["existing_ids"].split(",")]
        ids = [text_id for bounds in ranges for text_id in range(bounds[0], bounds[-1] + 1)]
        results = {text_id: compare(texts[text_id], texts[item["id"]]) for text_id in ids}
        return {"related": [{"existing_id": key, **asdict(value)} for key, value in results.items() if value]}

    def answer_appraisal(item, payload):
        appraisal = appraise(item["text"]) or Appraisal(lasting=False)
        return {**asdict(appraisal), "truths": appraisal.truths}

    def answer_extraction(item, payload):
        result = extract(item["text"])
        analysis = result if isinstance(result, PassageAnalysis) else PassageAnalysis(result)
        spans = {"excluded": serialize_spans(analysis.excluded), "private": serialize_spans(analysis.private)}
        return {**asdict(analysis), **spans}

    def respond(request):
        handlers = {"compare": answer_comparison, "appraise": answer_appraisal, "extract": answer_extraction}
        handler, payload = handlers[request.kind], request.payload
        return build_answers(*({"id": item["id"], **handler(item, payload)} for item in request.items))

    return respond


def build_faulty_responder(trigger_text, response, respond=None):
    """Return `response` to each request that contains `trigger_text`."""
    respond = respond or build_judge_responder()
    return lambda request: response if trigger_text in request.text else respond(request)


class FakeLLMServer:
    """Serves the enqueued responses first, then the result of `respond(request)`. Records every request."""

    def __init__(self, respond=None, api_key=KEY):
        self.respond = respond or build_judge_responder()
        self.api_key = api_key  # None accepts any
        self.requests = []
        self._enqueued = deque()
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def build_judge(self, name, context_tokens=LARGE_CONTEXT_TOKENS):
        if name == "claude":
            return LLMJudge(AnthropicTransport(KEY, "some-model", self.url))
        return LLMJudge(OpenAITransport(f"{self.url}/v1", "some-model", context_tokens, KEY))

    def configure_judge(self, settings, name, api_key=KEY):
        settings.IRIS_JUDGE = name
        settings.ANTHROPIC_API_KEY = settings.IRIS_OPENAI_API_KEY = api_key
        settings.ANTHROPIC_BASE_URL, settings.IRIS_OPENAI_BASE_URL = self.url, f"{self.url}/v1"
        settings.IRIS_OPENAI_MODEL, settings.IRIS_OPENAI_CONTEXT_TOKENS = "some-model", LARGE_CONTEXT_TOKENS

    def enqueue_responses(self, *responses):
        self._enqueued.extend(responses)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _handle_request(self, request):
        self.requests.append(request)
        if self.api_key and request.headers.get("authorization") != f"Bearer {self.api_key}":
            return build_error(401, "invalid key")
        if request.path not in (MESSAGES_PATH, COMPLETIONS_PATH):
            return Response("Not found", 404)
        response = self._enqueued.popleft() if self._enqueued else self.respond(request)
        self._closing.wait(response.delay)
        if (
            request.path == COMPLETIONS_PATH
            and isinstance(response.body, dict)
            and "content" in response.body
        ):
            return replace(response, body=convert_to_completion(response.body))
        return response


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.fake._handle_request(Request(self.path, headers, body))
        is_json = isinstance(response.body, dict)
        payload = (json.dumps(response.body) if is_json else response.body).encode()
        content_type = "application/json" if is_json else "text/html"
        try:
            self.send_response(response.status)
            for name, value in {
                "content-type": content_type,
                "content-length": len(payload),
                **response.headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(payload)
        except ConnectionError:
            pass  # the client timed out

    def log_message(self, *args):
        pass
