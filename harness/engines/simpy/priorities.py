"""The order of events within a tick: deliver every message, then all that the agent does, then move."""

import simpy
from simpy.core import SimTime
from simpy.events import NORMAL, URGENT, EventPriority

DELIVER, AGENT, MOVE = URGENT, NORMAL, EventPriority(NORMAL + 1)


class WithPriority(simpy.Environment):
    """Stands in for `env` where an event is made, as `Timeout` takes no priority of its own."""

    def __init__(self, env: simpy.Environment, priority: EventPriority) -> None:
        super().__init__()
        self.env, self.priority = env, priority

    def schedule(self, event: simpy.Event, priority: EventPriority = NORMAL, delay: SimTime = 0) -> None:
        self.env.schedule(event, self.priority, delay)
