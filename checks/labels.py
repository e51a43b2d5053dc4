"""Settings in words, for the rows of a table and the lines of a plot."""

from collections.abc import Mapping

_SPEAK_FOR_THEMSELVES = "label", "mdp", "agent", "order", "eligibility"


def label_of(settings: Mapping[str, object]) -> str:
    """As in `sarsa, update cost 2, blind`. A setting that is off is named only if no other is on."""
    on = {name: value for name, value in settings.items() if value is not None and value is not False}
    if on:
        return ", ".join(_in_words(name, value) for name, value in on.items())
    return ", ".join(f"{'no' if value is None else 'not'} {words(name)}" for name, value in settings.items())


def _in_words(name: str, value: object) -> str:
    if value is True:
        return words(name)
    return str(value) if name in _SPEAK_FOR_THEMSELVES else f"{words(name)} {value}"


def words(name: str) -> str:
    return name.replace("_", " ")
