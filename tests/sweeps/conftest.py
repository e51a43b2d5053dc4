from concurrent.futures import ThreadPoolExecutor

import pytest

from checks.sweeps.versions import versions


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def here():
    """Not the default executor, so no pool of processes has to start."""
    with ThreadPoolExecutor(2) as executor:
        yield executor


@pytest.fixture
def another_tdcheck(monkeypatch):
    return lambda: monkeypatch.setitem(versions(), "source", "edited")
