"""The options that describe a learner and a timing, for each command that runs one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias, TypeVar

from cyclopts import Parameter

from harness import rules
from harness.custom import learner_named
from harness.learner import Learner
from harness.rules import learners_with, parameters
from harness.timing import Timing

_OBSERVE = Parameter(name="--observe-cost", help="The time to observe.")
_CHOOSE = Parameter(name="--choose-cost", help="The time to choose.")
_ACT = Parameter(name="--act-cost", help="The time to send the action.")
_UPDATE = Parameter(name="--update-cost", help="The time to update.")
_OBSERVATION_DELAY = Parameter(help="The time for an observation to reach the agent.")
_ACTION_DELAY = Parameter(help="The time for an action to reach the world.")
_CYCLE = Parameter(help="A real-time environment, which is observed this often.")
_QUEUE = Parameter(help="The learner runs as its own process, behind a queue of this length.")
_SYNC = Parameter(help="With a queue, the actor's table is refreshed after this many updates.")
_IDLE = Parameter(help="The action held when an episode starts; by default the first.")
_BLIND = Parameter(help="The agent does not see the actions that are held or in flight.")

_SEVERAL = Parameter(consume_multiple=True, negative="", show_default=False)
Words: TypeAlias = Annotated[tuple[str, ...], _SEVERAL]
Counts: TypeAlias = Annotated[tuple[int, ...], _SEVERAL]


Options = TypeVar("Options", bound=type)


def _with_rule_parameters(several: bool) -> Callable[[Options], Options]:
    """Give a class one option for each parameter in the learners' records, before it becomes a dataclass."""

    def extend(cls: Options) -> Options:
        annotations = {}
        for name, parameter in parameters().items():
            option = Parameter(name=f"--{name.replace('_', '-')}", help=_help(parameter))
            kind: Any = parameter.kind
            if several and kind is not bool:
                annotations[parameter.identifier] = Annotated[tuple[kind, ...], _SEVERAL, option]
                setattr(cls, parameter.identifier, ())
            else:
                annotations[parameter.identifier] = Annotated[kind | None, option]
                setattr(cls, parameter.identifier, None)
        cls.__annotations__ = annotations
        return cls

    return extend


def _help(parameter: rules.Parameter) -> str:
    choices = f" One of {', '.join(parameter.choices)}." if parameter.choices else ""
    default = "" if parameter.kind is bool else f"; {parameter.default} by default"
    return f"{parameter.help}{choices} For {', '.join(learners_with(parameter.name))}{default}."


@Parameter(name="*", group="Learner", negative="")
@dataclass(frozen=True, kw_only=True)
class BaseLearnerOptions:
    agent: str = "q-learning"
    """A built-in learner, or FILE:NAME for a rule or an agent of your own."""
    like: Annotated[str | None, Parameter(name="--as")] = None
    """The built-in learner that yours is meant to be."""
    alpha: str | None = None
    """The step size: a number, or a schedule such as n^-0.8."""
    epsilon: str | None = None
    """Act epsilon-greedily: a number, a schedule, or glie."""
    policy: str | None = None
    """The policy whose values are learned: a file, or a word from `tdcheck list`."""
    behavior: str | None = None
    """The policy that acts: a file, or a word from `tdcheck list`."""
    init: float = 0.0
    """The value that every entry starts with."""
    random_starts: Annotated[bool | None, Parameter(negative="--no-random-starts")] = None
    """Begin each episode in any state that can be reached."""

    def learner(self) -> Learner:
        settings = dict(vars(self))
        return learner_named(settings.pop("agent"), **settings)


@Parameter(name="*", group="Learner", negative="")
@dataclass(frozen=True, kw_only=True)
@_with_rule_parameters(several=False)
class LearnerOptions(BaseLearnerOptions):
    pass


@Parameter(name="*", group="Learner", negative="")
@dataclass(frozen=True, kw_only=True)
@_with_rule_parameters(several=True)
class ParameterAxes:
    def values(self) -> dict[str, tuple[Any, ...]]:
        """The values of each parameter that was given."""
        given = {name: getattr(self, parameter.identifier) for name, parameter in parameters().items()}
        return {name: (True,) if value is True else value for name, value in given.items() if value}


@Parameter(name="*", group="Timing, in ticks or as a SciPy distribution such as poisson(2)", negative="")
@dataclass(frozen=True, kw_only=True)
class TimingOptions:
    cycle: Annotated[int | None, _CYCLE] = None
    observe: Annotated[str, _OBSERVE] = "0"
    choose: Annotated[str, _CHOOSE] = "0"
    act: Annotated[str, _ACT] = "0"
    update: Annotated[str, _UPDATE] = "0"
    observation_delay: Annotated[str, _OBSERVATION_DELAY] = "0"
    action_delay: Annotated[str, _ACTION_DELAY] = "0"
    idle: Annotated[str | None, _IDLE] = None
    blind: Annotated[bool, _BLIND] = False
    queue: Annotated[int | None, _QUEUE] = None
    sync: Annotated[int, _SYNC] = 1

    def timing(self) -> Timing:
        return Timing(**{name: value for name, value in vars(self).items() if value is not None})


@Parameter(
    name="*", group="What to vary; times are ticks or SciPy distributions such as poisson(2)", negative=""
)
@dataclass(frozen=True, kw_only=True)
class Axes:
    order: Words = ()
    """Names from `tdcheck list`, or the four phases in quotes: 'observe choose act update(2)'."""
    observe: Annotated[Words, _OBSERVE] = ()
    choose: Annotated[Words, _CHOOSE] = ()
    act: Annotated[Words, _ACT] = ()
    update: Annotated[Words, _UPDATE] = ()
    observation_delay: Annotated[Words, _OBSERVATION_DELAY] = ()
    action_delay: Annotated[Words, _ACTION_DELAY] = ()
    cycle: Annotated[Counts, _CYCLE] = ()
    queue: Annotated[Counts, _QUEUE] = ()
    sync: Annotated[Counts, _SYNC] = ()
    idle: Annotated[str | None, _IDLE] = None
    blind: Annotated[bool, _BLIND] = False
