import pytest


@pytest.fixture
def ada(db):
    from owners.changes import ensure_owner

    return ensure_owner("ada")


@pytest.fixture
def bob(db):
    from owners.changes import ensure_owner

    return ensure_owner("bob")


@pytest.fixture
def judge(monkeypatch):
    """Distillation asks this scripted judge instead of the real one."""
    from tests.scripted_judge import ScriptedJudge

    scripted = ScriptedJudge()
    monkeypatch.setattr("distillation.job.load_judge", lambda: scripted)
    return scripted
