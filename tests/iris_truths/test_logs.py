import logging

import pytest

from iris_truths.celery import app
from iris_truths.logs import Formatter

USER_TEXT = "I keep bees"


@pytest.fixture
def log(caplog):
    caplog.handler.setFormatter(Formatter())
    return caplog


def raise_chained_error():
    try:
        raise KeyError(USER_TEXT)
    except KeyError as error:
        raise ValueError(USER_TEXT) from error


def test_exception_is_logged_with_traceback_and_type_but_no_message(log):
    try:
        raise_chained_error()
    except ValueError as error:
        logging.getLogger("any").exception("It failed: %r", error)
        logging.getLogger("any").error(error)

    assert "in raise_chained_error" in log.text
    assert "ValueError, from KeyError" in log.text
    assert USER_TEXT not in log.text


def test_failed_task_is_logged_without_the_exception_message(log):
    app.task(raise_chained_error, name="tests.fail", shared=False).apply()

    assert "Task tests.fail" in log.text
    assert USER_TEXT not in log.text
