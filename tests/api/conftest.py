import pytest

from tests.api_client import ApiClient


@pytest.fixture
def manage_client(ada):
    """Ada's manage key."""
    return ApiClient(ada)


@pytest.fixture
def tool_client(ada):
    """Ada's tool key."""
    return ApiClient(ada, "tool")
