"""Large files are split by Arrow, and small ones row by row. Nobody should be able to tell."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdps import InputError, load, load_log
from mdps.formats import sheets
from tests.mdps.test_tables import BAD_TABLES, SAVED_AS


def both_ways(read):
    """What `read` gives or says, row by row and in bulk."""
    outcomes = []
    for threshold in (10**12, 0):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sheets, "BULK_BYTES", threshold)
            try:
                outcomes.append(
                    {
                        name: repr(getattr(value, "tolist", value.__repr__)())
                        for name, value in vars(read()).items()
                    }
                )
            except InputError as error:
                outcomes.append(str(error))
    return outcomes


def test_every_sample_table_gives_the_same_result_or_message(saved):
    for text in (*SAVED_AS.values(), *(text for text, _ in BAD_TABLES)):
        by_rows, in_bulk = both_ways(lambda text=text: load(saved(text)))
        assert by_rows == in_bulk


def mostly(usual, odd):
    return st.sampled_from(usual * (8 * len(odd) // len(usual)) + odd)


LABELS = mostly(
    ["a", "b", '"c, d"'], ["A", " a", ' "a"', '"a"b', 'a"', '"a\nb"', '"a""b"', "", "#a", "é", "\0"]
)
NUMBERS = mostly(["1", "-0.1", "1.250"], ["1/3", '"1,5"', " 2", "1e400", "nan", "", "+1", "0x1", "1_0", ".5"])
ROWS = st.tuples(LABELS, LABELS, NUMBERS, LABELS, mostly(["0", "True"], ["", "maybe"])).map(",".join)
LINES = st.one_of(
    ROWS, ROWS, st.sampled_from(["", " ", ",,,,", "# note", "# a, b", "#,,,,", "a,b,1,a", "a,b,1,a,0,"])
)


@settings(max_examples=200)
@given(st.lists(LINES, max_size=5), st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]), st.sampled_from(",;\t"))
def test_any_log_gives_the_same_result_or_message(saved, lines, ending, delimiter):
    text = ending.join(["Title", "state,action,reward,next_state,terminated", *lines]).replace(",", delimiter)
    by_rows, in_bulk = both_ways(lambda: load_log(saved(text)))
    assert by_rows == in_bulk


@pytest.mark.parametrize(
    "form", ["clean", "CRLF", "tabs", "quoted decimal commas", "empty rows", "title", "comment"]
)
def test_ordinary_files_do_take_the_fast_way(form, saved, meaning, monkeypatch):
    expected = meaning(load(saved(SAVED_AS[form])))
    monkeypatch.setattr(sheets, "BULK_BYTES", 0)
    monkeypatch.setattr(sheets, "read_rows", None)
    assert meaning(load(saved(SAVED_AS[form]))) == expected


def test_lines_and_labels_hold_across_arrows_blocks(saved, monkeypatch):
    monkeypatch.setattr(sheets, "read_rows", None)
    rows = [f"s{row % 9999},go,{row}.5,s{(row + 1) % 9999}\n" for row in range(150_000)]
    rows[70_000] += "# halfway\n\n"
    text = "state,action,reward,next_state\n" + "".join(rows)
    log = load_log(saved(text))
    assert (log.states[log.state[-1]], log.reward[-1], log.truncated.sum()) == ("s14", 149_999.5, 1)
    with pytest.raises(InputError, match="line 150004: reward is 'x'"):
        load_log(saved(text + "s1,go,x,s2\n"))
