"""What the docs tell people to run, against a real server."""

import json
import re
import shlex
import subprocess
import sys

from tests.fake_llm import KEY, FakeLLMServer, build_message, build_tool_use
from tests.installation import MANAGE, send_request

ROOT = MANAGE.parent


def test_the_curl_walk_through(installation):
    _, port = installation.serve("--web-only")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL))
    script = script.replace(".venv/bin/python", shlex.quote(sys.executable)).replace(":8000", f":{port}")
    env = installation.env | {"no_proxy": "127.0.0.1"}
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], env=env, cwd=ROOT, capture_output=True
    )
    assert result.returncode == 0, result
    stored, context, resolved, edited, undone, erased = map(json.loads, result.stdout.splitlines())
    assert stored["content"] in context["prompt"]
    assert "Is allergic to shellfish" in context["prompt"]
    assert resolved["status"] == "accepted"
    assert (edited["content"], undone["content"]) == ("Is allergic to prawns", "Is allergic to shellfish")
    assert (erased["dry_run"], erased["memories"], erased["truths"]) == (True, 1, 1)


def test_the_chat_loop_stores_corrects_itself_and_recalls(installation):
    _, port = installation.serve("--web-only")
    with FakeLLMServer() as claude:
        claude.enqueue_responses(
            build_tool_use("store_memory", {"text": "I keep bees"}),
            build_tool_use("store_memory", {"content": "I keep bees"}, id="toolu_2"),
            build_message("Noted."),
            build_message("You keep bees."),
        )
        env = {"IRIS_API_KEY": installation.key, "ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": claude.url}
        result = subprocess.run(
            [sys.executable, ROOT / "examples/chat.py", f"http://127.0.0.1:{port}"],
            input="I keep bees\n\nWhat do you know of my bees?\n",
            env=env,
            capture_output=True,
            text=True,
        )
    assert result.stdout == "Noted.\nYou keep bees.\n", result.stderr
    first, second, _, last = (request.body for request in claude.requests)
    assert first["tools"] == send_request(port, "/api/v1/tools", key=installation.key)[1]
    [refusal] = second["messages"][-1]["content"]
    assert refusal["is_error"]
    assert "This call takes: content" in refusal["content"]
    assert "I keep bees" in last["system"]
    assert "I keep bees" not in first["system"]


def test_the_local_chat_loop_recalls_and_captures(installation):
    _, port = installation.serve("--web-only")
    send_request(port, "/api/v1/tools/store_memory", {"content": "I keep bees"}, installation.key)
    with FakeLLMServer(lambda request: build_message("How many hives?"), api_key=None) as llm:
        options = [f"--model-url={llm.url}/v1", f"--iris-url=http://127.0.0.1:{port}"]
        process = subprocess.run(
            [sys.executable, ROOT / "examples/local_chat.py", "some-model", *options],
            input="Tell me about my bees\nThree hives\n",
            env={"IRIS_API_KEY": installation.key},
            capture_output=True,
            text=True,
        )
    assert process.stdout == "How many hives?\n" * 2, process.stderr
    assert "I keep bees" in llm.requests[0].system_prompt
    assert installation.execute_sql("SELECT prompted_by, text FROM memories_message ORDER BY stated_at") == [
        ("", "Tell me about my bees"),
        ("How many hives?", "Three hives"),
    ]
