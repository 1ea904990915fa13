import pytest

from tests.fake_llm import FakeLLMServer


@pytest.fixture
def server():
    with FakeLLMServer() as server:
        yield server


@pytest.fixture
def accept_any_wording(monkeypatch):
    """For tests whose texts are placeholders. test_wording.py runs the real checks."""
    monkeypatch.setattr("inference.llm.wording.verify_facts", lambda pairs: [True] * len(pairs))


@pytest.fixture
def judge(server):
    return server.build_judge("claude")
