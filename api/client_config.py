"""The configuration that connects each client to the server, for the `mcp` command and the key page."""

import json
import shlex
from dataclasses import dataclass

SERVER_NAME = "iris-truths"
HOOK_EVENTS = ("UserPromptSubmit", "Stop")
HOOK_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class ClientConfig:
    client: str
    instruction: str
    text: str


def build_stdio_configs(server: dict[str, object]) -> list[ClientConfig]:
    """`server` has the `command`, `args` and `env` that start the stdio server."""
    return [
        ClientConfig(
            "Claude Desktop or Cursor",
            "Add this to claude_desktop_config.json (Settings > Developer > Edit Config) "
            "or ~/.cursor/mcp.json.",
            json.dumps({"mcpServers": {SERVER_NAME: server}}, indent=2),
        ),
        build_claude_code_config(server),
    ]


def build_claude_code_config(server: dict[str, object]) -> ClientConfig:
    command = ["claude", "mcp", "add-json", "--scope", "user", SERVER_NAME, json.dumps(server)]
    return ClientConfig("Claude Code", "Run this.", shlex.join(command))


def build_http_configs(base_url: str, token: str, is_for_all_owners: bool = False) -> list[ClientConfig]:
    base_url = base_url.rstrip("/")
    owner_header = {"X-Iris-Owner": "NAME"} if is_for_all_owners else {}
    headers = {"Authorization": f"Bearer {token}", **owner_header}
    server = {"url": f"{base_url}/mcp", "headers": headers}
    hook = {
        "type": "http",
        "url": f"{base_url}/api/v1/hooks/claude-code",
        "headers": headers,
        "timeout": HOOK_TIMEOUT_SECONDS,
    }
    form_fields = {"Type": "MCP (Streamable HTTP)", "URL": server["url"], "Auth": "Bearer", "Key": token}
    form_fields["ID"] = "iris"
    if owner_header:
        form_fields["Headers"] = json.dumps(owner_header)
    return [
        build_claude_code_config({"type": "http", **server}),
        ClientConfig(
            "Claude Code, with no tool calls",
            "Or add this to ~/.claude/settings.json. Every prompt is then stored, and gets the recall.",
            json.dumps({"hooks": {event: [{"hooks": [hook]}] for event in HOOK_EVENTS}}, indent=2),
        ),
        ClientConfig(
            "Cursor",
            "Add this to ~/.cursor/mcp.json.",
            json.dumps({"mcpServers": {SERVER_NAME: server}}, indent=2),
        ),
        ClientConfig(
            "Open WebUI",
            "Add a tool server in the admin settings, under Integrations or External Tools.",
            "\n".join(f"{name}: {value}" for name, value in form_fields.items()),
        ),
    ]
