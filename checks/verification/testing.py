"""Verification inside a test suite.

`inconclusive` fails a test, as `fail` does; an assumption is a warning.
"""

import warnings
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

from checks.verification.api import verify
from checks.verification.catalog import Kind
from checks.verification.kinds import checks_of, learner_name
from checks.verification.recorder import Code
from checks.verification.results import Finding, Outcome, Verification
from mdps.usercode import split_reference


class AssumptionWarning(UserWarning):
    """The code is right only under an assumption. `strict=True` makes that a failure."""


def assert_learner(code: Code, learner: str, **options: Any) -> Verification:
    """Raise AssertionError, with the report, unless `verify` passes. The options are those of `verify`."""
    __tracebackhide__ = True
    result = verify(code, learner, **options)
    if not result.verdict:
        raise AssertionError(str(result))
    _warn_of_assumptions(result.findings)
    return result


def parametrize_with_checks(code: Code, learner: str, **options: Any) -> Callable[[Any], Any]:
    """A pytest decorator that makes one case for each check. The code is verified once, by the first to run.

    @parametrize_with_checks(train, "q-learning")
    def test_train(check):
        check()
    """
    import pytest

    verified = cache(partial(verify, code, learner, **options))

    def check(name: str) -> None:
        __tracebackhide__ = True
        result = verified()
        outcome = result.checks.get(name, Outcome.NOT_CHECKED)
        is_hidden = not result.verdict and all(
            result.checks.get(own) in (None, "pass", "not-checked") for own in names
        )
        if outcome in (Outcome.FAIL, Outcome.INCONCLUSIVE) or is_hidden:
            raise AssertionError(f"the check {name!r} is {outcome}\n{result}")
        if outcome is Outcome.NOT_CHECKED:
            reasons = [each.not_checked[name] for each in result.learners if name in each.not_checked]
            pytest.skip(f"not checked: {reasons[0] if reasons else 'it does not apply to this code.'}")
        _warn_of_assumptions(found for found in result.findings if found.check == name)

    is_named = callable(code) or split_reference(str(code))[1] is not None
    names = checks_of(learner_name(learner), is_named=is_named)
    return pytest.mark.parametrize("check", [partial(check, name) for name in names], ids=names)


def _warn_of_assumptions(findings: Iterable[Finding]) -> None:
    for found in findings:
        if found.kind is Kind.ASSUMPTION:
            warnings.warn(f"{found.name}: {found.message}", AssumptionWarning, stacklevel=3)
