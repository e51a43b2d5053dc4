import io

from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from tdcheck.output import progress
from tdcheck.terminal import table

words = st.text("abc-γ界", min_size=1, max_size=30)
phrases = st.lists(words, max_size=6).map(" ".join)
grids = st.integers(1, 12).flatmap(
    lambda width: st.lists(st.lists(phrases, min_size=width, max_size=width), min_size=1, max_size=3)
)


def printed(columns, rows):
    console = Console(file=io.StringIO(), width=80)
    console.print(table(columns, rows))
    return console.file.getvalue()


@given(grids)
def test_no_word_is_split_or_lost_at_80_columns(grid):
    shown = {word for word in printed(grid[0], grid[1:]).split() if "─" not in word}
    assert shown == {word for row in grid for phrase in row for word in phrase.split()}


def test_columns_that_do_not_fit_go_on_beside_the_first():
    lines = printed(["state", *(f"q(action-{n})" for n in range(8))], [["home", *range(8)]]).splitlines()
    assert [line.split() for line in lines if "home" in line] == [["home", *"01234"], ["home", *"567"]]


def test_progress_is_a_bar_on_a_terminal_and_otherwise_silent_at_first(monkeypatch, capsys):
    def shown():
        with progress() as show:
            show("[b]working", 0.5)
        return capsys.readouterr()

    assert shown() == ("", "")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "[b]working" in shown().err
