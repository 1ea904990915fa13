import json

import pytest
from django.db import OperationalError
from django.test import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.hub import ModelUnavailable
from iris_truths.logs import Formatter
from memories.models import Memory
from tests.factories import create_memory, create_truth

AWKWARD = [
    "a\0b",
    "\0",
    "half \ud83d",
    "🐝👩‍👩‍👧",
    "x" * 300,
    "'; --",
    "%s {0} \\",
    "\u202e\ufeff",
    "İß",
    "\n",
]
TEXT = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=9), min_size=1, max_size=6).map("".join)


@settings(max_examples=10)
@given(TEXT)
def test_no_text_in_any_field_causes_a_500(manage_client, ada, text):
    truth, memory = str(create_truth(ada, "Keeps bees").pk), str(create_memory(ada, "I keep bees").pk)
    for path, body in [
        ("/context", {"message": text}),
        ("/context", {"message": "bees", "conversation_id": text}),
        ("/context", {text: text}),
        ("/tools/store_truth", {"content": text}),
        ("/tools/store_truth", {"content": "Keeps bees", "category": text}),
        ("/tools/search_truths", {"query": text}),
        ("/tools/update_truth", {"id": truth, "content": text}),
        ("/tools/delete_truth", {"id": text}),
        ("/tools/store_memory", {"content": text}),
        ("/tools/store_memory", {"content": "I run", "stated_at": text}),
        ("/tools/search_memories", {"query": text}),
        ("/tools/update_memory", {"id": memory, "content": text}),
        ("/conversations/c/messages", {"messages": [{"role": "user", "content": text}]}),
        ("/conversations/c/messages", {"messages": [{"role": text, "content": [{text: text}], "id": text}]}),
    ]:
        assert manage_client.send("POST", path, body).status_code in (200, 404, 409, 422), path


def test_unstorable_characters_are_stripped(manage_client):
    assert (
        manage_client.call_tool("store_memory", content="I keep\0 bees 🐝\ud83d")["content"]
        == "I keep bees 🐝"
    )
    assert manage_client.get("/memories?q=keep%00")["count"] == 1
    assert "valid text" in manage_client("DELETE", "/conversations/a%00b", status=422)


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        (b"", 422, "must be a JSON object"),
        (b"[1]", 422, "must be a JSON object"),
        (b"content=I+run", 400, "not valid JSON"),
        (b'{"content": "I run",}', 400, "line 1 column 21"),
        (b'{"content": "\xe9"}', 400, "UTF-8"),
        (b'{"content": "I run", "importance": NaN}', 422, "finite"),
        (b'{"importance": ' + b"9" * 5000 + b"}", 400, "too many digits"),
        (b"[" * 65 + b"]" * 65, 400, "64 levels"),
        (b"[" * 100_000, 400, "64 levels"),
        (b"[" + b"1," * 250_000 + b"1]", 413, "250,000 JSON values"),
        (b'{"content": "' + b'\\",' * 250_000 + b'"}', 422, "at most 10000"),
        (b" " * 8_000_001, 413, "8,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_malformed_body_error_gives_the_reason(manage_client, body, status, says):
    assert says in manage_client("POST", "/tools/store_memory", body, status)
    assert not Memory.objects.exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_body_with_windows_encoding_is_parsed(manage_client, encoding):
    body = '{"content": "Café\nau lait"}\r\n'.encode(encoding)
    assert manage_client("POST", "/tools/store_memory", body)["content"] == "Café\nau lait"


def test_error_response_does_not_echo_a_secret(manage_client):
    secret = "my password is made-up-pw-93"
    for body in ({secret: 1}, {"content": [secret]}, {"content": "Hi", "type": secret, "stated_at": secret}):
        assert "made-up" not in manage_client("POST", "/tools/store_memory", body, 422)


def test_wrong_routes_methods_and_queries_get_the_same_shape(manage_client):
    assert "/api/v1/docs" in manage_client.get("/", 404) == manage_client.get("/truth", 404)
    assert "POST" in manage_client.get("/context", 405)
    assert "limit, cursor" in manage_client.get("/truths?page=2", 422)
    assert "query string" in manage_client.get(f"/truths?{'a=1&' * 2000}", 400)


@pytest.mark.parametrize(
    ("error", "status"),
    [(OperationalError("quince"), 503), (ModelUnavailable("No model."), 503), (KeyError("quince"), 500)],
)
def test_server_error_leaks_no_detail(manage_client, monkeypatch, caplog, error, status):
    def fail(*arguments):
        raise error

    monkeypatch.setattr("api.tools.store_memory", fail)
    caplog.handler.setFormatter(Formatter())
    assert (
        "quince" not in manage_client.call_tool("store_memory", status, content="I keep bees") + caplog.text
    )


def test_the_docs_need_no_key_and_no_other_host(db):
    page = Client().get("/api/v1/docs").text
    assert "/static/ninja/swagger-ui-bundle.js" in page
    assert "//" not in page
    assert json.loads(page.split('id="swagger-settings">')[1].split("</script>")[0])["validatorUrl"] is None
    assert "/api/v1/context" in Client().get("/api/v1/openapi.json").json()["paths"]
