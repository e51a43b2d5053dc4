"""Reading the containers that people keep values in."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from checks.verification import read_table
from checks.verification.judge.frequencies import LEVEL, is_off
from checks.verification.watch.tables import table_of


@pytest.mark.parametrize(
    "table", ["frame", "frame[::-1]", "frame[q.any(axis=1)]", "frame.T", "frame.stack()"]
)
def test_a_pandas_table_is_read_by_its_labels(table):
    q = np.array([[1.0, 2.0], [0.0, 0.0], [3.0, 4.0]])
    assert read_table(eval(table, {"frame": pd.DataFrame(q), "q": q}), 3, 2).tolist() == q.tolist()


CONTAINERS = [
    lambda: np.zeros((3, 2)),
    lambda: [[0.0, 0.0] for _ in range(3)],
    lambda: defaultdict(lambda: np.zeros(2)),
    lambda: defaultdict(lambda: defaultdict(float)),
    lambda: {state: {} for state in range(3)},
]
writes = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1), st.floats(-5, 5)))


@given(st.sampled_from(CONTAINERS), writes)
def test_the_changes_that_are_seen_add_up_to_the_table(make, writes):
    container = make()
    table = table_of(container)
    seen, expected = dict(table.start_values()), {}
    for state, action, value in writes:
        container[state][action] = expected[state, action] = value
        for key, old, new in table.changes():
            assert seen.get(key) == old
            seen[key] = new
    assert {key: value for key, value in seen.items() if value} == {k: v for k, v in expected.items() if v}


@given(st.integers(1, 2000), st.floats(0.001, 0.999))
def test_a_test_of_frequency_errs_no_more_often_than_it_says(trials, chance):
    from scipy.stats import binom

    counts = np.arange(trials + 1)
    step = max(1, trials // 100)  # The rejected counts are two tails, so their inner ends are enough.
    kept = [count for count in counts[::step] if not is_off(count, [chance] * trials)] or [
        round(chance * trials)
    ]
    rejected = binom.cdf(min(kept) - step, trials, chance) + binom.sf(max(kept) + step - 1, trials, chance)
    assert rejected <= 2 * LEVEL
