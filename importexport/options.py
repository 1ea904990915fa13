"""Import options. Messages name one in backticks, so that a caller can substitute its flag or field."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from owners.errors import InvalidRequestError

DATE_ORDERS = DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day-first", "month-first", "year-first"
OPTION_PATTERN = re.compile(r"`(owner|encoding|dates|me|account)`")


@dataclass(frozen=True)
class ImportOptions:
    encoding: str = ""
    dates: str = ""  # one of DATE_ORDERS
    me: str = ""  # the owner's name in a chat, a table or a knowledge graph
    account: str = ""  # the id, email address or name of one account in a Claude export
    # Owner names that the file may contain; any other raises OwnerMismatchError. Empty allows every name.
    allowed_owners: tuple[str, ...] = ()


class OptionError(InvalidRequestError):
    """The import needs another value for `option`, which is the first option that the message names."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.option: str = OPTION_PATTERN.findall(message)[0]


def substitute_option_labels(message: str, option_labels: Mapping[str, str]) -> str:
    return OPTION_PATTERN.sub(lambda match: option_labels.get(match[1], match[0]), message)
