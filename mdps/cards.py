"""Blackjack with an infinite deck, worked out exactly from its rules."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from mdps.errors import InputError
from mdps.model import MDP

ACE, BEST, DEALER_STICKS = 1, 21, 17
DECK = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}  # Face cards count as 10.
STICK, HIT = 0, 1
END = "end"


class _Hand(NamedTuple):
    total: int = 0
    usable_ace: bool = False  # Whether an ace is being counted as 11.
    natural: bool = False  # Whether it is 21 in the first two cards.

    def plus(self, card: int) -> "_Hand":
        hard = self.total - 10 * int(self.usable_ace) + card
        if (self.usable_ace or card == ACE) and hard + 10 <= BEST:
            return _Hand(hard + 10, usable_ace=True)
        return _Hand(hard)


def _dealt(first: int, second: int) -> _Hand:
    hand = _Hand().plus(first).plus(second)
    return hand._replace(natural=hand.total == BEST)


def label(observation: object, natural: bool = False) -> str:
    """A state's label, from Gymnasium's (player's sum, dealer's card, usable ace)."""
    return f"{observation} natural" if natural else str(observation)


def blackjack(natural: bool = False, sab: bool = True) -> MDP:
    """Stick or hit, to beat the dealer's hand without passing 21; a win pays 1, and a loss costs 1.

    Example 5.1 of Sutton and Barto (2018), as Gymnasium plays it. A state is (player's sum, dealer's card,
    usable ace). With `sab`, a natural beats any other 21; otherwise `natural` makes its win pay 1.5. Either
    way a natural is worth more than the 21 that it looks like, so it is a state of its own.
    """
    for name, value in (("natural", natural), ("sab", sab)):
        if not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, not {value!r}")
    hands = [_Hand(total) for total in range(4, BEST + 1)]
    hands += [_Hand(total, usable_ace=True) for total in range(12, BEST + 1)]
    hands.append(_dealt(ACE, 10))
    states = {state: index for index, state in enumerate(product(hands, DECK))}
    end = len(states)

    chances: dict[tuple[int, int, int, float], float] = defaultdict(float)
    for (hand, showing), state in states.items():
        for dealer, chance in _dealer_ends(showing):
            chances[state, STICK, end, _payoff(hand, dealer, natural, sab)] += chance
        for card, chance in DECK.items():
            if hand.plus(card).total > BEST:
                chances[state, HIT, end, -1.0] += chance
            else:
                chances[state, HIT, states[hand.plus(card), showing], 0.0] += chance
    start = [0.0] * (end + 1)
    for first, second, showing in product(DECK, repeat=3):
        start[states[_dealt(first, second), showing]] += DECK[first] * DECK[second] * DECK[showing]

    state_column, action, next_state, reward = zip(*chances, strict=True)
    labels = [label((hand.total, showing, int(hand.usable_ace)), hand.natural) for hand, showing in states]
    return MDP.from_outcomes(
        *(state_column, action, next_state, list(chances.values()), reward),
        states=[*labels, END],
        actions=["stick", "hit"],
        start=start,
    )


def _dealer_ends(showing: int) -> Iterator[tuple[_Hand, float]]:
    """The hands that the dealer can end with, and their chances."""
    for hidden, chance in DECK.items():
        for final, later in _played_out(_dealt(showing, hidden)).items():
            yield final, chance * later


@cache
def _played_out(dealer: _Hand) -> dict[_Hand, float]:
    if dealer.total >= DEALER_STICKS:
        return {dealer: 1.0}
    finals: dict[_Hand, float] = defaultdict(float)
    for card, chance in DECK.items():
        for final, later in _played_out(dealer.plus(card)).items():
            finals[final] += chance * later
    return finals


def _payoff(player: _Hand, dealer: _Hand, natural: bool, sab: bool) -> float:
    if sab and player.natural and not dealer.natural:
        return 1.0
    if dealer.total > BEST or player.total > dealer.total:
        return 1.5 if player.natural and natural and not sab else 1.0
    return 0.0 if player.total == dealer.total else -1.0
