"""What a user's own agent must offer to run in the event loop, and what it is told."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

from numpy.typing import ArrayLike

from mdps.arrays import Bools, Floats


class _Unpacked(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    next_action: int
    terminated: bool
    truncated: bool


class Transition(_Unpacked):
    """One step. `next_action` is -1 after termination, and when it has not been chosen yet.

    It unpacks to seven values. The two about time are attributes only; the harness always sets them.
    """

    discount: float | None = None
    """What the next state's value is multiplied by: `Setup.gamma`, or less if observations were missed."""
    ticks: int | None = None
    """For how many ticks the world moved."""

    def __new__(
        cls, *args: Any, discount: float | None = None, ticks: int | None = None, **named: Any
    ) -> Self:
        step = super().__new__(cls, *args, **named)
        step.discount, step.ticks = discount, ticks
        return step

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**(self._asdict() | vars(self) | changes))


class Agent(Protocol):
    """An agent whose choices and updates the harness may call in any valid order."""

    def choose(self, state: int) -> int: ...

    def update(self, step: Transition) -> None: ...

    def table(self) -> ArrayLike:
        """The current values: [state, action], or [state] for a learner of v."""


@dataclass(frozen=True)
class Setup:
    """What an agent is told when it is made. A setting that does not apply to it is None.

    Of a schedule it is told the first value: the schedule declares how the agent decays that value itself.
    """

    n_states: int
    n_actions: int
    alpha: float
    gamma: float
    """The discount for one step, which in a real-time environment is a whole cycle."""
    epsilon: float | None
    policy: Floats | None
    behavior: Floats | None
    seed: int
    available: Bools
    """[state, action]: what may be chosen, and so what a maximum should run over."""
    cycle: int | None = None
    """Ticks between observations; None if the world waits for the agent."""
    states: tuple[str, ...] = ()
    """The label of each state that it sees."""
    actions: tuple[str, ...] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """Those of the learner that it is meant to be, such as "n" or "lambda"."""


AgentFactory: TypeAlias = Callable[[Setup], Agent]
