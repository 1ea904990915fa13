"""Confining an exception to the item that caused it."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from inference.hub import ModelUnavailable
from inference.judge import Failure, JudgeMisconfigured, JudgeUnavailable
from memories.indexing import EmbedderChangedError
from owners.errors import NotFoundError

Item = TypeVar("Item")
Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class TooManyFailuresError(Exception):
    """So many of one owner's items failed that the cause is unlikely to be the items."""


# No item causes these, so they stop the owner's run. The messages contain no user text.
SERVICE_ERRORS = (JudgeUnavailable, JudgeMisconfigured, ModelUnavailable)
RUN_ERRORS = (*SERVICE_ERRORS, EmbedderChangedError, TooManyFailuresError, NotFoundError)


def describe_exception(error: Exception) -> str:
    """Name only the exception's type, because its message can quote user text."""
    return f"Processing raised {type(error).__name__}. The server log has the traceback."


def map_isolated(
    function: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]
) -> list[Result | Failure]:
    """Call a batch `function`. If it raises, bisect `items` until each item that raises has a Failure."""
    if not items:
        return []
    try:
        return list(function(items))
    except RUN_ERRORS:
        raise
    except Exception as error:
        if len(items) == 1:
            logger.exception("Processing one item failed.")
            return [Failure(describe_exception(error))]
    middle = len(items) // 2
    return [*map_isolated(function, items[:middle]), *map_isolated(function, items[middle:])]
