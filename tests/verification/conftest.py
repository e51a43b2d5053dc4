from pathlib import Path
from textwrap import dedent

import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Save a program, with each (old, new) edit made, in the working folder."""
    monkeypatch.chdir(tmp_path)

    def write(text, *edits, name="mine.py"):
        text = dedent(text)
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in text, old
            text = text.replace(old, new)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        return name

    return write
