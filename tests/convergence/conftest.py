import pytest

from checks import Verdict, updates


@pytest.fixture
def no_replay(monkeypatch):
    """Leaves an agent to the tolerance alone, as when its updates cannot be followed."""
    monkeypatch.setattr(updates, "_replayed", lambda *_: updates.Updates(Verdict.INCONCLUSIVE))
