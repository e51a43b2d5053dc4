"""A convention in words, and one wrong number with its arithmetic."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from checks.returns.explaining import TOLERANCE, Explanation
from checks.returns.probe import LONG_STEPS, SETTINGS_OF, Convention
from checks.returns.recordings import Block, Series, Units
from checks.returns.reference import Floats

_SYMBOLS = {"gamma": "γ", "lam": "λ", "n": "n", "rho_bar": "ρ's bound", "c_bar": "c's bound"}
_AXES = {"T": "step", "B": "environment", "1": "1"}


def describe(convention: Convention, explanations: list[Explanation]) -> tuple[str, ...]:
    """How the function was called and what it gave, one sentence each."""
    kind = convention.library if "lists" in convention.library else f"{convention.library} arrays"
    lines = [f"It takes {kind} as [{', '.join(_AXES[axis] for axis in convention.axes)}]."]
    lines += describe_values(convention) + describe_flags(convention)
    lines += [
        f"{_capital(found.output)} holds {found.form.words}."
        for found in explanations
        if found.unexplained != "ordinary-steps"
    ]
    if explanations and explanations[0].unexplained != "ordinary-steps":
        lines += _held_settings(explanations)
    return tuple(lines)


def _capital(output: str) -> str:
    return output.capitalize() if output.startswith(("the result", "result ")) else f"The output `{output}`"


def _held_settings(explanations: list[Explanation]) -> list[str]:
    main = next((found for found in explanations if not found.form.extra), explanations[0])
    names = main.series.convention.names
    settings = {**main.series.blocks[0].settings, **main.measured}
    held = [
        "every return runs to the end of the rollout"
        if name == "n" and settings[name] == LONG_STEPS
        else _listed(settings, [name])
        for name in SETTINGS_OF[main.kind]
        if name not in names and not (name == "gamma" and "discounts" in names)
    ]
    return [f"Settings that it holds: {', '.join(held)}."] if held else []


def describe_values(convention: Convention) -> list[str]:
    names, lines = convention.names, []
    if convention.spare_row:
        lines.append("Every array has one row more than there are steps; the last value is only a bootstrap.")
        if convention.spare_row == "first":
            lines.append("The reward and the flags of step t are in row t + 1.")
    elif "errors" in names:
        lines.append(f"{names['errors']}[t] is the TD error of step t, which the caller computes.")
    elif convention.long_values:
        lines.append(
            f"{names['values']} has one more row than there are steps, for the state after the last."
        )
    if "next_values" in names and convention.next_shape == "each step":
        zeroed = ", and 0 after termination" if convention.zero_after_termination else ""
        lines.append(f"{names['next_values']}[t] is the value of the state that step t led to{zeroed}.")
    elif last := names.get("next_values") or names.get("last_value"):
        lines.append(f"{last} is the value of the state after the last step.")
    if "final_values" in names:
        lines.append(f"{names['final_values']}[t] is the value of the final observation of a truncated step.")
    if convention.final_value == "rewards":
        lines.append("The caller adds γ v(final observation) to the reward of a truncated step.")
    if convention.final_value == "values":
        lines.append("The row of values after a truncated step belongs to the final observation.")
    return lines


def describe_flags(convention: Convention) -> list[str]:
    step = "step t - 1" if convention.flags_before or convention.spare_row == "first" else "step t"
    lines = []
    for role, name in convention.names.items():
        if role.startswith("last "):
            lines.append(f"{name} is the flag of the last step.")
        elif role in convention.flags:
            if role.endswith("truncated"):
                event = "was truncated"
            elif role.endswith("terminated") or convention.done_excludes_truncation:
                event = "terminated"
            else:
                event = "ended its episode" + (" in either way" if len(convention.endings) > 1 else "")
            mark = 0 if convention.is_zero_at_endings(role) else 1
            elsewhere = ", and γ elsewhere" if role == "discounts" and "gamma" not in convention.names else ""
            lines.append(f"{name}[t] is {mark} where {step} {event}{elsewhere}.")
    return lines


def first_error(kind: str, series: Series) -> str:
    settings, error = series.errors[0]
    passed = [name for name in SETTINGS_OF[kind] if name in series.convention.names]
    where = f"With {_listed(settings, passed)}" if passed else "On one"
    return f"{where}, {error}."


def _listed(settings: Mapping[str, float], names: Iterable[str]) -> str:
    return ", ".join(f"{_SYMBOLS[name]} = {round(settings[name], 4):g}" for name in names)


def example(found: Explanation, check: str, before: int) -> tuple[str, ...]:
    """The simplest call of the check that is wrong even with the first `before` departures allowed for."""
    allowed = replace(found, departures=found.departures[:before])
    right = replace(found, departures=tuple(it for it in found.departures if it.entry.kind != "fault"))
    units = [(it.block, it) for it in found.series.units]
    for block, unit in [*units, *((block, None) for block in found.series.blocks)]:
        wrong = allowed.wrong(block) & right.wrong(block) & (block.check == check)[:, None]
        if unit:
            wrong = wrong[:, :1, :1]
        if wrong.any():
            call, environment = np.argwhere(wrong.any(axis=0))[0]
            step = np.flatnonzero(wrong[:, call, environment])[-1]  # The last has the shortest sum.
            lines = _inputs(found, block, call, environment)
            for word, output in (
                ("Expected", right.predicted(block)),
                ("Observed", block.outputs[found.output]),
            ):
                terms = _terms(unit, output[step, :, 0]) if unit else ""
                number = output[step, call, environment]
                shown = "no number" if np.isnan(number) else f"{round(number, 5):g}"
                lines.append(f"{word} at step {step} of {found.output}: {terms}{shown}")
            return tuple(lines)
    return ()


def _inputs(found: Explanation, block: Block, call: int, environment: int) -> list[str]:
    def row(array: Floats) -> str:
        return ", ".join(f"{number:g}" for number in array[:, call, environment])

    settings = {**block.settings, **found.measured}
    lines = [_listed(settings, SETTINGS_OF[found.kind])]
    lines += [f"rewards r = {row(block.rewards)}", f"values v = {row(block.values)}"]
    if found.kind == "v-trace":
        lines.append(f"ratios = {row(block.ratios)}")
    for step, other in np.argwhere(block.ended[:, call]):
        ways = [way for way in ("terminated", "truncated") if getattr(block, way)[step, call, other]]
        ending = f"step {step} is {' and '.join(ways)}"
        if other != environment:
            lines.append(f"in the other environment, {ending}")
        elif block.truncated[step, call, other] or found.series.convention.sees_final_values:
            lines.append(
                f"{ending}; its final observation has final[{step}] = {block.finals[step, call, other]:g}"
            )
        else:
            lines.append(ending)
    return lines


def _terms(units: Units, outputs: Floats) -> str:
    """The output as a sum over the inputs, as the unit inputs measured it; nothing if it is no such sum."""
    symbols = {"rewards": "r", "values": "v", "finals": "final"}
    named, numeric, total = [], [], 0.0
    for (array, step, environment), weight in zip(units.inputs, outputs[1:] - outputs[0], strict=True):
        if abs(weight) > TOLERANCE:
            number = getattr(units.block, array)[step, 0, environment]
            total += weight * number
            sign, size = "-" if weight < 0 else "+", f"{round(abs(weight), 5):g}"
            symbol = f"{symbols[array]}[{step}]" + (" of the other environment" if environment else "")
            factor = f"{number:g}" if number >= 0 else f"({number:g})"
            named.append(f"{sign} {symbol}" if size == "1" else f"{sign} {size} {symbol}")
            numeric.append(f"{sign} {factor}" if size == "1" else f"{sign} {size} × {factor}")
    if not named or not abs(total - outputs[0]) < 10 * TOLERANCE:
        return ""
    return "".join(" ".join(terms).removeprefix("+ ") + " = " for terms in (named, numeric))
