"""A chat with a local model that remembers you. The model needs no support for tools.

export IRIS_API_KEY=$(.venv/bin/python manage.py create_api_key --owner ada)
.venv/bin/python examples/local_chat.py MODEL [--model-url URL] [--iris-url URL]
"""

import argparse
import os
import sys
import uuid

import httpx2
import openai

SYSTEM_PROMPT = "You are a helpful assistant."


def run_chat(iris: httpx2.Client, llm: openai.OpenAI, model: str) -> None:
    conversation_id = str(uuid.uuid4())
    messages = []
    for line in filter(None, map(str.strip, sys.stdin)):
        # Recall.
        request = {"message": line, "conversation_id": conversation_id, "max_tokens": 500}
        context = iris.post("/context", json=request).raise_for_status().json()
        # Capture: the new message, with the reply before it as context.
        messages.append({"role": "user", "content": line})
        path = f"/conversations/{conversation_id}/messages"
        iris.post(path, json={"messages": messages[-2:]}).raise_for_status()

        system_message = {"role": "system", "content": f"{SYSTEM_PROMPT}\n\n{context['prompt']}"}
        completion = llm.chat.completions.create(model=model, messages=[system_message, *messages])
        reply = completion.choices[0].message.content or ""
        messages.append({"role": "assistant", "content": reply})
        print(reply, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Type a message. Ctrl-D ends the chat.")
    parser.add_argument("model")
    parser.add_argument("--model-url", default="http://127.0.0.1:11434/v1", help="the default is Ollama's")
    parser.add_argument("--iris-url", default="http://127.0.0.1:8000")
    options = parser.parse_args()
    headers = {"Authorization": f"Bearer {os.environ['IRIS_API_KEY']}"}
    print(parser.description, file=sys.stderr)
    run_chat(
        httpx2.Client(base_url=f"{options.iris_url}/api/v1", headers=headers, timeout=30),
        openai.OpenAI(base_url=options.model_url, api_key=os.getenv("IRIS_OPENAI_API_KEY") or "none"),
        options.model,
    )
