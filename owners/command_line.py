"""Helpers shared by the management commands of all apps."""

import shlex
import sys
from pathlib import Path


def format_command_line(*arguments: str) -> str:
    """Return a shell command that runs this program with `arguments`."""
    if not sys.argv[0].endswith(".py"):
        return shlex.join([Path(sys.argv[0]).name, *arguments])
    python = Path(sys.executable)
    if python.parent.parent.parent == Path.cwd():  # a checkout's .venv/bin/python
        python = python.relative_to(Path.cwd())
    program = ["-m", "iris_truths"] if sys.argv[0].endswith("__main__.py") else [sys.argv[0]]
    return shlex.join([str(python), *program, *arguments])
