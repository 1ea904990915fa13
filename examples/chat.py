"""A chat with Claude that remembers you.

export IRIS_API_KEY=$(.venv/bin/python manage.py create_api_key --owner ada) ANTHROPIC_API_KEY=...
.venv/bin/python examples/chat.py [http://127.0.0.1:8000]
"""

import os
import sys
import uuid

import anthropic
import httpx2

MODEL = "claude-sonnet-5-5"
SYSTEM_PROMPT = "You are a helpful assistant with a memory. Store what the person tells you about their life."


def run_chat(iris: httpx2.Client, claude: anthropic.Anthropic) -> None:
    conversation = {"conversation_id": str(uuid.uuid4())}
    tools = iris.get("/tools").raise_for_status().json()
    conversation_tools = {
        tool["name"] for tool in tools if "conversation_id" in tool["input_schema"]["properties"]
    }

    def call_tool(block: anthropic.types.ToolUseBlock) -> dict:
        arguments = block.input | (conversation if block.name in conversation_tools else {})
        response = iris.post(f"/tools/{block.name}", json=arguments)
        # An error response explains how to correct the call, so it is passed to Claude too.
        return {
            "type": "tool_result",
            "tool_use_id": block.id,
            "content": response.text,
            "is_error": response.is_error,
        }

    messages = []
    for line in filter(None, map(str.strip, sys.stdin)):
        context = iris.post("/context", json={"message": line, **conversation}).raise_for_status().json()
        user_content = line
        while user_content:
            messages.append({"role": "user", "content": user_content})
            reply = claude.messages.create(
                model=MODEL,
                max_tokens=4096,
                system=f"{SYSTEM_PROMPT}\n\n{context['prompt']}",
                tools=tools,
                messages=messages,
            )
            if reply.content:  # the API rejects an empty message
                messages.append({"role": "assistant", "content": reply.content})
            for block in reply.content:
                if block.type == "text":
                    print(block.text, flush=True)
            user_content = [call_tool(block) for block in reply.content if block.type == "tool_use"]


if __name__ == "__main__":
    url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"
    headers = {"Authorization": f"Bearer {os.environ['IRIS_API_KEY']}"}
    print("Type a message. Ctrl-D ends the chat.", file=sys.stderr)
    run_chat(httpx2.Client(base_url=f"{url}/api/v1", headers=headers), anthropic.Anthropic())
