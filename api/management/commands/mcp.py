import asyncio
import os
import re
import sys
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from api.client_config import build_http_configs, build_stdio_configs
from owners import keys
from owners.changes import ensure_owner, validate_owner_name

SECRET_SETTINGS = {
    "DATABASE_URL",
    "CELERY_BROKER_URL",
    "ANTHROPIC_API_KEY",
    "IRIS_OPENAI_API_KEY",
    "IRIS_SECRET_KEY",
}
DEFAULT_URL = "http://127.0.0.1:8000"
KEY_PLACEHOLDER = "YOUR_KEY"


class Command(BaseCommand):
    help = "Serve one owner's memory to an MCP client on standard input and output."
    requires_system_checks = []  # they would delay the handshake

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--owner", metavar="NAME", required=True, help="created by the first write")
        parser.add_argument(
            "--print-config",
            action="store_true",
            help="print the configuration for Claude Desktop, Claude Code, Cursor and Open WebUI",
        )
        parser.add_argument(
            "--create-key", action="store_true", help="with --print-config: create an API key and fill it in"
        )
        parser.add_argument(
            "--url", help=f"with --print-config: the server's address [IRIS_PUBLIC_URL, or {DEFAULT_URL}]"
        )

    def handle(self, *args: str, url: str | None, create_key: bool, **options: Any) -> None:
        owner_name = validate_owner_name(options["owner"])
        if options["print_config"]:
            self.print_config(owner_name, url or str(settings.IRIS_PUBLIC_URL or DEFAULT_URL), create_key)
        elif url or create_key:
            raise CommandError("--url and --create-key need --print-config.")
        else:
            from api.mcp import serve_stdio

            asyncio.run(serve_stdio(owner_name))
            # A normal exit aborts if the background thread is running a model. Its work is safe to interrupt.
            os._exit(0)

    def print_config(self, owner_name: str, url: str, create_key: bool) -> None:
        if not re.fullmatch(r"https?://[^/\s]+/?", url):
            raise CommandError(f"--url is {url!r}; expected an address with no path, such as {DEFAULT_URL}.")
        token, key_hint = KEY_PLACEHOLDER, f" Add --create-key to fill in {KEY_PLACEHOLDER}."
        if create_key:
            _, token = keys.create_key(ensure_owner(owner_name), label="mcp --print-config")
            key_hint = " The key is shown only this once."
        sections = {
            "On this machine, with no server and no key.": build_stdio_configs(
                build_stdio_server(owner_name)
            ),
            f"Over HTTP, while `serve` is running.{key_hint}": build_http_configs(url, token),
        }
        for heading, configs in sections.items():
            self.stdout.write(f"# {heading}\n\n")
            for config in configs:
                self.stdout.write(f"## {config.client}\n{config.instruction}\n\n{config.text}\n\n")


def build_stdio_server(owner_name: str) -> dict[str, object]:
    manage_path = settings.CONFIG_DIR / "manage.py"
    program = [str(manage_path)] if manage_path.exists() else ["-m", "iris_truths"]
    return {
        "command": sys.executable,
        "args": [*program, "mcp", f"--owner={owner_name}"],
        "env": get_client_environment(),
    }


def get_client_environment() -> dict[str, str]:
    """A client starts the server without this shell's variables, and it must open the same database."""
    environment = {
        name: "PASTE THE VALUE HERE" if name in SECRET_SETTINGS else os.environ[name]
        for name in settings.ENVIRONMENT_VARIABLES
        if os.getenv(name) and (settings.IRIS_JUDGE == "claude" or not name.startswith("ANTHROPIC_"))
    }
    environment["IRIS_DATA_DIR"] = str(settings.IRIS_DATA_DIR)
    if settings.IRIS_ENV_FILE.is_file():
        environment["IRIS_ENV_FILE"] = str(settings.IRIS_ENV_FILE)
    return environment
