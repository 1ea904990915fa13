"""A log formatter that omits exception messages, because they can contain user text."""

import logging
import traceback
from copy import copy
from typing import Any


def get_exception_name(error: BaseException) -> str:
    return f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")


def redact_exception(value: object) -> object:
    return get_exception_name(value) if isinstance(value, BaseException) else value


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        record = copy(record)
        record.exc_text = None  # another formatter may have cached the full text
        record.msg = redact_exception(record.msg)
        if isinstance(record.args, tuple):
            record.args = tuple(map(redact_exception, record.args))
        elif record.args and "exc" in record.args:  # Celery's report of a failed task
            record.args = {**record.args, "exc": "see below"}
        return super().format(record)

    def formatException(self, exc_info: Any) -> str:
        _, error, frames = exc_info
        lines = [
            "Traceback (most recent call last):\n",
            *traceback.format_tb(frames),
            get_exception_name(error),
        ]
        if cause := getattr(error, "__cause__", None):
            lines.append(f", from {get_exception_name(cause)}")
        return "".join(lines)
