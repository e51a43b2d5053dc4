"""How long a phase or a message takes, drawn one at a time for compiled code."""

from dataclasses import dataclass

from harness.core.draws import Sampler, Stream


@dataclass(slots=True)
class Duration:
    """`fixed` ticks, and then the sum of `repeats` draws from the sampler, whose items are ticks."""

    fixed: int
    repeats: int
    sampler: Sampler
    draws: Stream

    def draw(self) -> int:
        ticks = self.fixed
        for _ in range(self.repeats):
            ticks += self.sampler.sample(0, self.draws.draw())
        return ticks
